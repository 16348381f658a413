import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from physics import ambix, degrees_apart, noise, unit

import seldzoo
from seldzoo import Events, UserError, registry
from seldzoo.cli import main
from seldzoo.inference import Tagger
from seldzoo.inference.labelled_examples import matches
from seldzoo.inference.sources import phrases
from seldzoo.inference.tagging import Namer
from seldzoo.scenes.banks import EMBEDDED


class Fixed(Tagger):
    classes = ("female_speech", "male_speech", "dog", "cat")
    is_exclusive, groups = True, {"speech": ("female_speech", "male_speech")}

    def __init__(self, *scores):
        self.scores = np.array([scores])

    def __call__(self, audio):
        return self.scores


class Pitch(Tagger):
    """Whether most of the power lies below 1 kHz, or above."""

    classes, sample_rate = ("low", "high"), 8000

    def __call__(self, audio):
        power = np.abs(np.fft.rfft(audio)) ** 2
        low = power[: len(power) // 4].sum() / power.sum()
        return np.array([[low, 1 - low]])


@pytest.mark.parametrize(
    ("scores", "classes", "name"),
    [
        ((0.35, 0.35, 0.2, 0.1), None, "speech"),
        ((0.1, 0.2, 0.4, 0.3), None, "other"),
        ((0.1, 0.2, 0.4, 0.3), ["Dog"], "Dog"),
        ((0.9, 0.05, 0.03, 0.02), ["dog", "cat"], "other"),
        ((0.7, 0.2, 0.05, 0.05), ["female speech", "male_speech"], "female speech"),
    ],
)
def test_one_name_or_other(scores, classes, name):
    namer = Namer(Fixed(*scores), classes)
    assert namer.name(namer.evidence(noise(1))) == name


def test_an_unknown_class_is_refused_with_the_nearest():
    with pytest.raises(UserError, match=r"no class 'dgo'.*--examples"):
        Namer(Fixed(), ["dgo"])


def test_phrases_end_at_long_pauses_and_are_short():
    start = np.r_[0:20, 25:30, 50:170] / 10
    found = phrases(Events(start, start + 0.1, "a", track=0))
    assert [(each.start_s, len(each.rows)) for each in found] == [
        (0, 25),
        (5, 40),
        (9, 40),
        (13, 40),
    ]


def clip(name):
    return np.resize(soundfile.read(EMBEDDED / f"sounds/test/{name}.ogg")[0], 48000)


def write_scene(*sources, path="scene.wav"):
    audio = sum(ambix(np.pad(0.05 * s / s.std(), 16000), azimuth, 0) for s, azimuth in sources)
    audio += np.random.default_rng(0).normal(0, 0.001, audio.shape)
    soundfile.write(path, audio.T, 16000)


def names_at(events, azimuth):
    return set(events.label[degrees_apart(events.vectors, unit(azimuth, 0)) < 15])


def test_a_tagger_hears_each_source_by_itself(cli):
    hiss = np.fft.rfft(noise(3, 16000))
    low, high = (np.fft.irfft(hiss * (np.arange(24001) // 2400 == band)) for band in (0, 3))
    write_scene((low, 60), (high, -100))
    registry.taggers.register("pitch", Pitch)
    cli("predict scene.wav --array foa --tagger pitch --out out")
    events = seldzoo.read_events("out/scene.csv")
    assert (names_at(events, 60), names_at(events, -100)) == ({"low"}, {"high"})


def test_examples_name_their_classes_and_nothing_else(cli):
    for name, mine in (("bell", "Ding"), ("engine", "motor")):
        Path("mine", mine).mkdir(parents=True)
        for path in sorted(EMBEDDED.glob(f"sounds/train/{name}/*"))[:4]:
            shutil.copy(path, Path("mine", mine))
    write_scene((clip("engine/00"), 0), (clip("speech/cori00"), 120))
    cli("predict scene.wav --array foa --examples mine --out out")
    events = seldzoo.read_events("out/scene.csv")
    assert (names_at(events, 0), names_at(events, 120)) == ({"motor"}, {"other"})


def write_labelled(folder, azimuths=(30, -140, 100)):
    """An engine and a bell at once, and a talker whom the labels pass over."""
    Path(folder).mkdir(parents=True)
    for take, (first, second, third) in enumerate(itertools.permutations(azimuths)):
        sounds = [clip(f"{name}0{take}") for name in ("engine/", "bell/", "speech/cori")]
        write_scene(*zip(sounds, (first, second, third), strict=True), path=f"{folder}/{take}.wav")
        rows = [f"1,4,{name},{azimuth},0" for name, azimuth in (("Motor", first), ("ding", second))]
        header = "start,end,label,azimuth,elevation"
        Path(folder, f"{take}.csv").write_text("\n".join([header, *rows]))


def test_labelled_recordings_teach_their_names_and_stay_out_of_a_test(cli, capsys):
    write_labelled("mine/train")
    Path("mine/test").mkdir()
    write_scene((clip("engine/05"), 0), (clip("speech/cori20"), 120), path="mine/test/new.wav")
    Path("mine/test/new.csv").write_text("start,end,label,azimuth,elevation\n1,4,leak,0,0")
    model = seldzoo.load("any-array", runtime="onnx").naming(examples="mine", array="foa")
    events = model.predict("mine/test/new.wav", array="foa")
    assert model.task.classes == ("Motor", "ding", "other")
    assert (names_at(events, 0), names_at(events, 120)) == ({"Motor"}, {"other"})
    line = "test --checkpoint any-array --examples mine --data.array foa --data.root seen/test"
    shutil.copytree("mine/train", "seen/test")
    assert main(line.split()) == 2
    assert "trained on" in capsys.readouterr().err


def test_labels_that_point_at_nothing_are_refused():
    Path("mine").mkdir()
    write_scene((clip("engine/00"), 0), path="mine/a.wav")
    Path("mine/a.csv").write_text("start,end,label,azimuth,elevation\n1,4,motor,90,0")
    model = seldzoo.load("any-array", runtime="onnx")
    with pytest.raises(UserError, match="mine: no source is heard when and where"):
        model.naming(examples="mine", array="foa")
    Path("mine/a.csv").unlink()
    Path("mine/a.txt").write_text("1.0\t4.0\tmotor\n")  # Audacity's, which have no directions
    assert model.naming(examples="mine", array="foa").task.classes == ("motor", "other")


def test_a_found_row_matches_the_labels_at_its_time_and_place():
    found = Events([0, 1, 1, 3], [0.1, 1.1, 1.1, 3.1], "sound", azimuth=[0, 15, 90, 0], elevation=0)
    labels = Events([0.5, 1], [2, 4], ["A", "b"], azimuth=[0, np.nan], elevation=[0, np.nan])
    matched = matches(found, labels, ["a", "b"], seldzoo.Task(["a"], "foa"))
    assert matched.tolist() == [[0, 0], [1, 1], [0, 1], [0, 1]]


def test_a_sound_ends_before_its_echo_does():
    """It is 25 dB down 0.5 s after it stops, in a room that takes 1.2 s for 60 dB."""
    time = np.arange(64000) / 16000
    fading = noise(4, 16000) * 10 ** (-3 * (time - 2).clip(0) / 1.2) * (time > 1)
    audio = ambix(0.1 * fading / fading.std(), 40, 0)
    audio += np.random.default_rng(0).normal(0, 1e-5, audio.shape)
    ends = {
        name: seldzoo.load(name, runtime="onnx").predict(audio, 16000, "foa").end.max()
        for name in ("locator", "any-array")
    }
    assert ends["any-array"] == pytest.approx(2.5, abs=0.11)
    assert ends["locator"] > 2.65


@pytest.mark.parametrize("array", ["mono", "foa"])
def test_a_bang_does_not_hide_the_quiet_talker_beside_it(array):
    time, voice = np.arange(72000) / 16000, np.resize(clip("speech/cori00"), 72000)
    bang = noise(4.5, 16000) * (time > 1) * 10 ** (-3 * (time - 1).clip(0) / 0.4)
    audio = ambix(0.001 * voice / voice.std() + 0.9 * bang / np.abs(bang).max(), 40, 0)
    audio += np.random.default_rng(0).normal(0, 2e-5, audio.shape)
    model = seldzoo.load("any-array", runtime="onnx")
    events = model.predict(audio[: 1 if array == "mono" else 4], 16000, array)
    assert (events.start > 2).sum() >= 15


def test_classes_narrow_a_tagger_and_filter_any_other_model(cli):
    write_scene((clip("speech/cori00"), 40))
    cli("predict scene.wav --array foa --classes female_speech,male_speech --out tagged")
    assert names_at(seldzoo.read_events("tagged/scene.csv"), 40) == {"female_speech"}
    line = "predict scene.wav --array foa --checkpoint swift-foa --classes"
    assert "speech" in cli(f"{line} Speech") and "speech" not in cli(f"{line} rain")


@pytest.mark.parametrize("checkpoint", ["any-array", "swift-foa"])
def test_separate_writes_the_tables_tracks(cli, checkpoint):
    voices = {40: clip("speech/cori00"), -120: clip("speech/cori11")}
    write_scene(*((voice, azimuth) for azimuth, voice in voices.items()))
    cli(f"predict scene.wav --array foa --checkpoint {checkpoint} --separate --out out")
    events = seldzoo.read_events("out/scene.csv")
    assert {path.name for path in Path("out/scene").iterdir()} == {
        f"track{track:.0f}.flac" for track in events.track
    }
    for azimuth, voice in voices.items():
        track = np.median(events.track[degrees_apart(events.vectors, unit(azimuth, 0)) < 15])
        own, rate = soundfile.read(f"out/scene/track{track:.0f}.flac")
        assert rate == 16000 and np.corrcoef(own, np.pad(voice, 16000))[0, 1] > 0.95


def test_a_second_run_leaves_no_stale_track_and_spares_an_edited_one(cli):
    write_scene((clip("speech/cori00"), 40), (clip("speech/cori11"), -120))
    line = "predict scene.wav --array foa --separate --out out"
    cli(line)
    cli(f"{line} --model.threshold 1")
    assert not any(Path("out/scene").iterdir())
    Path("out/scene/track1.flac").write_text("mine")
    assert main(line.split()) == 2
    assert [path.read_text() for path in Path("out/scene").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--separate", "Give --out"),
        ("--tagger nobody", "Nothing in taggers"),
        ("--tagger.thresold 0.3", "threshold"),
        ("--examples nowhere", "no such folder"),
        ("--examples .", "no class folders"),
        ("--checkpoint swift-foa --tagger everyday", "Use any-array"),
        ("--checkpoint flat-phone --separate --out out", "needs directions"),
    ],
)
def test_mistakes_are_named(capsys, options, cause):
    write_scene((noise(0.1), 0))
    assert main(f"predict scene.wav --array foa {options}".split()) == 2
    assert cause in capsys.readouterr().err
