"""What follows from comparing responses: channel swaps, conversions and blind spots."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from seldzoo.arrays.base import Array, Turned
from seldzoo.arrays.coincident import Foa
from seldzoo.arrays.microphones import Microphones
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import great_circle, sphere_grid
from seldzoo.events import Events
from seldzoo.io.audio import Audio

PROBE_HZ = np.array([300.0, 1100.0, 3700.0])
# Tolerances on the response's relative error. Published positions are rounded to a degree or so.
SYMMETRIC = 0.03
IDENTICAL = 0.003
ACROSS_WEIGHT = 0.5


def _probe(array: Array, transform: np.ndarray | None = None) -> np.ndarray:
    """Real samples (sample, channel) of the response, after directions are transformed."""
    vectors = sphere_grid(64) if transform is None else sphere_grid(64) @ transform.T
    gains = array.steer(vectors, PROBE_HZ).swapaxes(1, 2).reshape(-1, array.channels)
    return np.concatenate([gains.real, gains.imag])


def _error(estimate: np.ndarray, target: np.ndarray) -> float:
    return float(np.linalg.norm(estimate - target) / np.linalg.norm(target))


def _mixing(source: np.ndarray, target: np.ndarray, tolerance: float) -> np.ndarray | None:
    """The matrix (target channel, source channel) that turns one probe into the other, if any."""
    distances = (source**2).sum(0) - 2 * target.T @ source
    picking = np.eye(source.shape[1])[distances.argmin(1)]
    if _error(source @ picking.T, target) < tolerance:
        return picking
    matrix = np.linalg.lstsq(source, target)[0].T.round(9)
    # A mix of spaced microphones fits only by luck, and would amplify their noise.
    return matrix if _error(source @ matrix.T, target) < 1e-7 else None


@dataclass(frozen=True)
class Swap:
    """Audio mixed by `mixing` (channel, channel) comes from directions turned by `turn` (3, 3)."""

    turn: np.ndarray
    mixing: np.ndarray


@cache
def swaps(array: Array) -> tuple[Swap, ...]:
    """The array's distinct symmetries that keep the horizon level, the identity first."""
    angles = [0.0, 90.0, 180.0, 270.0]
    if array.positions is not None:
        angles += sorted({360 * k / n for n in range(3, 9) for k in range(n)} - {*angles})
    own, found = _probe(array), list[Swap]()
    for vertical, mirror, angle in itertools.product((1, -1), (1, -1), np.radians(angles)):
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin * mirror, 0], [sin, cos * mirror, 0], [0, 0, vertical]])
        mixing = _mixing(own, _probe(array, turn), SYMMETRIC)
        if mixing is not None and not any(np.allclose(mixing, each.mixing) for each in found):
            found.append(Swap(turn.round(12), mixing))
    return tuple(found)


@cache
def conversion(source: Array, target: Array) -> np.ndarray | None:
    """The matrix that gives `target`'s channels from `source`'s, where that is exact."""
    if source == target:
        return np.eye(source.channels)
    return _mixing(_probe(source), _probe(target), IDENTICAL)


def to_ambix(array: Array) -> np.ndarray | None:
    """The matrix that gives ACN/SN3D from the array's channels, if it is ambisonic."""
    return conversion(array, Foa())


def converted(audio: Audio, source: Array, target: Array) -> Audio:
    """A recording made with `source`, as `target`'s microphones would have made it."""
    matrix = conversion(source, target)
    if matrix is None:
        raise UserError(
            f"The model is built for {target}, and {source} cannot be converted to that. "
            "Train a model for this array, or use any-array."
        )
    return source.microphones_of(audio).mixed(matrix)


