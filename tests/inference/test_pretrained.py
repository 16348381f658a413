"""Every shipped checkpoint, on seeded scenes of a voice that none was trained on."""

import json
from pathlib import Path

import built_in
import numpy as np
import pytest
import scipy.signal
import soundfile
from physics import degrees_apart, plane_wave, unit

import seldzoo
from seldzoo.arrays.symmetry import folded
from seldzoo.core import config
from seldzoo.io.files import read_yaml
from seldzoo.io.migrations import without_recipes
from seldzoo.models import pretrained
from seldzoo.scenes import SceneSettings, Simulator, SoundBank
from seldzoo.scenes.acoustics import Acoustics
from seldzoo.scenes.banks import EMBEDDED

SHIPPED = sorted(set(built_in.names("checkpoints")) - {"srp-phat"})
TALK = {"max_sources": 1, "snr_db": (20, 30), "interferers_per_minute": 0, "moving_share": 0}


def speech_scene(array, rate=16000, **settings):
    array = seldzoo.load_array(array)
    settings = SceneSettings(duration_s=40, speech_share=1, rt60_s=(0.3, 0.3), **TALK, **settings)
    audio, events = Simulator(array, SoundBank(), settings, rate, seed=3).scene(0, "test")
    return audio, folded(events, array)


def test_each_has_a_card_and_the_recipe_that_made_it():
    home = pretrained.locator().parent
    assert sum(path.stat().st_size for path in home.glob("*/*.safetensors")) < 30e6
    for name in [*SHIPPED, "everyday-tagger"]:
        assert "CC BY" in (home / name / "README.md").read_text()
    for name in set(SHIPPED) - {"any-array"}:  # which is the locator and the tagger
        recipe = read_yaml(home / name / "recipe.yaml")["model"]
        wanted, shipped = (
            config.complete("models", spec) for spec in (recipe, seldzoo.load(name).spec)
        )
        assert without_recipes(wanted) == without_recipes(shipped)


@pytest.mark.parametrize(
    ("name", "array", "rate"),
    [
        ("any-array", "foa-fuma", 48000),
        ("any-array", "tetra", 24000),
        ("any-array", "respeaker-usb", 16000),
        ("any-array", "playstation-eye", 16000),
        ("any-array", "stereo", 16000),
        ("any-array", "em32", 16000),
        ("swift-foa", "foa", 24000),
        ("seldnet-foa", "foa", 24000),
        ("seld-tcn-foa", "foa-n3d", 24000),
    ],
)
def test_it_hears_speech_where_it_is(name, array, rate):
    audio, truth = speech_scene(array, rate)
    scores = seldzoo.score(truth, seldzoo.load(name).predict(audio, rate, array))
    speech, is_steered = scores["classes"]["speech"], not name.startswith("seld")
    assert speech["localization_recall"] > 0.7
    assert speech["doa_error"] < (8 if is_steered else 25)


@pytest.mark.parametrize("name", ["hierarchical-phone", "flat-phone"])
def test_it_tells_the_front_of_a_phone_from_the_back(name):
    audio, truth = speech_scene("phone", layout="handheld")
    scores = seldzoo.score(truth, seldzoo.load(name).predict(audio, 16000))
    assert min(scores["classes"][f"speech_{side}"]["f_score"] for side in ("front", "back")) > 0.6


@pytest.fixture
def talk():
    """A talker at azimuth 60, on microphones whose signals seldzoo has no part in."""
    positions = 0.045 * unit(np.array([10, 100, 200, 275, 320]), 0)
    Path("mine.yaml").write_text(json.dumps({"microphones": positions.tolist()}))
    voice = soundfile.read(sorted(EMBEDDED.glob("sounds/test/speech/*"))[0])[0]
    audio = plane_wave(np.pad(voice, 8000), 16000, positions, 60, 20)
    audio += np.random.default_rng(0).normal(0, 0.001, audio.shape)
    soundfile.write("talk.wav", audio.T / 2, 16000)


def test_predict_needs_only_the_array(cli, talk):
    assert "speech" in cli("predict talk.wav --array mine.yaml --out found")
    events = seldzoo.read_events("found/talk.csv")
    assert np.mean(events.label == "speech") > 0.9
    assert np.median(degrees_apart(events.vectors, unit(60, 20))) < 5


