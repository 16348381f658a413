"""Named ranges of azimuth, for classes that are localized coarsely."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import wrap

COMPASS = {"front": 0.0, "left": 90.0, "back": 180.0, "right": 270.0}


@dataclass(frozen=True)
class Sectors:
    """Equal sectors. Azimuths more than `half_width_deg` from every centre belong to none."""

    names: tuple[str, ...]
    centres_deg: tuple[float, ...]
    half_width_deg: float

    @staticmethod
    @cache
    def named(scheme: str) -> "Sectors":
        """`front-back`, `left-right`, or a number of sectors of which the first is in front."""
        if scheme in ("front-back", "left-right"):
            names = tuple(scheme.split("-"))
            return Sectors(names, tuple(COMPASS[name] for name in names), 60.0)
        if not scheme.isdecimal() or not 2 <= int(scheme) <= limits.SECTORS:
            raise UserError(
                f"{scheme!r} is no way to localize a class. Use none, continuous, front-back, "
                f"left-right, or a number of sectors from 2 to {limits.SECTORS}."
            )
        count = int(scheme)
        centres = tuple(360 * index / count for index in range(count))
        names = tuple(f"az{centre:03.0f}" for centre in centres)
        if count in (2, 4):
            names = tuple(COMPASS)[:: 4 // count]
        return Sectors(names, centres, 180 / count)

    @staticmethod
    def scheme_with(names: Collection[str]) -> str | None:
        """The coarsest scheme that has all these sector names."""
        schemes = ("front-back", "left-right", *map(str, range(3, limits.SECTORS + 1)))
        return next((each for each in schemes if set(names) <= {*Sectors.named(each).names}), None)

    def of(self, azimuth_deg: np.ndarray) -> np.ndarray:
        """The sector name for each azimuth, or "" where there is none."""
        offsets = np.abs(wrap(azimuth_deg[:, None] - np.array(self.centres_deg)))
        inside = offsets.min(1) <= self.half_width_deg + 1e-6
        return np.where(inside, np.array(self.names)[np.nan_to_num(offsets).argmin(1)], "")
