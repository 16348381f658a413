"""Scoring a model on a test split, through the path that `predict` uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seldzoo.arrays.symmetry import blind_spots
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.models import Model
from seldzoo.scoring import Scores
from seldzoo.scoring.scorers import Scorer
from seldzoo.training.checks import unscored_labels
from seldzoo.training.trainer import make_trainer, plain_signals, quiet_libraries

PLACEMENT = ("accelerator", "devices", "num_nodes", "strategy", "limit_test_batches")


@dataclass
class Evaluation:
    """Counts by scorer: the model's under "", and a second stage's on the reference classes."""

    scorers: dict[str, Scorer]
    counts: dict[str, np.ndarray]
    intervals: dict[str, list[float]] | None = None
    folded: str = ""

    def __add__(self, other: "Evaluation") -> "Evaluation":
        counts = {key: value + other.counts[key] for key, value in self.counts.items()}
        return Evaluation(self.scorers, counts, None, self.folded)

    @property
    def scores(self) -> Scores:
        stages = {name: each.scores(self.counts[name][None]) for name, each in self.scorers.items()}
        scores = stages.pop("")
        scores.update({"stages": stages} if stages else {})
        scores.update({"intervals": self.intervals} if self.intervals else {})
        scores.update({"folded": self.folded} if self.folded else {})
        return scores


def evaluate(model: Model, data: Data, trainer: Mapping[str, Any] | None = None) -> Evaluation:
    data.keep_from_test(model.trained_on)
    if unknown := unscored_labels(model.task, data):
        log.info("Not scored, since the model has no such class: %s.", ", ".join(unknown))
    given = {
        name: s for name, s in model.stages().items() if s.only_active and not s.task.is_continuous
    }
    placement = {key: value for key, value in (trainer or {}).items() if key in PLACEMENT}
    result = Evaluation({}, {})
    with quiet_libraries(), plain_signals():
        for name, tested in {"": model, **given}.items():
            make_trainer(placement | {"precision": "32-true"}).test(tested, data, verbose=False)
            result.scorers[name], result.counts[name] = tested.scorer, tested.counts
    result.intervals = model.scores.get("intervals")
    if model.task.is_continuous:
        arrays = {each.array for each in data.recordings("test")}
        result.folded = blind_spots(arrays if model.fits_any_array else [model.task.array])
    return result
