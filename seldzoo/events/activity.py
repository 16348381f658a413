"""When a sound counts as sounding, in the labels of simulated scenes and in predictions alike."""

import numpy as np


def audible(power: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """The 0.1 s frames within 25 dB of the loudest and above `floor`, and pauses of up to 0.3 s."""
    active = power >= max(power.max() / 10**2.5, floor)
    onsets = np.flatnonzero(active)
    for before, gap in zip(onsets, np.diff(onsets), strict=False):
        active[before : before + gap] |= gap <= 4
    return active
