"""Where sound reflects: shoebox rooms and the open air."""

import itertools
from dataclasses import dataclass

import numpy as np

from seldzoo.core.geometry import SPEED_OF_SOUND

REFLECTIONS = 64  # traced one by one; later ones are dense enough to be a diffuse tail
IMAGES = np.array([*itertools.product(range(-3, 4), range(-3, 4), range(-7, 8))])
IMAGES = IMAGES[IMAGES.any(1)]
AMPLITUDE_60_DB = 3 * np.log(10)


@dataclass(frozen=True)
class Room:
    """A shoebox. Sources and reflections are given from the listener, in the array's axes.

    Args:
        size_m: Length, width and height.
        listener_m: The array's place, from a corner.
        rt60_s: The reverberation time at 1 kHz.
        damping: The reverberation time goes as frequency to the power of minus this.
        heading_deg: Which way the array faces.
    """

    size_m: np.ndarray
    listener_m: np.ndarray
    rt60_s: float
    damping: float = 0.0
    heading_deg: float = 0.0

    @property
    def _axes(self) -> np.ndarray:
        cos, sin = np.cos(np.radians(self.heading_deg)), np.sin(np.radians(self.heading_deg))
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def decay_rates(self, frequencies_hz: np.ndarray) -> np.ndarray:
        """How fast the amplitude falls, in nepers a second."""
        return AMPLITUDE_60_DB / self.rt60_s * (frequencies_hz.clip(200) / 1000) ** self.damping

    @property
    def tail_power(self) -> float:
        """The image sources' energy a second, before decay, where the sound at 1 m has 1."""
        return 4 * np.pi * SPEED_OF_SOUND / float(np.prod(self.size_m))

    def reach_m(self, vectors: np.ndarray) -> float:
        """The distance to the nearest wall along any of the unit vectors (n, xyz)."""
        vectors = vectors @ self._axes
        room = np.where(vectors > 0, self.size_m - self.listener_m, self.listener_m)
        return float((room / np.abs(vectors).clip(1e-9)).min())

    def reflections(self, source_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The earliest image sources (n, xyz), and what the walls leave of their amplitude."""
        source = self.listener_m + source_m @ self._axes
        images = IMAGES * self.size_m + np.where(IMAGES % 2, self.size_m - source, source)
        images -= self.listener_m
        first = np.argpartition(np.einsum("ni,ni->n", images, images), REFLECTIONS)[:REFLECTIONS]
        # Eyring: a bounce costs what the decay takes over one mean free path.
        free_path_m = 2 / (1 / self.size_m).sum()
        bounce = np.exp(-AMPLITUDE_60_DB / self.rt60_s * free_path_m / SPEED_OF_SOUND)
        return images[first] @ self._axes.T, bounce ** np.abs(IMAGES[first]).sum(1)


@dataclass(frozen=True)
class Outdoors:
    """Open air above a ground that returns `reflectivity` of the amplitude; 0 is anechoic."""

    height_m: float = 1.5
    reflectivity: float = 0.0

    def reach_m(self, vectors: np.ndarray) -> float:
        downwards = max(1e-9, -float(vectors[:, 2].min()))
        return self.height_m / downwards if self.reflectivity else np.inf

    def reflections(self, source_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = source_m * [1, 1, -1] - [0, 0, 2 * self.height_m]
        return image[None], np.array([self.reflectivity])


Place = Room | Outdoors
