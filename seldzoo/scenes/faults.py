"""What real recordings hold that is no source: offsets, hum, electrical noise and ventilation."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldzoo.scenes.acoustics import Acoustics, Hearing
from seldzoo.scenes.rooms import Place, Room


def _coloured(length: int, rate: int, fall_db: float, rng: Generator) -> np.ndarray:
    """Noise that falls by about `fall_db` an octave, unevenly."""
    octaves = np.log2(fft.rfftfreq(length, 1 / rate).clip(rng.uniform(30, 200)))
    levels_db = np.interp(octaves, np.arange(5, 15), rng.normal(0, 3, 10)) - fall_db * octaves
    white = fft.rfft(rng.standard_normal(length, np.float32))
    return fft.irfft(white * (10 ** ((levels_db - levels_db.max()) / 20)).astype("f"), length)


def _hum(length: int, rate: int, rng: Generator) -> np.ndarray:
    mains_hz, count = rng.choice([50, 60, rng.uniform(100, 1000)]), rng.choice([1, 3, 8, 40])
    spectrum, orders = np.zeros(length // 2 + 1, np.complex64), np.arange(1, count + 1)
    bins = (orders * mains_hz * length / rate).round().astype(int).clip(max=length // 2)
    spectrum[bins] = orders ** -rng.uniform(0, 2) * (rng.standard_normal((count, 2)) @ [1, 1j])
    return fft.irfft(spectrum, length)


def _ventilation(acoustics: Acoustics, place: Place, length: int, rng: Generator) -> np.ndarray:
    """A rumble from the far side of the room, of which little arrives directly."""
    rumble = _coloured(length, acoustics.sample_rate, rng.uniform(3, 9), rng)
    if not isinstance(place, Room):
        return acoustics.diffuse(rumble, length, rng)
    towards = rng.standard_normal((1, 3))
    towards /= np.linalg.norm(towards)
    outlet, how = towards * 0.9 * place.reach_m(towards), Hearing(direct_gain=rng.uniform(0, 0.6))
    heard = acoustics.hear(rumble, place, outlet, rng, how)
    tail = heard[:, length : 2 * length]
    heard[:, : tail.shape[1]] += tail  # it has always been running
    return heard[:, :length]


def add_faults(
    audio: np.ndarray,
    level: float,
    share: float,
    acoustics: Acoustics,
    place: Place,
    rng: Generator,
) -> None:
    """Give audio (channel, sample), whose events have the power `level`, each fault by lot."""
    (channels, length), rate = audio.shape, acoustics.sample_rate

    def add(signal: np.ndarray, lowest_db: float, highest_db: float) -> None:
        spread = rng.choice([0, 0.1, 0.5]) * (signal.ndim == 1)
        gain = (level * 10 ** (rng.uniform(lowest_db, highest_db) / 10) / np.mean(signal**2)) ** 0.5
        audio[:] += (gain * rng.normal(1, spread, (channels, 1))).astype("f") * signal

    if rng.random() < share:
        add(np.ones(length, "f"), -30, 20)
    if rng.random() < share:
        add(_hum(length, rate, rng), -35, 5)
    if rng.random() < share:
        add(_coloured(length, rate, rng.uniform(-1, 5), rng), -40, -5)
    if rng.random() < share:
        add(_ventilation(acoustics, place, length, rng), -30, 0)
    if rng.random() < 1.5 * share:
        is_white = rng.random() < 0.4
        hiss = rng.standard_normal(length, "f") if is_white else _coloured(length, rate, 1, rng)
        shifts = np.arange(channels) * length // channels  # which make the copies independent
        add(np.stack([np.roll(hiss, shift) for shift in shifts]), -40, -10)
    if rng.random() < share / 2:
        spectrum = fft.rfft(audio)
        spectrum[:, int(rng.choice([3700, 5200]) * length / rate) :] *= 1e-5
        audio[:] = fft.irfft(spectrum, length)
