"""Arrays drawn at random, and the faults of real microphones."""

import numpy as np
from numpy.random import Generator

from seldzoo.arrays import Array, Microphones, load_array
from seldzoo.arrays.base import free_field
from seldzoo.core.geometry import to_vectors

MICROPHONE_COUNTS = (3, 4, 4, 4, 4, 5, 6, 6, 7, 8, 12)


def _size_m(rng: Generator, low: float, high: float) -> float:
    """Even on a log scale, so that small arrays are as common as large ones."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _spread_out(rng: Generator, count: int) -> np.ndarray:
    """Random unit vectors (count, xyz), each the farthest of a few from those before it."""
    chosen = np.zeros((0, 3))
    for candidates in rng.standard_normal((count, 6, 3)):
        candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
        closeness = (candidates @ chosen.T).max(1, initial=-1)
        chosen = np.vstack([chosen, candidates[closeness.argmin()]])
    return chosen


def _on_sphere(rng: Generator, count: int) -> Array:
    radius_m = _size_m(rng, 0.025, 0.09)
    return Microphones((radius_m * _spread_out(rng, max(4, count))).tolist(), {"sphere": radius_m})


def _in_the_open(rng: Generator, count: int) -> Array:
    radii_m = _size_m(rng, 0.02, 0.4) * rng.uniform(0.6, 1, (count, 1))
    return Microphones((radii_m * _spread_out(rng, count)).tolist())


def _flat(rng: Generator, count: int) -> Array:
    on_ring = count - (count > 4 and rng.random() < 0.5)
    azimuths = (np.arange(on_ring) + rng.uniform(-0.1, 0.1, on_ring)) * 360 / on_ring
    ring = _size_m(rng, 0.025, 0.12) * to_vectors(azimuths, 0)
    return Microphones(np.vstack([ring, np.zeros((count - on_ring, 3))]).tolist())


def _line(rng: Generator, count: int) -> Array:
    count = 2 if rng.random() < 0.5 else min(count, 8)
    places = np.cumsum(rng.uniform(0.5, 1, count))
    places = (places - places.mean()) / np.ptp(places) * _size_m(rng, 0.05, 0.4)
    return Microphones(np.outer(places, [0, 1, 0]).tolist())


def _head(rng: Generator, count: int) -> Array:
    radius_m = rng.uniform(0.07, 0.1)
    return Microphones([[0, radius_m, 0], [0, -radius_m, 0]], {"sphere": radius_m})


def draw_array(rng: Generator) -> Array:
    """Ambisonics, a sphere, a flat ring, an open cluster, a line, a head, the phone or stereo."""
    shares = {
        "a-format": 0.08,  # ambisonics, whose faults are its capsules'
        "foa": 0.15,
        "hoa2": 0.01,
        "hoa3": 0.01,
        _on_sphere: 0.17,
        _flat: 0.23,
        _in_the_open: 0.09,
        _line: 0.13,
        _head: 0.1,
        "phone": 0.015,
        "stereo": 0.015,
    }
    kind = list(shares)[rng.choice(len(shares), p=list(shares.values()))]
    return (
        kind(rng, int(rng.choice(MICROPHONE_COUNTS))) if callable(kind) else load_array(str(kind))
    )


class Imperfect(Array):
    """An array as it is really built, which no model is told of.

    Its microphones are displaced and unevenly sensitive, its housing echoes, the air is warmer or
    colder than assumed, and now and then the upper band is missing. Ambisonic dipoles are too
    strong or too weak, and a large body shades more than a sphere, as a head with its ears does.
    """

    def __init__(self, array: Array, seed: int) -> None:
        rng, channels = np.random.default_rng(seed), array.channels
        self.array, self.channels, self.positions = array, channels, array.positions
        severity = rng.uniform(0.1, 1)
        self.speed = 1 + rng.normal(0, 0.015)
        self.offsets_m = severity * rng.normal(0, 0.001, (channels, 3))
        # Nepers and radians, as terms of a cosine series over the band.
        self.colouring = severity * rng.normal(0, 0.05, (channels, 4, 2)) @ [1, 1j]
        self.colouring[:, 0] = 2 * self.colouring[:, 0].real
        self.echo_gains = severity * rng.normal(0, 0.2, (channels, 1))
        self.echo_places_m = rng.normal(0, 0.02, (channels, 3))
        self.top_hz = rng.uniform(3400, 8000) if rng.random() < 0.15 else np.inf
        if array.spec["name"] == "foa":
            self.colouring[0] += rng.normal(0, [0.2, 0.1, 0.08, 0.05])
        is_head = channels == 2 and getattr(array, "body", None)
        self.shading = rng.uniform(0.2, 1.8) if is_head else 0.0  # nepers, at high frequencies
        self.speed += rng.normal(0, 0.04) if is_head else 0
        self.echo_gains *= 2 if is_head else 1

    @property
    def reach_s(self) -> float:
        return self.array.reach_s + 3e-4

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        height = frequencies_hz / 8000
        series = self.colouring @ np.cos(np.pi * np.arange(4)[:, None] * height)
        # Unlike a gain, an error of phase and a small body's echo vanish towards 0 Hz.
        rise = height / (height + 0.3)
        own = np.exp(series.real + 1j * series.imag * rise)
        echoes = self.echo_gains * rise * free_field(vectors, self.echo_places_m, frequencies_hz)
        direct = free_field(vectors, self.offsets_m, frequencies_hz)
        band = 1 / (1 + (frequencies_hz / self.top_hz) ** 24)
        gains = self.array.steer(vectors, frequencies_hz * self.speed)
        if self.shading:
            gains = gains * np.exp(self.shading * vectors[:, 1:2, None] * [[1], [-1]] * rise**2)
        return gains * (direct + echoes) * own * band