@dataclass(frozen=True, eq=False)
class Ambiguity:
    """The mirror planes through which an array cannot tell directions apart.

    One plane is a flat array. Two stand for a line, which knows only the angle from its axis.
    """

    normals: np.ndarray  # (0 to 2, xyz), each pointing to the side that labels are folded onto

    def fold(self, vectors: np.ndarray) -> np.ndarray:
        """Each of the vectors (..., xyz) as the one direction that stands for all its twins."""
        if not len(self.normals):
            return vectors
        across = vectors @ self.normals.T
        radius = np.linalg.norm(across, axis=-1, keepdims=True)
        return vectors - across @ self.normals + radius * self.normals[0]

    def metric(self) -> np.ndarray:
        """A matrix (3, 3) after which vectors are as far apart as the array hears them.

        A flat array knows little of the elevation near its plane, and a line little near its ends.
        """
        return np.eye(3) - (1 - ACROSS_WEIGHT) * self.normals.T @ self.normals

    def distinct(self, count: int) -> np.ndarray:
        """Folded unit vectors (n, xyz) without twins, at least as dense as `count` on a sphere."""
        if len(self.normals) == 2:
            steps = np.linspace(0, 180, 4 * round(count**0.5))
            return great_circle(np.cross(*self.normals), self.normals[0], steps)
        grid = sphere_grid(count)
        return grid[(grid @ self.normals.T >= 0).all(1)]

    def __str__(self) -> str:
        sides = ("front from back", "left from right", "up from down")
        names = [
            sides[np.abs(normal).argmax()]
            if np.abs(normal).max() > 0.99
            else "one side from the other"
            for normal in self.normals
        ]
        return "cannot tell " + " or ".join(names) if names else "tells all directions apart"


@cache
def ambiguity(array: Array) -> Ambiguity:
    # Mirror planes lie across the principal axes of the response at a low frequency.
    grid, normals = sphere_grid(200), list[np.ndarray]()
    low = array.steer(np.concatenate([grid, -grid]), np.array([40.0]))[..., 0]
    odd = np.subtract(*np.split(low, 2))
    slopes = np.linalg.lstsq(
        grid, np.hstack([odd.real, odd.imag - odd.imag.mean(1, keepdims=True)])
    )[0]
    candidates = [*np.eye(3), *np.linalg.svd(slopes)[0].T]

    def covariances(vectors: np.ndarray) -> np.ndarray:
        # Blind to a delay that all channels share, as a listener is.
        gains = array.steer(vectors, PROBE_HZ)
        return gains[:, :, None] * gains[:, None].conj()

    own = covariances(grid)
    for normal in candidates:
        mirrored = grid - 2 * np.outer(grid @ normal, normal)
        is_new = all(abs(normal @ other) < 1e-3 for other in normals)
        if is_new and _error(covariances(mirrored), own) < IDENTICAL:
            normals.append(normal)
    facing = array.facing
    if isinstance(array, Turned):
        facing = next((array.rotation @ each for each in ambiguity(array.array).normals), None)
    if len(normals) > 1:  # a line, whose labels fold towards the horizon unless it faces off it
        axis = np.cross(normals[0], normals[1])
        level = np.cross(axis, [0, 0, 1]) if abs(axis[2]) < 0.999 else np.array([1.0, 0, 0])
        if facing is not None and (abs(axis[2]) >= 0.999 or abs(level @ facing) < 0.1):
            level = facing - axis * (axis @ facing) + 1e-9 * level
        level /= np.linalg.norm(level)
        normals = [level, np.cross(axis, level)]
    return Ambiguity(np.array([_towards(each, facing) for each in normals]).reshape(-1, 3))


def _towards(normal: np.ndarray, facing: np.ndarray | None) -> np.ndarray:
    """The normal or its opposite: the one on the side that is faced, or else up, front or left."""
    faced = 0 if facing is None else normal @ facing
    return normal * np.sign(next(n for n in (4 * faced, *normal[[2, 0, 1]]) if abs(n) > 0.2))


def folded(events: Events, array: Array) -> Events:
    """The events with directions that `array` cannot tell apart made equal."""
    blind = ambiguity(array)
    return events.with_vectors(blind.fold(events.vectors)) if len(blind.normals) else events


def blind_spots(arrays: Iterable[Array]) -> str:
    """What any of the arrays cannot tell apart, in words, or ""."""
    found = (ambiguity(array) for array in arrays if array.channels > 1)
    return ", or ".join(sorted({str(each) for each in found if len(each.normals)}))


@cache
def practical_ambiguity(array: Array) -> Ambiguity:
    """As `ambiguity`, but two microphones know only the angle from their axis.

    A head's cues for the rest differ too much from one head to the next, and those of directional
    microphones are outweighed by the room.
    """
    if array.channels > 2 or len(ambiguity(array).normals) == 2:
        return ambiguity(array)
    axis = _sideways(array)
    return ambiguity(Microphones((np.outer([1, -1], axis) * 0.05 / np.linalg.norm(axis)).tolist()))


def _sideways(pair: Array) -> np.ndarray:
    """The axis along which two microphones tell directions apart."""
    if isinstance(pair, Turned):
        return pair.rotation @ _sideways(pair.array)
    return np.array([0, 1.0, 0]) if pair.positions is None else np.subtract(*pair.positions)
