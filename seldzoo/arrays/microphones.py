"""Omnidirectional microphones, in the open or on a rigid body."""

import numpy as np

from seldzoo.arrays.base import Array, free_field
from seldzoo.arrays.box import Box
from seldzoo.arrays.sphere import Sphere
from seldzoo.core import limits
from seldzoo.core.errors import UserError, suggest

LARGEST_RADIUS_M = 2.0
SMALLEST_SPACING_M = 0.001
ROUNDING_M = 0.0009  # half a millimetre along each axis


class Microphones(Array):
    """Your own microphones, in the open or on a rigid sphere or box: what an array file holds.

    Args:
        microphones: Positions in metres; x front, y left, z up. Two numbers mean z = 0.
        body: `{sphere: radius}` or `{box: [x, y, z]}` in metres, centred on the origin.
        channels: Where each microphone is in a recording, counted from 0.
    """

    positions: np.ndarray

    def __init__(
        self,
        microphones: list[list[float]],
        body: dict[str, float | list[float]] | None = None,
        channels: list[int] | None = None,
    ) -> None:
        self.positions = checked_positions(microphones, is_open=not body)
        _check_apart(self.positions)
        self.channels = len(self.positions)
        self.body = _body(body, self.positions) if body else None
        if channels is not None:
            self.place(channels)

    @property
    def reach_s(self) -> float:
        return self.body.reach_s if self.body else super().reach_s

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        if self.body:
            return self.body.steer(vectors, frequencies_hz)
        return free_field(vectors, self.positions, frequencies_hz)


def checked_positions(microphones: list[list[float]], is_open: bool = True) -> np.ndarray:
    if not 2 <= len(microphones) <= limits.CHANNELS:
        raise UserError(f"an array has 2 to {limits.CHANNELS} microphones, not {len(microphones)}.")
    for index, position in enumerate(microphones):
        if len(position) not in (2, 3) or len(position) != len(microphones[0]):
            raise UserError(
                f"microphone {index} is at {position}. Give each as [x, y, z], with decimal points."
            )
    positions = np.array([[*position, 0.0][:3] for position in microphones])
    centre = positions.mean(0)
    size_m = np.linalg.norm(positions - centre, axis=1).max()
    if is_open and np.linalg.norm(centre) > 1.001 * size_m:  # given from a corner of the room
        positions -= centre
    if (radius := np.linalg.norm(positions, axis=1).max()) > LARGEST_RADIUS_M:
        raise UserError(
            f"a microphone is {radius:g} m from the centre, which looks like millimetres or "
            f"centimetres. Give positions in metres, within {LARGEST_RADIUS_M:g} m of the centre."
        )
    return _flattened(positions) if is_open else positions


def _check_apart(positions: np.ndarray) -> None:
    spacings = np.linalg.norm(positions[:, None] - positions, axis=2) + np.eye(len(positions))
    if spacings.min() < SMALLEST_SPACING_M:
        first, second = np.argwhere(spacings < SMALLEST_SPACING_M)[0]
        raise UserError(
            f"microphones {first} and {second} are on top of each other. Mend their positions."
        )


def _flattened(positions: np.ndarray) -> np.ndarray:
    """The positions on their line or plane, if they leave it by no more than rounding does."""
    offsets = positions - positions.mean(0)
    tolerance_m = min(ROUNDING_M, 0.05 * np.linalg.norm(offsets, axis=1).max())
    axes = np.linalg.svd(offsets)[2]
    for across in (axes[1:], axes[2:]):
        errors = offsets @ across.T @ across
        if (error_m := np.linalg.norm(errors, axis=1).max()) <= tolerance_m:
            return positions - errors if error_m > 1e-9 else positions
    return positions


def _body(body: dict[str, float | list[float]], positions: np.ndarray) -> Sphere | Box:
    shape, size = next(iter(body.items()))
    shape, lengths = shape.lower(), np.atleast_1d(size)
    if shape not in ("sphere", "box"):
        raise UserError(f"a body cannot be a {shape!r}. {suggest(shape, ['sphere', 'box'])}")
    valid = (lengths > 0) & (lengths <= LARGEST_RADIUS_M)
    if len(body) > 1 or len(lengths) != (1 if shape == "sphere" else 3) or not valid.all():
        raise UserError(
            f"the body is {body}. Give {{sphere: radius}} or {{box: [x, y, z]}} in metres, not "
            f"millimetres, of at most {LARGEST_RADIUS_M:g} m."
        )
    solid = Sphere(lengths[0], positions) if shape == "sphere" else Box(lengths, positions)
    gaps_m = np.linalg.norm(solid.positions - positions, axis=1)
    if gaps_m.max() > max(0.002, 0.05 * lengths.min()):
        raise UserError(
            f"microphone {gaps_m.argmax()} is {1000 * gaps_m.max():.0f} mm off the surface of the "
            f"{shape}, which is centred on the origin. Mend its position or the body's size."
        )
    return solid
