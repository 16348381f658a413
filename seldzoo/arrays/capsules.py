"""Directional microphones, and the stereo pairs that are made of them."""

import numpy as np

from seldzoo.arrays.base import Array, free_field
from seldzoo.arrays.microphones import checked_positions
from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import to_vectors
from seldzoo.events.classes import canonical

# The share of a first-order pattern that is the same from all sides.
PATTERNS = {"omni": 1.0, "subcardioid": 0.7, "cardioid": 0.5, "supercardioid": 0.37}
PATTERNS |= {"hypercardioid": 0.25, "figure_8": 0.0}
Pattern = str | float


class Capsules(Array):
    """Your own directional microphones: what an array file with a `pattern` holds.

    Args:
        microphones: Positions in metres, which may coincide.
        pattern: For all, or for each: a name such as `cardioid`, or a share from 0 (a figure of
            eight) to 1 (omnidirectional).
        aim: Where each points, in degrees: an azimuth, or an azimuth and an elevation.
    """

    def __init__(
        self,
        microphones: list[list[float]],
        pattern: list[Pattern] | Pattern,
        aim: list[list[float] | float],
    ) -> None:
        self._positions, self.channels = checked_positions(microphones), len(microphones)
        if np.ptp(self._positions, axis=0).any():
            self.positions = self._positions
        patterns = pattern if isinstance(pattern, list) else [pattern]
        if len(aim) != self.channels or len(patterns) not in (1, self.channels):
            raise UserError(
                f"there are {self.channels} microphones. Give an aim for each, and one pattern "
                "for all or for each."
            )
        self.omni_shares = np.array([*map(_omni_share, patterns)]) * np.ones(self.channels)
        self.aims = np.array([*map(_aimed, aim)])

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        gains = self.omni_shares + (1 - self.omni_shares) * (vectors @ self.aims.T)
        return gains[..., None] * free_field(vectors, self._positions, frequencies_hz)


def _omni_share(pattern: Pattern) -> float:
    share = PATTERNS.get(canonical(pattern)) if isinstance(pattern, str) else pattern
    if share is None or not 0 <= share <= 1:
        raise UserError(f"there is no pattern {pattern!r}. {suggest(str(pattern), PATTERNS)}")
    return share


def _aimed(aim: list[float] | float) -> np.ndarray:
    angles = [*np.atleast_1d(aim), 0]
    if len(angles) not in (2, 3) or abs(angles[1]) > 90:
        raise UserError(f"an aim is {aim}. Give an azimuth, or [azimuth, elevation], in degrees.")
    return to_vectors(*angles[:2])


class Xy(Capsules):
    """Stereo from two cardioids at one point, 90 degrees apart, as on most hand-held recorders."""

    def __init__(self) -> None:
        super().__init__([[0, 0], [0, 0]], "cardioid", [45, -45])


class Ortf(Capsules):
    """Stereo from two cardioids that are 17 cm and 110 degrees apart."""

    def __init__(self) -> None:
        super().__init__([[0, 0.085], [0, -0.085]], "cardioid", [55, -55])


class MidSide(Capsules):
    """Mid-side before decoding: a cardioid to the front, then a figure of eight to the left."""

    def __init__(self) -> None:
        super().__init__([[0, 0], [0, 0]], ["cardioid", "figure_8"], [0, 90])
