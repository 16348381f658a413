"""A mono sound as a random room would colour it, for teaching taggers."""

import numpy as np
from scipy import fft


def in_a_room(sound: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """The sound (sample,), and up to 1.2 s more of its reverberation."""
    rt60_s = np.exp(rng.uniform(np.log(0.15), np.log(2.5)))
    time_s = np.arange(int(min(rt60_s, 1.2) * sample_rate)) / sample_rate
    # Reflections grow denser, and the treble dies sooner.
    noise = rng.standard_normal(len(time_s)) * (rng.random(len(time_s)) < (time_s / 0.05) ** 2)
    bass = np.convolve(noise, np.hanning(9) / 4, "same")
    tail = bass * 1e-3 ** (time_s / rt60_s)
    tail += (noise - bass) * 1e-3 ** (time_s / rt60_s * rng.uniform(1, 2))
    tail *= 10 ** (rng.uniform(-15, 8) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    size = fft.next_fast_len(length := len(sound) + len(tail), real=True)
    return fft.irfft(fft.rfft(sound, size) * fft.rfft(tail.astype(np.float32), size), size)[:length]
