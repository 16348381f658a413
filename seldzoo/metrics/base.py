"""A metric whose state is a scorer's summed counts."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from seldzoo.batches import Targets
from seldzoo.events import Events
from seldzoo.inference import Detections
from seldzoo.scoring import Scores
from seldzoo.scoring.scorers import Scorer
from seldzoo.task import Task

Tables = Events | Sequence[Events] | Detections | Targets


class EventMetric(Metric):
    """Updated with predicted and reference `Events`, one table for each recording.

    A batch's dense `Detections` and `Targets` will do too, if it or its scorer has a `task`.

    The result does not depend on how recordings are batched, or shared among processes.
    """

    full_state_update = False
    is_differentiable = False
    counts: Tensor
    by_recording: list[Tensor]

    def __init__(self, scorer: Scorer, intervals: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self.scorer, self.intervals = scorer, intervals
        shape = scorer.count([Events()], [Events()]).shape[1:]
        self.add_state("counts", torch.zeros(shape, dtype=torch.float64), "sum")
        if intervals:
            self.add_state("by_recording", [], "cat")

    def tables(self, side: Tables, threshold: float) -> Sequence[Events]:
        if not isinstance(side, Detections | Targets):
            return [side] if isinstance(side, Events) else side
        task = getattr(self, "task", None) or getattr(self.scorer, "task", None)
        task = task or Task(self.scorer.labels, None)
        if isinstance(side, Targets):
            return side.to_events(task)
        items = (slice(at, None) for at in range(len(side.activity)))
        return [side.numpy().map(itemgetter(item)).to_events(task, threshold) for item in items]

    def update(self, predicted: Tables, reference: Tables, threshold: float = 0.5) -> None:
        """`threshold` is the activity above which dense detections count."""
        sides = (self.tables(side, threshold) for side in (reference, predicted))
        counts = torch.from_numpy(self.scorer.count(*sides)).to(self.counts)
        self.counts += counts.sum(0)
        if self.intervals:
            self.by_recording.append(counts)

    def compute(self) -> dict[str, Tensor]:
        """Figures under keys such as `f_score` and `f_score/speech`; NaN where undefined."""
        figures = self._scores().flat()
        return {key: self.counts.new_tensor(value) for key, value in figures.items()}

    def scores(self) -> Scores:
        """The whole result, with its edition, confusion matrices and intervals."""
        with self.sync_context():
            return self._scores()

    def total(self) -> np.ndarray:
        """The counts of all processes, which `scorer.scores` can pool with others."""
        with self.sync_context():
            return self.counts.cpu().numpy().copy()

    def _scores(self) -> Scores:
        counts = dim_zero_cat(self.by_recording) if self.intervals else self.counts[None]
        return self.scorer.scores(counts.cpu().numpy(), self.intervals)