def test_an_unknown_sound_is_located_as_other():
    positions = seldzoo.load_array("uma-8").positions
    time_s = np.arange(32000) / 16000
    beeps = np.sign(np.sin(2 * np.pi * 740 * time_s)) * (time_s % 0.25 < 0.15)
    audio = plane_wave(np.pad(0.1 * beeps, 16000), 16000, positions, -100, 30)
    audio += np.random.default_rng(0).normal(0, 0.002, audio.shape)
    events = seldzoo.load("any-array").predict(audio, 16000, "uma-8")
    assert np.sum(events.label == "other") >= 12
    assert np.median(degrees_apart(events.vectors, unit(-100, 30))) < 8


def test_a_stream_hears_nearly_what_predict_does():
    (audio, truth), model = speech_scene("tetra"), seldzoo.load("any-array")
    stream = seldzoo.Stream(model, 16000, "tetra")
    live = seldzoo.Events.concatenate([stream.push(audio), stream.close()])
    whole, streamed = (
        seldzoo.score(truth, events)["classes"]["speech"]["f_score"]
        for events in (model.predict(audio, 16000, "tetra"), live)
    )
    assert stream.latency_s <= 0.5
    assert streamed > whole - 0.05


def test_fine_tuning_on_other_classes_keeps_what_it_knew(cli):
    cli("simulate --array respeaker-hat --out few --minutes 2 --scene.duration_s 10")
    line = "--data.root few --trainer.max_epochs 3 --json"
    tuned, fresh = cli(f"fit --checkpoint any-array {line}"), cli(f"fit --model any-array {line}")
    assert seldzoo.load("runs/any-array-1").task.array == seldzoo.load_array("foa")
    assert {"siren", "other"} <= tuned["classes"].keys()
    tuned_model = seldzoo.load("runs/any-array-1")
    assert tuned_model.runner().recorder(None) == seldzoo.load_array("respeaker-hat")
    assert tuned["classes"]["speech"]["f_score"] > fresh["classes"]["speech"]["f_score"] + 0.3


def test_it_finds_live_talkers_and_a_measured_cough(shared):
    model, recordings = seldzoo.load("any-array"), shared / "data/recordings"
    events = model.predict(
        recordings / "respeaker/take3.flac", array=recordings / "respeaker/array.yaml"
    )
    for azimuth in (180, -135):
        assert np.sum(degrees_apart(unit(events.azimuth, 0), unit(azimuth, 0)) < 10) >= 5
    for kind, array in (("foa", "foa-n3d"), ("mic", "tetra")):
        events = model.predict(recordings / f"tau2019/split1_ir0_ov1_1_{kind}.flac", array=array)
        assert degrees_apart(events.merged().vectors, unit(-10, -10)).max() < 15


@pytest.mark.parametrize("array", ["respeaker-hat", "foa"])
@pytest.mark.parametrize("fault", ["none", "offset", "hum", "common noise"])
def test_a_short_recording_of_an_empty_room_has_no_source(array, fault):
    rng, time_s = np.random.default_rng(0), np.arange(64000) / 16000
    rumble = scipy.signal.lfilter([0.1], [1, -0.95], rng.standard_normal(4 * 80000))
    room = Acoustics(seldzoo.load_array(array), 16000).diffuse(rumble, 64000, rng)
    added = {"none": 0, "offset": 9, "hum": np.sin(2 * np.pi * 50 * time_s) ** 3}
    added["common noise"] = 0.3 * rng.standard_normal(64000)
    audio = (room + added[fault] + rng.normal(0, 0.03, room.shape)) / 100
    assert len(seldzoo.load("any-array").predict(audio, 16000, array, trust_array=True)) <= 1


def test_it_hears_nothing_in_an_empty_hall_and_a_talker_on_a_dummy_head(shared):
    model = seldzoo.load("any-array")
    assert not len(model.predict(shared / "data/recordings/hat4/hall_no_source.flac"))
    head = shared / "data/responses/mit_kemar_normal_pinna.sofa"
    for array in (head, "binaural"):
        events = model.predict(shared / "faults/audio/kemar_dry_20deg.flac", array=array)
        assert events.sources()[0]["azimuth"] == pytest.approx(20, abs=6)
