from pathlib import Path

import numpy as np
import pytest
import soundfile
from physics import degrees_apart, intensity_direction, noise

from seldzoo import Task, load_array, read_events
from seldzoo.metrics import BlockMetrics
from seldzoo.scenes import SceneSettings, Simulator, SoundBank
from seldzoo.scenes.banks import EMBEDDED
from seldzoo.scenes.mounting import Mounted

CLEAN = {"snr_db": (60, 60), "interferers_per_minute": 0, "gain_error_db": 0}


@pytest.fixture(scope="module")
def bank():
    return SoundBank()


def simulator(bank, array="foa", seed=0, **settings):
    return Simulator(
        load_array(array), bank, SceneSettings(**{"duration_s": 10, **settings}), seed=seed
    )


def test_a_scene_depends_on_seed_split_and_index_alone(bank):
    used = simulator(bank)
    others = [used.scene(2)[0], used.scene(3, "test")[0], simulator(bank, seed=1).scene(3)[0]]
    (audio, events), (again, events_again) = used.scene(3), simulator(bank).scene(3)
    assert np.array_equal(audio, again)
    assert list(events) == list(events_again)
    assert not any(np.array_equal(audio, other) for other in others)


@pytest.mark.parametrize("moving_share", [0, 1])
def test_labels_say_where_and_when_the_sound_is(bank, moving_share):
    scenes = simulator(bank, max_sources=1, rt60_s=(0, 0), moving_share=moving_share, **CLEAN)
    for index in range(3):
        audio, events = scenes.scene(index)
        pieces = audio.reshape(4, -1, 1600).swapaxes(0, 1)
        rows, frames = events.frames(0.1)
        heard = np.array([intensity_direction(piece) for piece in pieces[frames]])
        energy = np.square(pieces[:, 0]).sum(1)
        loud = energy[frames] > 1e-3 * energy.max()  # labels also bridge short pauses
        assert degrees_apart(heard, events.vectors[rows])[loud].max() < 2.5
        assert energy[frames].sum() > 0.99 * energy.sum()


def test_silence_inside_a_clip_is_not_labelled(tmp_path):
    Path("bank/beep").mkdir(parents=True)
    soundfile.write("bank/beep/a.wav", np.pad(noise(0.2, 16000), 8000), 16000)
    _, events = simulator(SoundBank(Path("bank")), moving_share=0, duration_s=30, **CLEAN).scene(0)
    assert len(events) > 3
    assert (events.end - events.start).max() < 0.41


def test_overlap_is_bounded_and_includes_the_same_class(bank):
    events = simulator(bank, max_sources=2, same_class_share=1, duration_s=60).scene(0)[1]
    rows, frames = events.frames(0.1)
    assert np.bincount(frames).max() == 2
    assert len({*zip(frames, events.label[rows], strict=True)}) < len(frames)


def test_interferers_sound_but_have_no_label(bank):
    quiet, busy = (
        simulator(bank, unlabelled=("siren",), **CLEAN | {"interferers_per_minute": rate})
        for rate in (0, 60)
    )
    assert "siren" not in busy.classes
    assert list(quiet.scene(0)[1].label) == list(busy.scene(0)[1].label)
    floors = [
        np.percentile(np.square(each.scene(0)[0][0]).reshape(-1, 1600).mean(1), 10)
        for each in (quiet, busy)
    ]
    assert floors[1] > 10 * floors[0]


def test_phone_scenes_have_about_the_papers_label_mix(bank):
    scenes = simulator(bank, "phone", duration_s=30)
    tables = [scenes.scene(index)[1] for index in range(40)]
    classes = ["speech", "something_else"]
    metric = BlockMetrics(
        Task(classes, None, frame_s=1, localize={"speech": "front-back"}, other=classes[1])
    )
    metric.update(tables, tables)
    what, where = (np.diag(each["counts"]) for each in metric.scores()["confusion"].values())
    # Table II: nothing, speech, something else, both; then front, back, front and back.
    np.testing.assert_allclose(what / what.sum(), [0.284, 0.409, 0.189, 0.117], atol=0.07)
    np.testing.assert_allclose(where[1:] / what.sum(), [0.166, 0.328, 0.032], atol=0.07)


