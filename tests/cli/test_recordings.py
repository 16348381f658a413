"""`predict` with the default checkpoint, on audio as people have it."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import soxr
from physics import ambix, degrees_apart, unit

import seldzoo
from seldzoo.cli import main
from seldzoo.reports import timeline
from seldzoo.scenes.banks import EMBEDDED

VOICE = soundfile.read(sorted(EMBEDDED.glob("sounds/test/speech/*"))[0])[0]
HISS = np.random.default_rng(0).normal(0, 0.001, (len(VOICE), 4))
TALK = ambix(VOICE / 2, 110, 15).T + HISS
FILES = {
    "a.wav": (16000, "WAV", "PCM_16"),
    "Größe 2.WAV": (44100, "WAV", "PCM_24"),
    "c.wav": (96000, "RF64", "PCM_32"),
    "d.wav": (22050, "WAV", "FLOAT"),
    "e.FLAC": (48000, "FLAC", "PCM_24"),
    "f.ogg": (32000, "OGG", "VORBIS"),
}


def test_every_encoding_gives_the_same_answer(cli):
    Path("in").mkdir()
    for name, (rate, format, subtype) in FILES.items():
        soundfile.write(
            f"in/{name}", soxr.resample(TALK, 16000, rate), rate, subtype, format=format
        )
    quiet = {"empty": TALK[:0], "short": HISS[:100], "silent": 0 * TALK}
    for name, samples in quiet.items():
        soundfile.write(f"in/{name}.wav", samples, 16000)
    Path("in/._a.wav").write_bytes(b"\0\5\x16\7")
    for _ in range(2):  # its own tables may be replaced
        cli("predict in --array foa --out out --plot")
    assert len(list(Path("out").glob("*.csv"))) == len(FILES) + len(quiet)
    assert not any(len(seldzoo.read_events(f"out/{name}.csv")) for name in quiet)
    for name in FILES:
        events = seldzoo.read_events(f"out/{Path(name).stem}.csv")
        assert seldzoo.score("out/a.csv", events, average="micro")["f_score"] > 0.9
        assert degrees_apart(events.vectors, unit(110, 15)).max() < 5


def test_the_command_is_quiet():
    soundfile.write("a.wav", TALK, 16000)
    words = [
        sys.executable,
        "-m",
        "seldzoo",
        "predict",
        "a.wav",
        "--array",
        "foa",
    ]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "speech" in done.stdout
    assert "\x1b" not in done.stdout
    assert not done.stderr


@pytest.mark.parametrize("format", ["events", "audacity", "2023", "2024-baseline", "2025"])
def test_only_its_own_unedited_result_for_that_recording_is_replaced(cli, format):
    soundfile.write("a.wav", TALK, 16000)
    line = f"predict a.wav --array foa --out out --format {format} --checkpoint swift-any-array"
    cli(line)
    (path,) = Path("out").glob("a.*")
    first = path.read_text()
    cli(f"{line} --model.threshold 0.9")
    assert path.read_text() != first
    path.write_text(first)  # an edit, though it looks like a prediction
    assert main(line.split()) == 2
    cli(f"{line} --overwrite")
    soundfile.write("a.wav", TALK[::-1], 16000)
    assert main(line.split()) == 2
    assert path.read_text() == first


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("predict a.wav --array foa --plot --out .", "a.png"),
        ("list arrays --plot foa", "foa.png"),
        ("export --checkpoint flat-phone --out a.onnx", "a.onnx"),
    ],
)
def test_no_command_replaces_a_file_of_the_users(cli, line, name):
    soundfile.write("a.wav", TALK, 16000)
    Path(name).write_text("mine")
    assert main(line.split()) == 2
    assert Path(name).read_text() == "mine"
    cli(f"{line} --overwrite")
    cli(line)


def test_numbered_classes_keep_their_names_and_official_scripts_get_their_columns(cli, caplog):
    soundfile.write("a.wav", TALK, 16000)
    Path("a.csv").write_text(f"start,end,label,azimuth\n0,{len(TALK) / 16000},speech,110")
    for year, columns in (("2021", 6), ("2023", 7)):
        cli(f"predict a.wav --checkpoint swift-foa --out {year} --format {year}-baseline")
        assert np.loadtxt(f"{year}/a.csv", delimiter=",").shape[1] == columns
    assert "not as in DCASE 2023" in caplog.text
    assert cli("score a.csv 2023 --json")["classes"]["speech"]["f_score"] > 0.7


def test_a_header_stands_in_for_the_array_and_stereo_says_what_it_is(cli, caplog):
    soundfile.write("a.amb", TALK[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1], 16000, format="WAV")
    cli("predict a.amb --out out")
    assert np.median(seldzoo.read_events("out/a.csv").azimuth) == pytest.approx(110, abs=3)
    soundfile.write("b.wav", TALK[:, :2] @ [[1, 1], [0.5, -0.5]], 16000)
    cli("predict b.wav --array stereo")
    assert caplog.text.count("mid-side") == 1


@pytest.mark.parametrize(
    ("files", "options", "drawn"),
    [
        ({"a.csv": "start,end,label\n0,1,Speech\n0,1,cough"}, "", ["speech", "cough"]),
        ({"a.csv": "0,1,0,30,10"}, "", ["1"]),
        ({"a.csv": "0,1,0,30,10", "classes.txt": "bell\nspeech"}, "", ["speech"]),
        ({"a.csv": "Marker,Time\nChorus,0:01"}, "", None),
        ({"a.csv": "start,end,label,confidence\n0,1,speech,0.8"}, "", None),
        ({}, "--out . --format 2023", None),
    ],
)
def test_only_labels_are_drawn_as_the_reference(cli, monkeypatch, files, options, drawn):
    soundfile.write("a.wav", TALK, 16000)
    for name, text in files.items():
        Path(name).write_text(text)
    monkeypatch.setattr(timeline, "plot_recording", spy := Mock(wraps=timeline.plot_recording))
    assert "speech" in cli(f"predict a.wav --array foa --plot {options}")
    reference = spy.call_args.args[2]
    assert (None if reference is None else reference.label.tolist()) == drawn


def test_a_stream_refuses_a_wav_header(monkeypatch, capsys):
    soundfile.write("a.wav", TALK, 16000)
    with open("a.wav") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert main(["stream", "--array", "foa", "--rate", "16000"]) == 2
    assert "not raw PCM" in capsys.readouterr().err


def test_a_stream_takes_channels_in_any_order_and_names_a_dead_one():
    array = {"microphones": (0.03 * np.eye(3)).tolist(), "channels": [3, 2, 1]}
    stream = seldzoo.Stream(seldzoo.load("srp-phat"), 16000.0, array)
    second = np.random.default_rng(0).normal(0, 0.1, (4, 16000)) * [[0], [0], [1], [1]]
    with pytest.raises(seldzoo.UserError, match=r"the stream: channel 1 \(counted from 0\)"):
        for _ in range(5):
            stream.push(second)


def test_a_channel_that_rounds_to_silence_in_a_quiet_room_is_not_dead():
    last_bits = np.random.default_rng(0).integers(-1, 2, (4, 16000)) * [[1], [1], [1], [0]]
    events = seldzoo.load("any-array").predict(last_bits.astype("int16"), 16000, "tetra")
    assert events.duration_s == 1


@pytest.mark.parametrize("checkpoint", ["any-array", "swift-foa"])
def test_ambisonics_may_lie_among_other_channels(cli, checkpoint):
    soundfile.write("a.wav", np.hstack([HISS[:, :2], TALK, HISS[:, :3]]), 16000)
    Path("poly.yaml").write_text("name: foa\nchannels: [2, 3, 4, 5]")
    cli(f"predict a.wav --array poly.yaml --checkpoint {checkpoint} --out out")
    assert degrees_apart(seldzoo.read_events("out/a.csv").vectors, unit(110, 15)).max() < 5
    array = seldzoo.load_array("poly.yaml")
    assert seldzoo.load_array(array.spec) == array != seldzoo.load_array("foa")


@pytest.mark.parametrize("checkpoint", ["any-array", "swift-foa"])
def test_files_side_by_side_give_what_each_gives_alone(
    cli, foa_folder, checkpoint, monkeypatch, threads, capsys
):
    paths, line = sorted(foa_folder.glob("train/*.wav"))[:3], f"predict --checkpoint {checkpoint}"
    alone = [cli(f"{line} --json", path) for path in paths]
    Path("bad.wav").write_text("no audio")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with threads(2):
        assert main([*line.split(), "--json", str(paths[0]), "bad.wav", *map(str, paths[1:])]) == 2
    out, err = capsys.readouterr()
    assert [*map(json.loads, out.splitlines())] == alone
    assert "bad.wav: cannot be read" in err
