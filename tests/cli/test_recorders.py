"""Stereo pairs, mono, a file for each channel, and arrays that need no flag."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from physics import ambix, plane_wave

import seldzoo
from seldzoo.cli import main
from seldzoo.scenes.banks import EMBEDDED

VOICE = np.pad(soundfile.read(EMBEDDED / "sounds/test/speech/cori00.ogg")[0] / 2, 16000)


def write(path, audio):
    Path(path).parent.mkdir(exist_ok=True)
    audio = np.atleast_2d(audio) + np.random.default_rng(0).normal(0, 0.001, np.shape(audio))
    soundfile.write(path, audio.T, 16000, format="WAV")


def cardioids(azimuth, *aims):
    return (1 + np.cos(np.radians(azimuth - np.array(aims))))[:, None] / 2


def pair(name, azimuth):
    if name == "xy":
        return cardioids(azimuth, 45, -45) * VOICE
    if name == "ms":
        return np.vstack([cardioids(azimuth, 0), [np.sin(np.radians(azimuth))]]) * VOICE
    ears = np.array([[0, 0.085, 0], [0, -0.085, 0]])
    return cardioids(azimuth, 55, -55) * plane_wave(VOICE, 16000, ears, azimuth, 0)


@pytest.mark.parametrize(("name", "azimuth"), [("xy", 50), ("xy", -20), ("ortf", -55), ("ms", 35)])
def test_stereo_pairs(cli, name, azimuth):
    write("a.wav", pair(name, azimuth))
    source = cli(f"predict a.wav --array {name} --json")["sources"][0]
    assert (source["label"], source["azimuth"]) == ("speech", pytest.approx(azimuth, abs=8))


def test_an_array_file_with_patterns_is_the_named_pair():
    Path("a.yaml").write_text(
        "microphones: [[0, 0.085], [0, -0.085]]\nPattern: Cardioid\naim: [55, [-55, 0]]"
    )
    mine, named = (
        seldzoo.load_array(each).response([[20, 10]], [900]) for each in ("a.yaml", "ortf")
    )
    np.testing.assert_allclose(mine, named)
    Path("a.yaml").write_text("microphones: [[0, 0], [0, 0]]\npattern: cardiod\naim: [0, 90]")
    with pytest.raises(seldzoo.UserError, match=r"a\.yaml.*Did you mean 'cardioid'"):
        seldzoo.load_array("a.yaml")


def test_mono_has_names_and_no_directions(cli):
    write("a.wav", VOICE)
    (source,) = cli("predict a.wav --json --plot --report")["sources"]
    assert source["label"] == "speech" and not source.keys() & {"azimuth", "track"}
    assert source["active_s"] == pytest.approx(len(VOICE) / 16000 - 2, abs=0.6)
    stream = seldzoo.Stream(seldzoo.load("any-array"), 16000, "mono")
    live = stream.push(soundfile.read("a.wav")[0][None])
    assert np.mean(live.label == "speech") > 0.7 and not live.has("azimuth")
    write("noisy.wav", VOICE + np.random.default_rng(1).normal(0, 0.015, len(VOICE)))
    assert cli("predict noisy.wav --json")["sources"][0]["active_s"] < source["active_s"] + 0.5
    write("hiss.wav", 0 * VOICE)
    assert not cli("predict hiss.wav --json")["sources"]
    for options in ("--checkpoint srp-phat", "--separate --out out"):
        assert main(f"predict a.wav {options}".split()) == 2


@pytest.mark.parametrize("pattern", ["take.CH{}.wav", "take_Tr{}.WAV", "take-ch0{}.wav"])
def test_a_file_for_each_channel_is_one_recording(cli, capsys, pattern):
    for number, channel in enumerate(ambix(VOICE, 70, 0), 1):
        soundfile.write(
            pattern.format(number),
            channel + np.random.default_rng(number).normal(0, 0.001, len(VOICE)),
            16000,
        )
    for source in (".", pattern.format(2)):
        found = cli(f"predict {source} --array foa --json --out out")
        assert found["sources"][0]["azimuth"] == pytest.approx(70, abs=4)
    assert [path.name for path in Path("out").iterdir()] == ["take.csv"]
    assert len(seldzoo.load("srp-phat").predict(pattern.format(1), array="foa"))
    Path(pattern.format(3)).unlink()
    assert main(["predict", ".", "--array", "foa"]) == 2
    assert "no file for channel 3" in capsys.readouterr().err
    assert cli("predict . --array mono").count("Events") >= 2


def test_a_labelled_folder_of_channel_files_and_its_report(cli):
    for number, channel in enumerate(ambix(VOICE, 70, 0), 1):
        write(f"test/take.CH{number}.wav", channel * 4)
    Path("test/take.csv").write_text("start,end,label,azimuth\n1,3,speech,-100")
    line = "test --checkpoint any-array --data.root test --data.array foa --out out --json"
    assert cli(line)["false_alarms_per_hour"] >= 3600 / (len(VOICE) / 16000) - 1e-3
    page = Path("out/report.html").read_text()
    assert all(text in page for text in ("<h1>any-array on test", "False alarms /h", "Confusion"))
    Path("out/report.html").write_text("mine")
    assert main(line.split()) == 2


def test_an_array_file_beside_the_audio_needs_no_flag_and_yields_to_one(cli):
    write("takes/a.wav", ambix(VOICE, 70, 0))
    assert main(["predict", "takes/a.wav"]) == 2
    Path("takes/array.yaml").write_text("name: foa\nturn: {yaw: 30}")
    for flag, azimuth in (("", 100), ("--array foa", 70), ("--array zoom-h3-vr", 70)):
        source = cli(f"predict takes/a.wav --json {flag}")["sources"][0]
        assert source["azimuth"] == pytest.approx(azimuth, abs=4)
