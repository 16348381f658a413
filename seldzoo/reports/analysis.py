"""A closer look at a trained model, on the first minutes of a split."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from seldzoo.arrays.symmetry import folded
from seldzoo.batches import Recording
from seldzoo.core.geometry import to_angles
from seldzoo.events import Events
from seldzoo.io.audio import Audio, Fitted
from seldzoo.models.base import stages
from seldzoo.models.running import card_of, runner_of
from seldzoo.scoring import EDITIONS
from seldzoo.scoring.blocks import BlockScorer
from seldzoo.scoring.matching import match
from seldzoo.scoring.rows import angles_deg, to_rows
from seldzoo.scoring.scorers import Scorer
from seldzoo.task import NONE, Task

ANALYSED_S, LONGEST_S = 300, 60
THRESHOLDS = np.arange(1, 10) / 10
AZIMUTHS_DEG = np.arange(-150, 181, 30)


@dataclass
class Example:
    name: str
    audio: Audio  # as the model takes it
    reference: Events
    predicted: Events


def _openings(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, Audio]]:
    total_s = 0.0
    for each in recordings:
        opening = Fitted(each.audio, each.audio.channels, min(each.audio.duration_s, LONGEST_S))
        yield each, opening
        if (total_s := total_s + opening.duration_s) >= ANALYSED_S:
            break


def examples(model: Any, recordings: Sequence[Recording]) -> list[Example]:
    found, runner = [], runner_of(model)
    for each, recorded in _openings(recordings):
        task, audio = runner.prepare(recorded, None, each.array, trust_array=True)
        reference = folded(each.events, task.array).crop(0, audio.duration_s)
        predicted = runner.predict(recorded, None, each.array, trust_array=True)
        found.append(Example(each.name, audio, reference, predicted))
    return found


def _figures(
    scorer: Scorer, references: list[Events], predictions: list[Events]
) -> dict[str, float]:
    return scorer.scores(scorer.count(references, predictions)).figures


def gate_of(model: Any) -> Any:
    """What decides whether anything sounds: a first stage, or the model itself."""
    return stages(model).get("detector", model)


def threshold_curves(model: Any, recordings: Sequence[Recording]) -> dict[str, list[float]]:
    """Precision and recall of detection at each of `THRESHOLDS`: the gate's, if there is one."""
    gate = gate_of(model)
    task, runner = card_of(model).task, runner_of(gate)
    classes = task.localized if gate is not model else task.classes
    other = task.other if task.other in classes else None
    scorer = BlockScorer(
        runner.detector.task.replace(classes=classes, localize=NONE, other=other), "micro"
    )
    runner.set_threshold(THRESHOLDS[0])
    cases = [*_openings(recordings)]
    faint = [runner.predict(audio, None, each.array, trust_array=True) for each, audio in cases]
    references = [each.events.crop(0, audio.duration_s) for each, audio in cases]
    points = [
        _figures(scorer, references, [events[events.confidence > threshold] for events in faint])
        for threshold in THRESHOLDS
    ]
    return {key: [point[key] for point in points] for key in ("precision", "recall", "f_score")}


def _bins(azimuths_deg: np.ndarray) -> np.ndarray:
    """Which of `AZIMUTHS_DEG` each azimuth is nearest to."""
    return ((azimuths_deg - AZIMUTHS_DEG[0]) / 30 + 0.5) // 1 % len(AZIMUTHS_DEG)


def _matched(
    references: list[Events], predictions: list[Events], labels: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth of each source in each frame, and the error of its match or else NaN."""
    sides = []
    for tables in (references, predictions):
        placed = [events[~np.isnan(events.azimuth)] for events in tables]
        rows = to_rows(placed, labels, EDITIONS["frames"], tables is references)
        cells = (rows.frame * len(tables) + rows.file) * len(labels) + rows.label
        sides.append((np.sort(cells), rows[np.argsort(cells)]))
    (true_cells, true), (found_cells, found) = sides
    error_deg = partial(angles_deg, true, found)
    own, other, _ = match(true_cells, found_cells, error_deg)
    errors = np.full(len(true_cells), np.nan)
    errors[own] = error_deg(own, other)
    return to_angles(true.place)[:, 0], errors


def errors_by_azimuth(task: Task, cases: list[Example]) -> dict[str, list[float]]:
    """How the localized sounds near each of `AZIMUTHS_DEG` fare; empty without azimuths."""
    if not task.localized or not any(case.reference.has("azimuth") for case in cases):
        return {}
    task, bins = task.replace(classes=task.localized, other=None), range(len(AZIMUTHS_DEG))
    references = [case.reference for case in cases]
    predictions = [task.conform(case.predicted) for case in cases]
    if not task.is_continuous:
        scorer = BlockScorer(task, "micro")
        near = ([task.conform(e[_bins(e.azimuth) == at]) for e in references] for at in bins)
        return {"share missed": [1 - _figures(scorer, n, predictions)["recall"] for n in near]}
    # Matched as a whole, or a source would be paired with the prediction for another.
    azimuths, errors = _matched([*map(task.conform, references)], predictions, task.labels)
    by_bin = [errors[_bins(azimuths) == at] for at in bins]
    with warnings.catch_warnings(action="ignore"):  # an empty bin rightly gives NaN
        return {
            "share missed": [float(np.isnan(each).mean()) for each in by_bin],
            "DOA error °": [float(np.nanmean(each)) for each in by_bin],
        }
