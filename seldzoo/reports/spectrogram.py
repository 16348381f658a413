"""A recording of any length as a picture of a fixed size."""

import numpy as np
from scipy import fft

from seldzoo.io.audio import Audio

FRAME, FRAMES_A_READ, RANGE_DB = 512, 2048, 80


def spectrogram(audio: Audio, most_columns: int) -> tuple[np.ndarray, float]:
    """Levels from 0 to 1 (bin, column) of mono audio, and its peak sample.

    A column has the loudest of its frames, so that a short sound shows in a long recording.
    """
    hop = int(np.clip(audio.length // most_columns, FRAME // 4, FRAME))
    frames = audio.length // hop + 1
    power, peak = np.zeros((min(frames, most_columns), FRAME // 2), np.float32), 0.0
    window = np.hanning(FRAME).astype(np.float32)
    for first in range(0, frames, FRAMES_A_READ):
        numbers = np.arange(first, min(first + FRAMES_A_READ, frames))
        start = first * hop - (FRAME - hop) // 2
        samples = audio.read(start, start + (len(numbers) - 1) * hop + FRAME)[0]
        cells = fft.rfft(np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::hop] * window)
        columns, starts = np.unique(numbers * len(power) // frames, return_index=True)
        loudest = np.maximum.reduceat(np.abs(cells[:, 1:]), starts)
        power[columns] = np.maximum(power[columns], loudest)
        peak = max(peak, float(np.abs(samples).max()))
    levels = 20 * np.log10(power.T / (power.max() + 1e-20) + 1e-9)
    background = np.clip(np.quantile(levels[:, ::7], 0.05) - 5, -RANGE_DB, -RANGE_DB / 3)
    return (1 - levels / background).clip(0), peak
