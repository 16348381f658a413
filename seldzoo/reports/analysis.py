"""A closer look at a trained model, on the first minutes of the test split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import folded
from seldzoo.audio import Audio, Fitted
from seldzoo.batches import Recording
from seldzoo.events import Events
from seldzoo.geometry import wrap
from seldzoo.models import Model
from seldzoo.scoring import EDITIONS
from seldzoo.scoring.blocks import BlockScorer
from seldzoo.scoring.scorers import EditionScorer, Scorer
from seldzoo.task import NONE

ANALYSED_S, LONGEST_S = 300, 60
THRESHOLDS = np.arange(1, 10) / 10
AZIMUTHS_DEG = np.arange(-150, 181, 30)


@dataclass
class Example:
    name: str
    array: Array
    audio: Audio
    reference: Events
    predicted: Events


def examples(model: Model, recordings: Sequence[Recording]) -> list[Example]:
    found, total_s = [], 0.0
    for recording in recordings:
        listener, audio = model.listen(recording.audio, array=recording.array)
        audio = Fitted(audio, audio.channels, min(audio.duration_s, LONGEST_S))
        reference = folded(recording.events, listener.task.array).crop(0, audio.duration_s)
        found.append(
            Example(
                recording.name,
                listener.task.array,
                audio,
                reference,
                Events.concatenate([*listener.scan(audio)]),
            )
        )
        if (total_s := total_s + audio.duration_s) >= ANALYSED_S:
            break
    return found


def _figures(
    scorer: Scorer, references: list[Events], predictions: list[Events]
) -> dict[str, float]:
    return scorer.scores(scorer.count(references, predictions)).figures


def gate_of(model: Model) -> Model:
    """What decides whether anything sounds: a first stage, or the model itself."""
    return model.stages().get("detector", model)


def threshold_curves(model: Model, cases: list[Example]) -> dict[str, list[float]]:
    """Precision and recall of detection at each of `THRESHOLDS`: the gate's, if there is one."""
    gate = gate_of(model)
    classes = model.task.localized if gate is not model else model.task.classes
    other = model.task.other if model.task.other in classes else None
    scorer = BlockScorer(gate.task.replace(classes=classes, localize=NONE, other=other), "micro")
    faint = [
        Events.concatenate([*gate.for_array(case.array).scan(case.audio, THRESHOLDS[0])])
        for case in cases
    ]
    references = [case.reference for case in cases]
    points = [
        _figures(scorer, references, [events[events.confidence > threshold] for events in faint])
        for threshold in THRESHOLDS
    ]
    return {key: [point[key] for point in points] for key in ("precision", "recall", "f_score")}


def errors_by_azimuth(model: Model, cases: list[Example]) -> dict[str, list[float]]:
    """How the localized sounds near each of `AZIMUTHS_DEG` fare; empty without azimuths."""
    if not model.task.localized or not any(case.reference.has("azimuth") for case in cases):
        return {}
    task = model.task.replace(classes=model.task.localized, other=None)
    scorer: Scorer = BlockScorer(task, "micro")
    if task.is_continuous:
        scorer = EditionScorer(EDITIONS["frames"], task.labels, "micro")
    predictions, points = [task.conform(case.predicted) for case in cases], []
    for azimuth in AZIMUTHS_DEG:
        near = [
            case.reference[np.abs(wrap(case.reference.azimuth - azimuth)) <= 15] for case in cases
        ]
        points.append(_figures(scorer, [*map(task.conform, near)], predictions))
    recall = "localization_recall" if task.is_continuous else "recall"
    curves = {"share missed": [1 - point[recall] for point in points]}
    return curves | (
        {"DOA error °": [p["doa_error"] for p in points]} if task.is_continuous else {}
    )
