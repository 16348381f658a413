"""What is shown of a finished run, drawn once for both `report.html` and W&B."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seldzoo.batches import Recording
from seldzoo.models.running import card_of, threshold_of
from seldzoo.reports import analysis, charts
from seldzoo.reports.page import LISTENING_RATE
from seldzoo.reports.tables import Grid, confusions, score_grids
from seldzoo.reports.timeline import plot_recording
from seldzoo.scoring import Scores

TIMELINES = 2


@dataclass
class Summary:
    """Tables, pictures by title, and the audio that belongs to some of the pictures."""

    scores: Scores
    grids: list[Grid] = field(default_factory=list)
    pictures: dict[str, Figure] = field(default_factory=dict)
    sounds: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_scores(cls, scores: Scores, of_classes: dict[str, Any] | None = None) -> "Summary":
        """`of_classes` is the confusion matrix of a model whose scores have none."""
        summary = cls(scores, score_grids(scores)[::-1])
        if matrices := confusions(scores) or (of_classes and {"Classes, in frames": of_classes}):
            summary.pictures["Confusion"] = charts.confusion_matrices(matrices)
        return summary

    @classmethod
    def of_run(
        cls,
        model: Any,
        scores: Scores,
        history: Sequence[Mapping[str, Any]],
        test: Sequence[Recording],
        validation: Sequence[Recording],
        of_classes: dict[str, Any] | None = None,
    ) -> "Summary":
        summary, cases = cls.of_scores(scores, of_classes), analysis.examples(model, test)
        pictures, gate = summary.pictures, analysis.gate_of(model)
        if history:
            pictures["Learning curves"] = charts.learning_curves(history)
        if validation:
            what = "threshold" if gate is model else "gate threshold"
            curves = analysis.threshold_curves(model, validation)
            pictures["Precision and recall"] = charts.threshold_chart(
                curves, threshold_of(gate), what
            )
        if errors := analysis.errors_by_azimuth(card_of(model).task, cases):
            pictures["Error by direction"] = charts.azimuth_chart(errors)
        for number, case in enumerate(cases[:TIMELINES], 1):
            reference, name = card_of(model).task.conform(case.reference), PurePath(case.name).name
            pictures[f"Example {number}"] = plot_recording(
                case.audio, case.predicted, reference, name
            )
            mono = (
                case.audio.mixed(np.eye(1, case.audio.channels)).at_rate(LISTENING_RATE).read()[0]
            )
            summary.sounds[f"Example {number}"] = 0.9 * mono / (np.abs(mono).max(initial=0) + 1e-9)
        return summary
