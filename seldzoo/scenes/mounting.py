"""An array with a wall behind it or a table under it."""

import numpy as np

from seldzoo.arrays import Array
from seldzoo.core.geometry import SPEED_OF_SOUND

NORMALS = {"wall": (1.0, 0.0, 0.0), "table": (0.0, 0.0, 1.0)}
REFLECTIVITY, LEAKAGE = 0.9, 0.1  # of the amplitude


class Mounted(Array):
    """Hears each wave and its mirror image in the surface, and little from behind that.

    Args:
        gap_m: From the surface to the nearest microphone.
    """

    def __init__(self, array: Array, surface: str, gap_m: float) -> None:
        self.array, self.normal = array, np.array(NORMALS[surface])
        self.channels, self.positions = array.channels, array.positions
        lowest_m = 0 if array.positions is None else (array.positions @ self.normal).min()
        self.depth_m = gap_m - float(lowest_m)

    @property
    def reach_s(self) -> float:
        return self.array.reach_s + 2 * abs(self.depth_m) / SPEED_OF_SOUND

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        facing = (vectors @ self.normal)[:, None]
        direct = self.array.steer(vectors, frequencies_hz)
        mirrored = self.array.steer(vectors - 2 * facing * self.normal, frequencies_hz)
        late = np.exp(-4j * np.pi * frequencies_hz * facing * self.depth_m / SPEED_OF_SOUND)
        both = direct + REFLECTIVITY * mirrored * late[:, None]
        return np.where(facing[..., None] >= 0, both, LEAKAGE * direct)
