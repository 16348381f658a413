"""Make the README's meeting: three talkers of the embedded bank around a simulated ReSpeaker."""

import argparse
from pathlib import Path

import numpy as np

from seldzoo import load_array
from seldzoo.core.geometry import to_vectors
from seldzoo.io.audio_files import AudioFile, write_audio
from seldzoo.scenes.acoustics import Acoustics
from seldzoo.scenes.banks import EMBEDDED
from seldzoo.scenes.rooms import Room

RATE, SECONDS = 16000, 120
# Each voice's clips, its azimuth, and how often it has the word.
TALKERS = [
    ("train/speech/john*", 35, 0.5),
    ("train/speech/ljspeech*", 150, 0.3),
    ("test/speech/cori*", -80, 0.2),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a WAV file")
    array, rng = load_array("respeaker-usb"), np.random.default_rng(0)
    room = Room(np.array([6, 5, 2.8]), np.array([2.8, 2.3, 0.8]), 0.45, 0.1, 20)
    acoustics, audio, start = (
        Acoustics(array, RATE),
        rng.normal(0, 0.002, (4, SECONDS * RATE)),
        RATE,
    )
    while start < (SECONDS - 6) * RATE:
        pattern, azimuth, _ = TALKERS[rng.choice(3, p=[share for *_, share in TALKERS])]
        clips = sorted((EMBEDDED / "sounds").glob(pattern))
        voice = AudioFile(clips[rng.integers(len(clips))]).read()[0]
        heard = acoustics.hear(voice / voice.std() / 30, room, 1.3 * to_vectors([azimuth], 20), rng)
        audio[:, start:][:, : heard.shape[1]] += heard[:, : audio.shape[1] - start]
        start += len(voice) + round(rng.uniform(-1, 0.8) * RATE)
    write_audio(parser.parse_args().out, array.as_recorded(0.7 * audio / np.abs(audio).max()), RATE)


if __name__ == "__main__":
    main()
