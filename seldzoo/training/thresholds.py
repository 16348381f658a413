"""A threshold for each label, chosen on the validation split."""

from typing import Any

import numpy as np

from seldzoo.arrays.symmetry import folded
from seldzoo.batches.recipe import recipe_of
from seldzoo.core import config
from seldzoo.data import Data
from seldzoo.inference import Runner
from seldzoo.models.base import phases, stages
from seldzoo.models.running import card_of, runner_of, threshold_of
from seldzoo.models.scoring import metric_for

CANDIDATES = np.arange(2, 17) / 20
# On less evidence than this, the model's own threshold is the safer guess.
FEWEST_RECORDINGS, LEAST_GAIN, LONGEST_S = 5, 0.01, 1200


def wants_tuning(model: Any) -> bool:
    """Not if its threshold was set by hand, nor if that decides on a gate or on unnamed sources."""
    kind: Any = type(model)
    usual = config.options(kind).get("threshold")
    is_set = usual is not None and threshold_of(model) != usual.default
    is_plain = not stages(model) and type(runner_of(model)) is Runner
    return recipe_of(model).tune_thresholds and bool(phases(model)) and is_plain and not is_set


def tuned_thresholds(model: Any, data: Data) -> dict[str, float]:
    """Those of the labels whose F on the validation split clearly gains by another."""
    task, own, runner = card_of(model).task, threshold_of(model), runner_of(model)
    scorer, recordings = metric_for(model, data).scorer, data.recordings("val")
    total_s = sum(each.audio.duration_s for each in recordings)
    recordings = recordings[:: int(np.ceil(total_s / LONGEST_S)) or 1]
    references = [
        task.conform(folded(each.events, runner.task_on(each.array).array)) for each in recordings
    ]
    heard = sum(np.isin(task.labels, each.names).astype(int) for each in references)
    if np.max(heard) < FEWEST_RECORDINGS or tuple(scorer.labels) != task.labels:
        return {}
    faint = [
        runner.rows(*runner.prepare(each.audio, None, each.array, True), CANDIDATES[0])
        for each in recordings
    ]

    def f_scores(threshold: float) -> np.ndarray:
        counts = scorer.count(references, [each[each.confidence > threshold] for each in faint])
        return np.nan_to_num(scorer.by_class(counts.sum(0)).get("f_score", np.zeros_like(heard)))

    table = np.array([*map(f_scores, CANDIDATES)])
    # Neighbours count too, so that a lucky spike does not win.
    padded = np.pad(table, ((1, 1), (0, 0)), "edge")
    best = (padded[:-2] + table + padded[2:]).argmax(0)
    gains = table[best, range(len(best))] - f_scores(own)
    is_clear = (gains > LEAST_GAIN) & (heard >= FEWEST_RECORDINGS)
    return {task.labels[at]: float(CANDIDATES[best[at]]) for at in np.flatnonzero(is_clear)}
