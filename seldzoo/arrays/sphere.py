"""The pressure on a rigid sphere, from its series solution."""

from functools import lru_cache

import numpy as np

from seldzoo.core.geometry import SPEED_OF_SOUND


def series_order(ka: float) -> int:
    """How many terms a wave needs on a body whose radius is `ka` radians of it."""
    return int(ka + 2.5 * ka ** (1 / 3) + 4)


@lru_cache(maxsize=32)
def _modal_strengths(radius_m: float, frequencies_hz: tuple[float, ...]) -> np.ndarray:
    """The weight (order, f) of each Legendre polynomial."""
    from scipy.special import spherical_jn, spherical_yn

    ka = np.maximum(2 * np.pi * radius_m / SPEED_OF_SOUND * np.array(frequencies_hz), 1e-6)
    order = np.arange(series_order(ka.max()) + 1)[:, None]
    with np.errstate(all="ignore"):  # high orders overflow at low frequencies, where they vanish
        slope = spherical_jn(order, ka, True) - 1j * spherical_yn(order, ka, True)
        strengths = (2 * order + 1) * 1j ** (order - 1) / (ka**2 * slope)
    return np.ascontiguousarray(np.nan_to_num(strengths))


class Sphere:
    """Microphones on a rigid sphere; `positions` are moved onto its surface."""

    def __init__(self, radius_m: float, positions: np.ndarray) -> None:
        self.radius_m = float(radius_m)
        self.reach_s = 3 * self.radius_m / SPEED_OF_SOUND
        self.normals = positions / np.linalg.norm(positions, axis=1, keepdims=True).clip(1e-12)
        self.positions = self.normals * radius_m

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        strengths = _modal_strengths(self.radius_m, tuple(frequencies_hz.tolist()))
        cosines = vectors @ self.normals.T
        legendre = np.polynomial.legendre.legvander(cosines.ravel(), len(strengths) - 1)
        gains = np.ascontiguousarray(legendre @ strengths.view(float)).view(complex)
        return gains.reshape(*cosines.shape, -1)
