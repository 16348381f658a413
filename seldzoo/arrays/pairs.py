"""Microphone pairs that face each other along an axis, and the delays between them."""

import numpy as np

from seldzoo.arrays.base import Array
from seldzoo.core.geometry import sphere_grid

MOST_PAIRS = 4
UNWRAPPED_HZ = 40.0  # low enough that no phase difference wraps


def facing_pairs(array: Array, axis: np.ndarray) -> np.ndarray:
    """Channel weights (pair, 2, channel) of the signals towards and away from `axis`.

    They pick the best aligned, then widest, pairs. Coincident arrays give opposed cardioids.
    """
    if array.positions is None:
        grid = sphere_grid(64)
        gains = array.steer(grid, np.array([1000.0]))[..., 0].real
        return np.linalg.lstsq(gains, 1 + np.outer(grid @ axis, [1, -1]))[0].T[None]
    offsets = array.positions[:, None] - array.positions
    alignment = offsets @ axis / np.linalg.norm(offsets, axis=2).clip(1e-9)
    spans = np.where(alignment >= alignment.max() - 0.02, offsets @ axis, -np.inf)
    pairs = np.argwhere(spans >= 0.9 * spans.max())
    return np.eye(array.channels)[pairs[:MOST_PAIRS]]


def _cross_spectra(array: Array, weights: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """`conj(first) * second` (pair, direction, f) of pairs (pair, 2, channel)."""
    gains = array.steer(sphere_grid(200), frequencies_hz)
    first, second = np.einsum("psc,ncf->spnf", weights, gains)
    return first.conj() * second


def largest_delay_s(array: Array, weights: np.ndarray) -> float:
    """The longest delay within any pair (pair, 2, channel).

    It comes from the response, because sound that goes round a body takes longer than the spacing
    suggests: seven times as long on the phone.
    """
    phases = np.angle(_cross_spectra(array, weights, np.array([UNWRAPPED_HZ])))
    return float(np.abs(phases).max() / (2 * np.pi * UNWRAPPED_HZ))


def leading_phase(array: Array, weights: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """The mean sine (pair, f) of the phase difference, for sound from the first's end."""
    phases = np.angle(_cross_spectra(array, weights, np.append(UNWRAPPED_HZ, frequencies_hz)))
    ahead = phases[..., :1] < phases[..., :1].min(1, keepdims=True) / 2
    return (np.sin(phases[..., 1:]) * ahead).sum(1) / ahead.sum(1).clip(1)
