"""`predict` with the default checkpoint, on audio as people have it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from physics import ambix, degrees_apart, unit

import seldzoo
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


def test_a_silent_dipole_is_named_but_may_be_right(caplog):
    events = seldzoo.load("any-array").predict(ambix(VOICE, 40, 0), 16000, "foa")
    assert "channel 2 (counted from 0) is silent" in caplog.text
    assert np.median(events.azimuth) == pytest.approx(40, abs=3)


def test_the_command_is_quiet_and_does_without_lightning():
    soundfile.write("a.wav", TALK, 16000)
    words = [
        sys.executable,
        "-X",
        "importtime",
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
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    assert ("lightning" in done.stderr) == (seldzoo.registry.models.packages() != {"seldzoo"})
