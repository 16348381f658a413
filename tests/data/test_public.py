"""Each dataset trains from a miniature of its real layout."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from physics import ambix, noise

import seldzoo
from seldzoo import registry
from seldzoo.io.splits import SPLITS

LIST = "sound_event_recording,start_time,end_time,ele,azi"
FRAMES = "".join(f"{frame},1,0,30,10{{0}}\n" for frame in range(2, 8))
STEREO = "frame,class,source,azimuth,distance,onscreen\n2,1,0,30,150,1\n3,1,0,30,150,1"


def write(audio, labels, text, rate=24000, channels=4, n3d=False):
    for path in (audio, labels):
        Path("root", path).parent.mkdir(parents=True, exist_ok=True)
    samples = ambix(noise(1, rate, seed=list(audio.encode())), 30, 10) * (
        [[1], *[[3**0.5]] * 3] if n3d else 1
    )
    if audio.startswith("mic"):
        samples = np.stack([np.roll(samples[0], lag) for lag in range(4)])
    soundfile.write(f"root/{audio}.wav", np.resize(samples, (channels, rate)).T, rate)
    Path(f"root/{labels}.csv").write_text(text)


def tut(text):
    for split in (1, 8):
        for stem in [f"train_{at}_desc_30_100" for at in range(4)] + ["test_0_desc_30_100"]:
            write(
                f"wav_ov1_split{split}_30db/{stem}",
                f"desc_ov1_split{split}/{stem}",
                text,
                44100,
                5,
                True,
            )


def tau2019():
    text = f"{LIST},dist\ndrawer,0.2,0.8,10,30,2"
    for stem in (f"split{split}_ir0_ov1_1" for split in (1, 2, 3, 4)):
        write(f"foa_dev/{stem}", f"metadata_dev/{stem}", text, 48000, n3d=True)
    write(
        "proj/asignal/DCASE2019/dataset/foa_eval/split0_1",
        "metadata_eval/split0_1",
        text,
        48000,
        n3d=True,
    )


def tau2020():
    for stem in (f"fold{fold}_room1_mix001_ov1" for fold in range(1, 7)):
        write(f"mic_dev/{stem}", f"metadata_dev/{stem}", FRAMES.format(""))
    write("mic_eval/mix001", "metadata_eval/mix001", FRAMES.format(""))


def tau2021():
    for fold, part in enumerate(["train"] * 4 + ["val", "test"], 1):
        stem = f"dev-{part}/fold{fold}_room1_mix001"
        write(f"foa_dev/{stem}", f"metadata_dev/{stem}", FRAMES.format(""))


def starss(text, kind="foa", suffix="", channels=4):
    rooms = [("train-sony", 3, 21), ("train-tau", 3, 4), ("train-tau", 3, 6), ("test-tau", 4, 2)]
    for stem in (
        f"dev-{part}/fold{fold}_room{room}_mix00{mix}{suffix}"
        for part, fold, room in rooms
        for mix in (1, 2)
    ):
        write(f"{kind}_dev/{stem}", f"metadata_dev/{stem}", text, channels=channels)
    write(f"{kind}_eval/mix001", "unlabelled/notes", "", channels=channels)


CASES = {
    "ansyn": (
        "tut2018",
        lambda: tut(f"{LIST},dist\ndrawer012.wav,0.2,0.8,10,30,1"),
        "drawer",
        (3, 1, 1),
    ),
    "mansyn": (
        "tut2018",
        lambda: tut(f"{LIST},ele_dir,azi_dir,speed,dist\ndrawer012.wav,0.2,0.8,10,30,0,90,10,1"),
        "drawer",
        (3, 1, 1),
    ),
    "mreal": (
        "tut2018",
        lambda: tut(f"{LIST},speed,dist\n7383-3-0-1.wav,0.2,0.8,10,30,-10,1"),
        "dog_bark",
        (3, 1, 1),
    ),
    "tau2019": ("tau2019", tau2019, "drawer", (2, 1, 1)),
    "tau2020": ("tau2020", tau2020, "crying_baby", (4, 1, 1)),
    "tau2021": ("tau2021", tau2021, "crying_baby", (4, 1, 1)),
    "starss22": ("starss22", lambda: starss(FRAMES.format("")), "male_speech", (4, 2, 2)),
    "starss23": ("starss23", lambda: starss(FRAMES.format(",150")), "male_speech", (4, 2, 2)),
    "stereo": (
        "stereo2025",
        lambda: starss(STEREO, "stereo", "_deg090_start0010", 2),
        "male_speech",
        (4, 2, 2),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_dataset_brings_its_classes_splits_and_edition(case):
    name, make, label, sizes = CASES[case]
    make()
    data = registry.data.create(name, root="root")
    assert tuple(len(data.recordings(split)) for split in SPLITS) == sizes
    row = next(iter(data.recordings("test")[0].events))
    assert (row["label"], row["start"], row["azimuth"]) == (label, 0.2, pytest.approx(30))
    model = {"name": "dcase-baseline", "recipe": {"chunk_s": 1, "batch_size": 2}}
    run = seldzoo.fit(model, {"name": name, "root": "root"}, trainer={"max_steps": 1}, report=False)
    assert run.scores["edition"][2:] == name[-2:]
    assert list(run.model.task.classes) == data.classes


def folds(name, pattern, **options):
    data = registry.data.create(name, root="root", **options)
    return [
        {re.search(pattern, Path(each.name).stem)[0] for each in data.recordings(split)}
        for split in SPLITS
    ]


def test_the_official_folds():
    tau2019()
    tau2020()
    assert folds("tau2019", r"\d") == [{"3", "4"}, {"2"}, {"1"}]
    assert folds("tau2019", r"\d", test_split=4) == [{"2", "3"}, {"1"}, {"4"}]
    assert folds("tau2019", r"\d", protocol="evaluation")[2] == {"0"}
    assert folds("tau2020", r"\d", format="mic") == [{"3", "4", "5", "6"}, {"2"}, {"1"}]


def test_validation_rooms_are_held_out_unless_the_official_protocol_is_named():
    starss(FRAMES.format(",150"))
    train, val, test = folds("starss23", r"room\d+")
    assert (len(val), train | val, test) == (1, {"room21", "room4", "room6"}, {"room2"})
    assert not train & val
    assert folds("starss23", r"room\d+", protocol="select-on-test") == [train | val, test, test]


def test_the_official_synthetic_set_is_extra_training_data():
    write(
        "DCASE2022_SELD_synth_data/foa/fold1_room1_mix001",
        "DCASE2022_SELD_synth_data/metadata/fold1_room1_mix001",
        FRAMES.format(""),
    )
    Path("root").rename("synthetic")
    starss(FRAMES.format(",150"))
    assert folds("starss23", r"fold\d", extra=["synthetic"]) == [
        {"fold1", "fold3"},
        {"fold3"},
        {"fold4"},
    ]


def test_hierarchical_takes_both_kinds_of_speech_as_speech():
    starss(FRAMES.format(",150"))
    run = seldzoo.fit(
        "hierarchical", {"name": "starss23", "root": "root"}, trainer={"max_steps": 1}, report=False
    )
    assert run.model.task.merge == {"speech": ["female_speech", "male_speech"]}
    assert run.scores["edition"] == "blocks"


def test_a_model_without_distances_gets_them_where_the_edition_needs_them():
    CASES["stereo"][1]()
    run = seldzoo.fit(
        "seldnet", {"name": "stereo2025", "root": "root"}, trainer={"max_steps": 1}, report=False
    )
    assert run.model.spec["head"]["distance"]


@pytest.mark.parametrize("main", ["starss23", "recordings"])
def test_spatial_scapers_output_keeps_its_labels_as_extra_data(main):
    write("foa/fold5_room1_mix000", "labels/fold5_room1_mix000", FRAMES.format(",2.676"))
    Path("root").rename("scaper")
    starss(FRAMES.format(",150"))
    shutil.rmtree("root/foa_eval")
    Path("root/classes.txt").write_text("female_speech\nmale_speech")
    data = registry.data.create(main, root="root", array="foa", extra=["scaper"])
    row = next(iter(data.recordings("train")[-1].events))
    assert (row["label"], row["distance"]) == ("male_speech", 2.676)


def test_names_that_do_not_fit_are_answered_with_those_that_do():
    write("foa_dev/kitchen", "metadata_dev/kitchen", FRAMES.format(""))
    with pytest.raises(seldzoo.UserError, match=r"names like fold4_room1_mix001\.wav"):
        registry.data.create("starss23", root="root").recordings("test")
    tut(f"{LIST},dist\n7383-3-0-1.wav,0.2,0.8,10,30,1")
    assert (
        "split8" in registry.data.create("tut2018", root="root", split=8).recordings("test")[0].name
    )
