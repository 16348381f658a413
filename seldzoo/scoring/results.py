"""`Scores`: the figures of one evaluation, and their confidence intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from seldzoo.core.errors import UserError

Figures = dict[str, np.ndarray]


class Scores(dict[str, Any]):
    """Figures by metric key, as fractions, degrees and metres. NaN means undefined.

    Beside them it holds `edition`, `average`, `classes` (each class's own figures), and where
    they apply `false_alarms` (frames or blocks, by class, of those without a reference),
    `folded` (the blind spot by which directions were folded), `intervals` (by key),
    `confusion` (by matrix: its `labels` and `counts`) and
    `stages` (a second stage's own scores on the reference classes).
    """

    @classmethod
    def of(
        cls, edition: str, average: str, overall: Figures, by_class: Figures, names: Sequence[str]
    ) -> "Scores":
        classes = {
            name: {key: float(values[index]) for key, values in by_class.items()}
            for index, name in enumerate(names)
        }
        figures = {key: float(value) for key, value in overall.items()}
        return cls(edition=edition, average=average, **figures, classes=classes)

    @property
    def figures(self) -> dict[str, float]:
        return {key: value for key, value in self.items() if isinstance(value, float)}

    def flat(self, prefix: str = "") -> dict[str, float]:
        """Every figure under a key such as `f_score` or `f_score/speech_front`."""
        by_class = {
            f"{key}/{name}": value
            for name, figures in self.get("classes", {}).items()
            for key, value in figures.items()
        }
        flat = {prefix + key: value for key, value in (self.figures | by_class).items()}
        for name, stage in self.get("stages", {}).items():
            flat |= stage.flat(f"{prefix}{name}/")
        return flat


def jsonable(value: Any) -> Any:
    """`value` with None for every NaN, which JSON cannot hold."""
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def ratio(numerator: np.ndarray, denominator: np.ndarray, undefined: float = np.nan) -> np.ndarray:
    return np.where(
        denominator > 0, numerator / np.where(denominator > 0, denominator, 1), undefined
    )


def defined_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def jackknife(counts: np.ndarray, figures: Callable[[np.ndarray], Figures]) -> dict[str, list]:
    """95% intervals from leaving out each recording of `counts` (recording, ...) in turn."""
    from scipy.special import stdtrit

    files, total = len(counts), counts.sum(0)
    if files < 2:
        raise UserError("Intervals leave out one recording at a time, so they need two or more.")
    whole, intervals = figures(total), {}
    for key, partial in figures(total - counts).items():
        estimate = whole[key] - (files - 1) * (partial.mean() - whole[key])
        margin = stdtrit(files - 1, 0.975) * np.sqrt((files - 1) * partial.var())
        intervals[key] = [float(estimate - margin), float(estimate + margin)]
    return intervals
