import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from physics import ambix, noise

from seldzoo import Task, UserError, fit, load, registry
from seldzoo.io.splits import SPLITS
from seldzoo.models.saving import save
from seldzoo.training.assembly import make_model


def names(data, split, **options):
    return {Path(each.name).name for each in data.recordings(split, **options)}


def write(path, labels="start,end,label,azimuth\n0,0.5,a,10", rate=24000):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, ambix(noise(1, rate, list(str(path).encode())), 10, 0).T, rate)
    Path(path).with_suffix(".csv").write_text(labels)


def test_missing_splits_are_drawn_by_whole_recording():
    for index in range(20):
        write(
            f"a/{'Test' if index < 2 else 'more/deep'}/{index}.WAV",
            rate=[48000, 22050, 48000][index % 3],
        )
    Path("a/._junk.wav").write_text("not audio")
    data = registry.data.create("recordings", root="a", array="foa")
    assert names(data, "test") == {"0.WAV", "1.WAV"}
    assert [len(names(data, split)) for split in SPLITS] == [15, 3, 2]
    assert len(set().union(*(names(data, split) for split in SPLITS))) == 20
    assert data.sample_rate == 48000


def test_sector_labels_may_be_typed_as_one_word():
    write("a/1.wav", "start,end,label\n0,1,Speech front\n0,1,speech_back\n0,1,Something else")
    assert registry.data.create("recordings", root="a", array="foa").classes == [
        "Something else",
        "speech",
    ]


@pytest.mark.parametrize(
    ("azimuth", "classes"), [(-80, ["turn"]), (80, ["turn_left", "turn_right"])]
)
def test_a_word_for_a_side_is_a_sector_only_if_the_directions_agree(azimuth, classes):
    write("a/1.wav", f"start,end,label,azimuth\n0,1,turn_left,70\n0,1,turn_right,{azimuth}")
    assert registry.data.create("recordings", root="a", array="foa").classes == classes


def test_a_bad_test_recording_is_refused_before_the_run_begins():
    for name in ("train/1", "val/2", "test/3"):
        write(f"a/{name}.wav")
    n3d = ambix(noise(1), 10, 20).T * [1, 3**0.5, 3**0.5, 3**0.5]
    soundfile.write("a/test/3.wav", n3d, 24000, "FLOAT")
    with pytest.raises(UserError, match=r"3\.wav: channels 1 to 3 hold 3\.0 times"):
        fit("swift", {"root": "a", "array": "foa"}, out="run")
    assert not Path("run").exists()


def test_classes_merge_by_a_flag_and_one_without_examples_is_named(cli, caplog):
    for name, label in (
        ("train/1", "dog"),
        ("train/2", "cat"),
        ("val/3", "bell"),
        ("test/4", "cat"),
    ):
        write(f"a/{name}.wav", f"start,end,label,azimuth\n0,0.5,{label},10")
    line = "fit --model swift --data.root a --data.array foa --trainer.max_steps 1 --out run"
    cli(line, "--task.merge.animal", "dog,cat")
    assert load("run").task.merge == {"animal": ["dog", "cat"]}
    assert "no training recording has it: bell." in caplog.text
    write("a/val/3.wav", "start,end,label,azimuth\n0,0.5,horn,10")
    with pytest.raises(UserError, match="learns animal, bell, and the data now gives animal, horn"):
        fit(out="run", resume=True)


def test_fine_tuning_keeps_the_rows_and_the_numbers_of_classes_in_any_spelling():
    start = registry.models.create("swift", task=Task(["speech", "dog_bark"], "foa"))
    save(start, "start.safetensors")
    write("a/1.wav", "start,end,label,azimuth\n0,1,Speech,0\n0,1,Dog bark,0")
    data = registry.data.create("recordings", root="a", array="foa")
    tuned = make_model(None, data, checkpoint="start.safetensors")
    assert tuned.task.classes == ("Speech", "Dog bark")
    assert torch.equal(tuned.head.classes.weight, start.head.classes.weight)
    assert tuned.recipe.learning_rate == 0.0003
    save(tuned, "start.safetensors")
    chosen = make_model({"recipe": {"learning-rate": 0.01}}, data, checkpoint="start.safetensors")
    assert chosen.recipe.learning_rate == 0.01
    Path("a/classes.txt").write_text("dog_bark\nspeech")
    data = registry.data.create("recordings", root="a", array="foa")
    assert make_model(None, data, checkpoint="start.safetensors").task.classes[0] == "dog_bark"
    Path("a/classes.txt").write_text("dog_bark\nspeech\nbell")
    data = registry.data.create("recordings", root="a", array="foa")
    assert make_model(None, data, checkpoint="start.safetensors").recipe.learning_rate == 0.004


