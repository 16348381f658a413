"""An array's beams towards a grid of directions, as tables that a model takes as inputs."""

from functools import lru_cache

import numpy as np

from seldzoo.arrays.base import Array
from seldzoo.arrays.symmetry import Ambiguity, practical_ambiguity
from seldzoo.core.geometry import sphere_grid

ALL_MODES = 16  # of third-order ambisonics, whose beams are cheap
Tables = dict[str, np.ndarray]


def whiten(gains: np.ndarray, modes: int, loading: float) -> tuple[np.ndarray, np.ndarray]:
    """What makes a diffuse field white, given the gains (f, channel, direction) of a sphere.

    Args:
        modes: How many of the field's strongest modes to keep.
        loading: Of the field's power; the larger, the less the microphones are trusted.

    Returns:
        The whitening (f, mode, channel), and the factor (f,) that flattens the field's power.
    """
    values, vectors = np.linalg.eigh(gains @ gains.conj().mT / gains.shape[2])
    power = values.sum(1) + 1e-12
    scales = (values[:, -modes:] + loading * power[:, None]) ** -0.5
    return scales[..., None] * vectors[..., -modes:].conj().mT, 1 / power.clip(0.01 * power.max())


def outer_products(waves: np.ndarray) -> np.ndarray:
    """Of waves (f, mode, n) at unit length, as (f, mode * mode, n) real numbers.

    The real plus the imaginary part of a Hermitian matrix holds all of it, and keeps its inner
    products.
    """
    waves = waves / (np.linalg.norm(waves, axis=1, keepdims=True) + 1e-12)
    real, imag = waves.real.copy(), waves.imag.copy()
    outer = real[:, :, None] * (real + imag)[:, None]
    outer += imag[:, :, None] * (imag - real)[:, None]
    return outer.reshape(len(waves), -1, waves.shape[2])


def as_real(matrices: np.ndarray) -> np.ndarray:
    """Complex matrices (..., m, n) as real ones that act on real parts above imaginary parts."""
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])


def _as_inputs(tables: Tables) -> Tables:
    return {name: np.ascontiguousarray(table, np.float32) for name, table in tables.items()}


@lru_cache(maxsize=4)
def beam_tables(
    array: Array,
    blind: Ambiguity,
    bins: int,
    sample_rate: int,
    directions: int,
    modes: int,
    loading: float,
) -> Tables:
    """The whitening of each frequency, and its `beams` (f, pair, direction) towards a `grid`."""
    grid, hertz = blind.distinct(directions), np.linspace(0, sample_rate / 2, bins)
    sphere, gains = (
        array.steer(each, hertz).astype(np.complex64).transpose(2, 1, 0)
        for each in (sphere_grid(200), grid)
    )
    whitening, flattening = whiten(sphere, min(array.channels, modes), loading)
    waves = whitening @ gains
    # Coincident microphones have the same beams at every frequency, which saves most work.
    beams = outer_products(waves[:1] if (waves == waves[0]).all() else waves)
    tables = {"whitening": as_real(whitening), "flattening": flattening[:, None]}
    return _as_inputs(tables | {"beams": beams, "grid": grid.T})


@lru_cache(maxsize=4)
def map_tables(
    array: Array,
    bins_by_band: tuple[int, ...],
    bins: int,
    sample_rate: int,
    directions: int,
    modes: int,
    loading: float,
) -> Tables:
    """Those of `beam_tables` with two more beams, and what a network cannot hear of an array.

    The last two beams are no directions: one is the same signal in all channels, and one each
    channel's own noise. `places` are the directions as far apart as the array hears them.
    `overlap` is how alike each band's beams are. `traits` (trait, direction) are how like each
    direction is to the last two beams, how high it is, and how far it is from the array's plane or
    axis. `focus` sharpens the choice among directions.
    """
    blind = practical_ambiguity(array)
    modes = ALL_MODES if array.positions is None else modes
    tables = beam_tables(array, blind, bins, sample_rate, directions, modes, loading)
    beams, grid = tables["beams"], tables["grid"]
    real, imag = np.split(tables["whitening"][: len(beams), :, : array.channels], 2, 1)
    channels = real + 1j * imag
    powers = np.square(np.abs(channels)).sum(1, keepdims=True)
    hiss = (outer_products(channels) * powers).sum(2, keepdims=True)
    hiss /= powers.sum(2, keepdims=True) + 1e-20
    noises = np.concatenate([outer_products(channels.sum(2, keepdims=True)), hiss], 2)
    shape = [grid[2], grid[2] ** 2, np.linalg.norm(blind.normals @ grid, axis=0)]
    overlaps = np.broadcast_to(np.square(beams.mean(2)).sum(1), bins)
    more = {
        "beams": np.concatenate([beams, noises], 2),
        "metric": blind.metric(),
        "places": grid.T @ blind.metric(),
        # A line's directions are dense, and a mean of them would lean away from its ends.
        "focus": np.array([8.0 if len(blind.normals) == 2 else 1.0]),
        "overlap": np.array([e.mean() for e in np.split(overlaps, np.cumsum(bins_by_band)[:-1])]),
        "traits": np.vstack([(noises.mT @ beams).mean(0), shape]),
    }
    return _as_inputs(tables | more)
