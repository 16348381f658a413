"""Takes of talkers, by plane waves that seldzoo has no part in, on arrays that are stated wrongly."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from physics import plane_wave, unit

import seldzoo
from seldzoo.arrays.calibration import calibrate
from seldzoo.arrays.checks import check_recording
from seldzoo.cli import main
from seldzoo.core.geometry import wrap
from seldzoo.io.audio import Samples
from seldzoo.scenes.banks import EMBEDDED

SQUARE, RING = 0.035 * unit(np.arange(4) * 90 + 45, 0), 0.045 * unit(np.arange(6) * 60, 0)
VOICES = sorted(EMBEDDED.glob("sounds/test/speech/*"))


def take(positions, azimuth):
    voice = np.pad(soundfile.read(VOICES[azimuth % len(VOICES)])[0], 4000)
    audio = plane_wave(voice, 16000, positions, azimuth, 5)
    audio += 0.3 * plane_wave(np.roll(voice, 300), 16000, positions, azimuth + 130, 40)
    return audio / 3 + np.random.default_rng(0).normal(0, 0.001, audio.shape)


def stated(positions, **more):
    return seldzoo.load_array({"microphones": positions.tolist(), **more})


@pytest.mark.parametrize(
    ("mixing", "scale", "cause"),
    [
        (np.eye(4)[[1, 0, 2, 3]], 1, "another order"),
        (np.diag([1, 1, -1, 1]), 1, r"channel 2 .* inverted"),
        (np.eye(4), 0.7, "1.4 times as far apart"),
    ],
)
def test_a_misfit_is_refused_with_its_cause(mixing, scale, cause):
    audio = take(SQUARE, 20)
    check_recording(Samples(audio, 16000), stated(SQUARE))
    with pytest.raises(seldzoo.UserError, match=f"{cause}.*calibrate.*--trust-array"):
        check_recording(Samples(mixing @ audio, 16000), stated(scale * SQUARE))


def test_a_swap_that_changes_nothing_is_let_through():
    audio = Samples(take(SQUARE, 90)[[1, 0, 2, 3]], 16000)
    found = seldzoo.load("srp-phat").predict(audio, array=stated(SQUARE))
    assert np.median(found.azimuth) == pytest.approx(90, abs=4)


def test_calibrate_undoes_everything_at_once_given_two_known_takes(cli):
    gains, order = np.array([1, -1, 2, 1, 1, 1])[:, None], [4, 0, 3, 5, 1, 2]
    turned = 0.045 * unit(np.arange(6) * 60 + 20, 0)
    Path("takes").mkdir()
    for azimuth in (0, 85, 200):
        soundfile.write(f"takes/{azimuth}.wav", (take(turned, azimuth) * gains)[order].T, 16000)
    Path("guess.yaml").write_text(json.dumps({"microphones": (0.75 * RING).tolist()}))
    line = "calibrate takes --array guess.yaml --out takes/array.yaml"
    assert "--known FILE AZIMUTH" in cli(line)
    said = cli(f"{line} --known takes/0.wav 0 --known takes/85.wav 85")
    assert "channel 4 is inverted" in said and "mirror" not in said
    array = seldzoo.load_array("takes/array.yaml")
    assert array.channel_map == tuple(np.argsort(order))
    np.testing.assert_allclose(array.gains, gains[:, 0], rtol=0.05)
    np.testing.assert_allclose(array.positions, turned, atol=0.005)
    (source,) = cli("predict takes/200.wav --json")["sources"]
    assert abs(wrap(source["azimuth"] - 200)) < 6


def test_a_displaced_microphone_is_found_from_many_sides_and_a_right_array_is_kept():
    real = RING + np.outer(np.arange(6) == 2, [0.004, 0, 0])
    for positions in (real, RING):
        takes = [Samples(take(positions, azimuth), 16000) for azimuth in range(0, 360, 45)]
        found = calibrate(takes, stated(RING))
        assert np.abs(found.array.positions - positions).max() < 0.0028
    assert not found.changes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a.wav --array foa --out a.yaml", "cannot be calibrated"),
        ("a.wav --array respeaker-hat --out a.txt", "FILE.yaml"),
        ("a.wav --out a.yaml", "Give --array"),
        ("a.wav --array respeaker-hat --out a.yaml", "too few sounds"),
        ("a.wav --array respeaker-hat --out a.yaml --known a.wav left", "in degrees"),
        ("a.wav --array respeaker-hat --out mine.yaml", "--overwrite"),
    ],
)
def test_mistakes_are_named(capsys, options, cause):
    soundfile.write("a.wav", np.random.default_rng(0).normal(0, 0.01, (32000, 4)), 16000)
    Path("mine.yaml").write_text("mine")
    assert main(f"calibrate {options}".split()) == 2
    assert cause in capsys.readouterr().err and not Path("a.yaml").exists()
