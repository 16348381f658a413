"""Fixed scenes, and what each shipped checkpoint hears in them.

The scenes owe nothing to the simulator, so they stay the same when it changes. After a checkpoint is
retrained, `python -m golden.hearing NAME`, run in `tests/`, stores its new answers.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from physics import ambix, plane_wave, unit

import seldzoo
from seldzoo.scenes.banks import EMBEDDED

RATE, SECONDS = 16000, 21
RING = 0.04 * unit(np.arange(5) * 72, 0)
# The clip, its start in seconds, and its azimuth and elevation.
SOUNDS = [
    ("speech/cori00", 0.7, 20, 10),
    ("speech/cori05", 4.3, 170, -5),
    ("siren/01", 5.1, -70, 30),
    ("speech/cori11", 9.2, -35, 20),
    ("speech/cori17", 9.9, 160, 0),
    ("knock/02", 13.6, 95, -20),
    ("speech/cori23", 14.4, -160, 15),
    ("water/03", 17.0, 45, 40),
]
CASES = [
    ("any-array", "foa"),
    ("any-array", "ring"),
    ("swift-any-array", "foa"),
    ("swift-any-array", "ring"),
    ("swift-foa", "foa"),
    ("seldnet-foa", "foa"),
    ("seld-tcn-foa", "foa"),
    ("hierarchical-phone", "phone"),
    ("flat-phone", "phone"),
]


def _heard(sound, array, azimuth, elevation):
    if array == "foa":
        return ambix(sound, azimuth, elevation)
    if array == "ring":
        return plane_wave(sound, RATE, RING, azimuth, elevation)
    hertz = np.fft.rfftfreq(len(sound), 1 / RATE)
    gains = seldzoo.load_array(array).response([[azimuth, elevation]], hertz)[0]
    return np.fft.irfft(np.fft.rfft(sound) * gains, len(sound))


def scene(array):
    """Samples (channel, sample): each sound, one echo of it, and hiss."""
    audio = 0
    for name, start_s, azimuth, elevation in SOUNDS:
        clip = soundfile.read(EMBEDDED / f"sounds/test/{name}.ogg")[0]
        sound = np.zeros(RATE * SECONDS)
        sound[round(start_s * RATE) :][: len(clip)] = clip[: len(sound) - round(start_s * RATE)]
        audio = audio + _heard(0.3 * sound, array, azimuth, elevation)
        audio = audio + _heard(0.08 * np.roll(sound, 190), array, azimuth + 140, -30)
    return (audio + np.random.RandomState(0).normal(0, 0.002, audio.shape)).astype("float32")


def hear(checkpoint, array, how):
    model, audio = seldzoo.load(checkpoint), scene(array)
    array = {"microphones": RING.tolist()} if array == "ring" else array
    if how == "predict":
        return model.predict(audio, RATE, array)
    stream = seldzoo.Stream(model, RATE, array)
    return seldzoo.Events.concatenate([stream.push(audio[:, : 7 * RATE]), stream.close()])


def stored(name, array, how):
    return Path(__file__).with_name("heard") / f"{name}.{array}.{how}.csv"


if __name__ == "__main__":
    for name, array in CASES:
        for how in ("predict", "stream") if name in sys.argv[1:] else ():
            hear(name, array, how).write(stored(name, array, how))
