"""Scoring a model on a test split, through the path that `predict` uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from lightning import LightningModule

from seldzoo.arrays.symmetry import blind_spots
from seldzoo.batches import DataSpec
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.io.files import digest
from seldzoo.models.base import stages
from seldzoo.models.running import card_of, runner_of
from seldzoo.models.scoring import Scoring
from seldzoo.scoring import Scores
from seldzoo.scoring.mistakes import Mistakes
from seldzoo.scoring.scorers import Scorer
from seldzoo.training.checks import unscored_labels
from seldzoo.training.trainer import make_trainer, plain_signals

PLACEMENT = ("accelerator", "devices", "num_nodes", "strategy", "limit_test_batches")


@dataclass
class Evaluation:
    """Counts by scorer: the model's under "", and a second stage's on the reference classes."""

    scorers: dict[str, Scorer]
    counts: dict[str, np.ndarray]
    intervals: dict[str, list[float]] | None = None
    folded: str = ""
    mistakes: Mistakes | None = None
    by_recording: dict[str, np.ndarray] = field(default_factory=dict)  # the model's counts

    def __add__(self, other: "Evaluation") -> "Evaluation":
        counts = {key: value + other.counts[key] for key, value in self.counts.items()}
        mistakes = self.mistakes and other.mistakes and self.mistakes + other.mistakes
        return Evaluation(
            self.scorers,
            counts,
            None,
            self.folded,
            mistakes,
            self.by_recording | other.by_recording,
        )

    def summary(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        scores = self.scores
        folded = {"folded": self.folded} if self.folded else {}
        return {"edition": scores["edition"], **folded, **scores.flat("test/")}

    def left_out(self) -> dict[str, Any]:
        """Each figure without each recording in turn, from which `compare` gets its intervals."""
        names = sorted(self.by_recording)
        counts = np.array([self.by_recording[name] for name in names] or [self.counts[""]])
        figures = self.scorers[""].overall(counts.sum(0) - counts)
        return {
            "recordings": digest(names),
            **{key: each.tolist() for key, each in figures.items()},
        }

    @property
    def confusion(self) -> dict[str, Any] | None:
        return self.mistakes.confusion if self.mistakes else None

    @property
    def scores(self) -> Scores:
        stages = {name: each.scores(self.counts[name][None]) for name, each in self.scorers.items()}
        scores = stages.pop("")
        scores.update({"stages": stages} if stages else {})
        scores.update({"intervals": self.intervals} if self.intervals else {})
        scores.update({"folded": self.folded} if self.folded else {})
        if self.mistakes:
            rates = self.mistakes.false_alarms_per_hour
            scores["false_alarms_per_hour"] = sum(rates.values())
            for name in rates.keys() & scores["classes"].keys():
                scores["classes"][name]["false_alarms_per_hour"] = rates[name]
        return scores


class _Tested(LightningModule):
    """Takes any module through `Trainer.test`, which places it and shares out the recordings."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def data_spec(self) -> DataSpec:
        return DataSpec(card_of(self.module).task, validates=False)

    def test_step(self, *_: Any) -> None:
        pass


def evaluate(model: Any, data: Data, trainer: Mapping[str, Any] | None = None) -> Evaluation:
    card = card_of(model)
    data.keep_from_test(card.trained_on)
    if unknown := unscored_labels(card.task, data):
        log.info("Not scored, since the model has no such class: %s.", ", ".join(unknown))
    given = {n: s for n, s in stages(model).items() if s.only_active and not s.task.is_continuous}
    placement = {key: value for key, value in (trainer or {}).items() if key in PLACEMENT}
    result = Evaluation({}, {})
    for name, tested in {**given, "": model}.items():
        scoring = Scoring(tested)
        with plain_signals():
            tester = make_trainer(placement | {"precision": "32-true"}, [scoring])
            tester.test(_Tested(tested), data, verbose=False)
        result.scorers[name], result.counts[name] = scoring.scorer, scoring.counts
        result.mistakes = scoring.mistakes
        result.intervals = scoring.scores.get("intervals") if scoring.scores else None
    counted = zip(
        data.recordings("test"),
        () if scoring.by_recording is None else scoring.by_recording,
        strict=False,
    )
    result.by_recording = {
        f"{each.audio.fingerprint} {Path(each.name).name}": own for each, own in counted
    }
    if card.task.is_continuous:
        arrays = {each.array for each in data.recordings("test")}
        result.folded = blind_spots(runner_of(model).task_on(each).array for each in arrays)
    return result