def test_six_folds_test_every_recording_once(foa_folder):
    tested = []
    for fold in range(6):
        data = registry.data.create("recordings", root=foa_folder, fold=fold)
        train, val, test = (names(data, split) for split in SPLITS)
        assert [len(train), len(val), len(test), len(train | val | test)] == [6, 4, 2, 12]
        tested += test
    assert len(set(tested)) == 12


def test_extra_data_is_only_trained_on(foa_folder):
    write("more/x.wav")
    scenes = {"name": "scenes", "minutes": 0.1, "scene": {"duration_s": 2}}
    plain, data = (
        registry.data.create("recordings", root=foa_folder, extra=e) for e in ([], ["more", scenes])
    )
    assert names(data, "train") - names(plain, "train") == {"x.wav", "train000000"}
    assert all(names(data, split) == names(plain, split) for split in SPLITS[1:])
    shutil.copytree(foa_folder / "test", "more/copies")
    noisy = {"noise": "white", "snr_db": [20]}
    data = registry.data.create("recordings", root=foa_folder, extra=["more"], degrade=noisy)
    assert len(data.recordings("train")) == len(plain.recordings("train")) + 1
    with pytest.raises(UserError, match="copies of validation or test"):
        registry.data.create("recordings", root=foa_folder, extra=["more/copies"]).recordings(
            "train"
        )


def test_scenes_are_cached_by_content_or_else_rendered_afresh(cli):
    Path("bank/hiss").mkdir(parents=True)
    options, audio = (
        {"array": "foa", "sounds": "bank", "minutes": 0.1, "scene": {"duration_s": 2}},
        [],
    )
    for seed in (0, 0, 3):
        for index in range(3):
            soundfile.write(f"bank/hiss/{index}.wav", noise(1, 16000, seed + index), 16000)
        audio.append(registry.data.create("scenes", **options).recordings("train")[0].audio)
    assert audio[0].path == audio[1].path != audio[2].path
    fresh = registry.data.create("scenes", **options, fresh=True)
    (render,), _ = fresh.fresh_scenes()
    assert len({render(epoch).audio.key() for epoch in (0, 1, 2, 1)}) == 3
    cli(
        "fit --model swift --data.array foa --data.fresh true --data.minutes 0.2 --data.scene.duration_s 2 --trainer.max_epochs 2"
    )


@pytest.mark.parametrize("recorded", [False, True])
def test_noise_is_added_at_each_ratio(foa_folder, recorded):
    Path("street").mkdir()
    for index in range(3):
        soundfile.write(f"street/{index}.wav", noise(3, 16000, index), 16000)
    clean = registry.data.create("recordings", root=foa_folder).recordings("test")[0].audio.read()
    degrade = {"noise": "street" if recorded else "white"}
    noisy = registry.data.create("recordings", root=foa_folder, degrade=degrade).recordings("test")
    ratios = [20 * np.log10(clean.std() / (each.audio.read() - clean).std()) for each in noisy[:3]]
    assert ratios == pytest.approx([0, 10, 20], abs=0.2)


def test_reverberation_lingers_by_its_level():
    Path("a/test").mkdir(parents=True)
    soundfile.write("a/test/x.wav", ambix(np.pad(noise(0.02), (0, 24000)), 0, 0).T, 24000)
    Path("a/test/x.csv").touch()
    degrade = {"reverberation": ["low", "medium", "high"]}
    for each, rt60_s in zip(
        registry.data.create("recordings", root="a", array="foa", degrade=degrade).recordings(
            "test"
        ),
        (0.3, 0.6, 1.2),
        strict=True,
    ):
        early, late = (each.audio.read(start, start + 1200).std() for start in (1200, 3600))
        assert 20 * np.log10(early / late) == pytest.approx(60 * 0.1 / rt60_s, rel=0.35)


def test_a_run_repeats_from_its_config_in_another_folder(cli, foa_folder, monkeypatch):
    shutil.copytree(foa_folder, "data")
    first = cli(
        "fit --model flat --task.sample_rate 8000 --data.root data --trainer.max_epochs 1 --seed 3 --out a --json"
    )
    monkeypatch.chdir("data")
    assert cli("fit --config ../a/config.yaml --json") == first
    torch.testing.assert_close(
        load("runs/flat-1").state_dict(), load("../a").state_dict(), atol=0, rtol=0
    )
