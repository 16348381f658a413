"""Directions: x front, y left, z up; azimuth counter-clockwise and elevation upwards."""

import numpy as np
from numpy.typing import ArrayLike

SPEED_OF_SOUND = 343.0  # metres a second


def to_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> np.ndarray:
    """Unit vectors (..., xyz)."""
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    level = np.cos(elevation)
    return np.stack([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)], -1)


def to_angles(vectors: np.ndarray) -> np.ndarray:
    """Azimuth and elevation (..., 2) in degrees of vectors (..., xyz) of any length."""
    x, y, z = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], -1))


def normalised(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., n) at unit length. A zero vector stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between unit vectors (..., xyz)."""
    return np.degrees(np.arccos(np.clip((first * second).sum(-1), -1, 1)))


def wrap(azimuth_deg: np.ndarray) -> np.ndarray:
    """Azimuths in [-180, 180)."""
    return (azimuth_deg + 180) % 360 - 180


def fold_to_front(azimuth_deg: np.ndarray) -> np.ndarray:
    """Azimuths behind the array as their mirror images in front, in [-90, 90]."""
    azimuth = wrap(azimuth_deg)
    return np.where(np.abs(azimuth) > 90, np.copysign(180, azimuth) - azimuth, azimuth)


def sphere_grid(count: int) -> np.ndarray:
    """Evenly spread unit vectors (count, xyz), on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    return to_vectors(index * 180 * (1 + 5**0.5), np.degrees(np.arcsin(1 - 2 * index / count)))


def great_circle(start: np.ndarray, towards: np.ndarray, angles_deg: np.ndarray) -> np.ndarray:
    """Unit vectors (n, xyz) at `angles_deg` along the great circle from `start` via `towards`."""
    heading = towards - start * (start @ towards)
    heading /= max(float(np.linalg.norm(heading)), 1e-12)
    angles = np.radians(angles_deg)[:, None]
    return np.cos(angles) * start + np.sin(angles) * heading
