"""Joint detection and localization, by our default rules or a challenge's."""

from collections.abc import Sequence
from typing import Literal

from seldzoo.events import Events
from seldzoo.metrics.base import EventMetric, Tables
from seldzoo.scoring import EDITIONS
from seldzoo.scoring.implied import class_names
from seldzoo.scoring.scorers import EditionScorer
from seldzoo.task import Task


class SeldMetrics(EventMetric):
    """The default: every 100 ms frame counts, and a hit is the right class within 20 degrees.

    Args:
        task: If given, events are conformed to it and its labels are the classes.
        classes: Otherwise their number or their names; by default the edition's.
        average: Over classes; by default the edition's own.
        threshold: The largest angle in degrees that still makes a hit.
        intervals: Keep each recording's counts, for jackknife intervals.
    """

    edition = "frames"

    def __init__(
        self,
        task: Task | None = None,
        classes: int | Sequence[str] | None = None,
        average: Literal["macro", "micro"] | None = None,
        threshold: float = 20.0,
        intervals: bool = False,
    ) -> None:
        rules = EDITIONS[self.edition]
        if not (task or classes or rules.classes):
            raise TypeError("Give the classes or the task.")
        labels = task.labels if task else class_names(set(), set(), classes, rules)
        super().__init__(EditionScorer(rules, labels, average, threshold), intervals)
        self.task = task

    def tables(self, side: Tables, threshold: float) -> Sequence[Events]:
        tables = super().tables(side, threshold)
        return [*map(self.task.conform, tables)] if self.task else tables


class Tut2018(SeldMetrics):
    """The SELD-TCN paper's F1, error rate, frame recall and DOA error."""

    edition = "2018"


class Dcase2019(SeldMetrics):
    """DCASE 2019: detection in one-second segments, and separate figures for direction."""

    edition = "2019"


class Dcase2020(SeldMetrics):
    """DCASE 2020: one decision for each class in each one-second segment."""

    edition = "2020"


class Dcase2021(SeldMetrics):
    """DCASE 2021: one-second segments, in which sources of one class count separately."""

    edition = "2021"


class Dcase2022(SeldMetrics):
    """DCASE 2022: each source in one-second segments, averaged over classes."""

    edition = "2022"


class Dcase2023(SeldMetrics):
    """DCASE 2023: each source in one-second segments, averaged over classes, as in 2022."""

    edition = "2023"


class Dcase2024(SeldMetrics):
    """DCASE 2024: frame by frame, and a hit needs about the right distance."""

    edition = "2024"


class Dcase2025(SeldMetrics):
    """DCASE 2025: frame by frame, with distance, and the azimuth folded to the front."""

    edition = "2025"