def test_no_file_is_in_two_splits_and_the_test_voice_is_unheard(bank):
    paths = {
        s: {c.audio.path for clips in [*bank.sounds[s].values(), bank.noise[s]] for c in clips}
        for s in bank.sounds
    }
    assert all(paths.values())
    assert sum(map(len, paths.values())) == len(set().union(*paths.values()))
    voices = {s: {p.stem[:-2] for p in paths[s] if p.parent.name == "speech"} for s in paths}
    assert voices["test"] and not voices["test"] & (voices["train"] | voices["val"])
    assert sum(path.stat().st_size for path in EMBEDDED.rglob("*.*")) < 5e6


def test_simulate_writes_what_the_device_would_record(cli):
    cli("simulate --array respeaker-usb --out a --minutes 0.3 --scene.duration_s 6")
    audio, _ = soundfile.read("a/test/test00000.wav")
    assert audio.any(0).tolist() == [False, True, True, True, True, False]
    assert all(read_events(path).elevation.min() >= 0 for path in Path("a").rglob("*.csv"))


def test_the_dcase_layout_has_the_same_labels_and_trains(cli):
    for layout in ("plain", "dcase"):
        cli(
            f"simulate --array foa --out {layout} --layout {layout} --sample-rate 24000 --minutes 0.6 --scene.duration_s 6"
        )
    (reference,) = Path("dcase/metadata_dev/dev-test-synth").glob("fold4_room*_mix000.csv")
    classes = ",".join(Path("dcase/classes.txt").read_text().split())
    found = cli(f"score {reference} plain/test/test00000.csv --classes {classes} --json")
    assert found["f_score"] == 1
    assert found["doa_error"] < 0.7
    assert found["distance_error"] < 0.006
    assert (
        cli("fit --model swift --data starss23 --data.root dcase --trainer.max_steps 1 --json")[
            "edition"
        ]
        == "2023"
    )


def test_the_background_of_a_long_clip_is_never_taken_for_its_sound():
    Path("bank/dog").mkdir(parents=True)
    soundfile.write(
        "bank/dog/a.wav", noise(120, 8000) / 300 + np.pad(noise(1, 8000), (0, 8000 * 119)), 8000
    )
    (clip,), rng = SoundBank(Path("bank")).sounds["train"]["dog"], np.random.default_rng(0)
    assert all(clip.piece(rng, 8000).max() > 0.1 for _ in range(8))


def test_a_copy_of_a_test_clip_is_not_trained_on():
    for name, seed in (
        ("train/dog/a", 0),
        ("train/dog/b", 1),
        ("train/cat/c", 2),
        ("test/cat/d", 0),
    ):
        Path("bank", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"bank/{name}.wav", noise(0.1, seed=seed), 24000)
    sounds = SoundBank(Path("bank")).sounds
    assert {
        clip.audio.path.stem
        for split in ("train", "val")
        for clips in sounds[split].values()
        for clip in clips
    } == {"b", "c"}


@pytest.mark.parametrize(
    ("settings", "column", "low", "high"),
    [
        ({"azimuth_deg": (-30, 10)}, "azimuth", -30, 10),
        ({"azimuth_deg": (40, 40)}, "azimuth", 40, 40),
        ({"surface": "wall"}, "azimuth", -85, 85),
        ({"surface": "table"}, "elevation", 3, 45),
    ],
)
def test_sources_stay_in_a_devices_world(bank, settings, column, low, high):
    used = simulator(bank, "phone", moving_share=0.7, **settings)
    angles = np.concatenate([getattr(used.scene(index)[1], column) for index in range(2)])
    assert low <= angles.min() <= angles.max() <= high


def test_a_wall_gives_the_comb_of_its_distance():
    """From straight ahead, the echo of a wall a quarter of a wavelength away cancels the sound."""
    gains = Mounted(load_array("mono"), "wall", 0.1).response(
        [[0, 0], [180, 0]], [1, 343 / 0.4, 343 / 0.2]
    )
    np.testing.assert_allclose(np.abs(gains[:, 0]), [[1.9, 0.1, 1.9], [0.1] * 3], atol=1e-3)
