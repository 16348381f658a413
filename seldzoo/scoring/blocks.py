"""Scores for labels that say only whether something sounded in a block, and in which sector."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.events import Events, count_frames
from seldzoo.scoring.results import Figures, Scores, defined_mean, ratio
from seldzoo.scoring.scorers import Scorer

if TYPE_CHECKING:
    from seldzoo.task import Task

OUTCOMES = 4  # neither, false alarm, miss, hit


class BlockScorer(Scorer):
    """Accuracy, precision, recall and F1 of each label, and confusion matrices.

    A count vector holds each label's four outcomes, then the matrices: `detection` over the
    classes, and one over the sectors of each class in the blocks where it really sounds.

    Args:
        task: Gives the labels and the block length.
        average: `macro` or `micro`.
        given_class: Score a label only in blocks whose reference has its class.
    """

    def __init__(self, task: "Task", average: str | None = None, given_class: bool = False) -> None:
        super().__init__("blocks", task.labels, average or "macro")
        self.task, self.given_class = task, given_class
        owners = np.array([name for name, _ in task.outputs])
        self.membership = owners[:, None] == np.array(task.classes)  # (label, class)
        groups = {"detection": task.classes} | {n: s.names for n, s in task.sectors.items()}
        self.states = {
            title: ["nothing", *names, "both" if len(names) == 2 else "several"]
            for title, names in groups.items()
        }

    def _presence(self, events: Events, blocks: int) -> np.ndarray:
        rows, block = events.frames(self.task.frame_s)
        present = np.zeros((blocks, len(self.labels)), bool)
        present[block[block < blocks], self.task.output_of(events)[rows[block < blocks]]] = True
        return present

    def count(self, references: Sequence[Events], predictions: Sequence[Events]) -> np.ndarray:
        return np.array([self._count(*pair) for pair in zip(references, predictions, strict=True)])

    def _count(self, reference: Events, predicted: Events) -> np.ndarray:
        length_s = reference.duration_s or max(reference.length_s, predicted.length_s)
        reference, predicted = self.task.conform(reference), self.task.conform(predicted)
        blocks = count_frames(length_s, self.task.frame_s)
        if blocks * len(self.labels) > limits.LABEL_FRAMES:
            raise UserError(
                f"{blocks:,} blocks of {len(self.labels)} labels are over the limit of "
                f"{limits.LABEL_FRAMES:,}. Check that times are in seconds."
            )
        kept = ~np.isin(np.arange(blocks), reference.ignored_frames(self.task.frame_s))
        truth, guess = (self._presence(side, blocks)[kept] for side in (reference, predicted))
        true_class = truth @ self.membership
        scored = true_class @ self.membership.T | (not self.given_class)
        outcomes = ((2 * truth + guess)[..., None] == np.arange(OUTCOMES)) & scored[..., None]
        matrices = [_confusion(true_class, guess @ self.membership)]
        for name in self.task.sectors:
            index = self.task.classes.index(name)
            cells = np.ix_(true_class[:, index], self.membership[:, index])
            matrices.append(_confusion(truth[cells], guess[cells]))
        return np.concatenate([outcomes.sum(0).ravel(), *matrices]).astype(float)

    def _outcomes(self, counts: np.ndarray) -> np.ndarray:
        return counts[..., : OUTCOMES * len(self.labels)].reshape(*counts.shape[:-1], -1, OUTCOMES)

    def by_class(self, counts: np.ndarray) -> Figures:
        return _figures(self._outcomes(counts))

    def overall(self, counts: np.ndarray) -> Figures:
        outcomes = self._outcomes(counts)
        pooled = outcomes.sum(-2, keepdims=True) if self.average == "micro" else outcomes
        counted = pooled[..., 2:].any(-1)
        figures = {
            key: defined_mean(np.where(counted, values, np.nan))
            for key, values in _figures(pooled).items()
        }
        support = outcomes[..., 2:].sum(-1)
        weighted = np.nansum(_figures(outcomes)["f_score"] * support, -1)
        return figures | {"weighted_f_score": ratio(weighted, support.sum(-1))}

    def false_alarms(self, counts: np.ndarray) -> np.ndarray:
        outcomes = self._outcomes(counts)
        return outcomes[:, 1] * ~outcomes[:, 2:].any(1)

    def scores(self, counts: np.ndarray, intervals: bool = False) -> Scores:
        scores = super().scores(counts, intervals)
        cells = counts.sum(0)[OUTCOMES * len(self.labels) :].round().astype(int)
        scores["confusion"] = {}
        for title, states in self.states.items():
            matrix, cells = np.split(cells, [len(states) ** 2])
            if title != "detection" or not self.given_class:
                rows = matrix.reshape(len(states), -1).tolist()
                scores["confusion"][title] = {"labels": states, "counts": rows}
        return scores


def _confusion(truth: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The flat matrix over: none of the labels (block, label), each alone, and several."""
    size = truth.shape[1] + 2
    true, guessed = (
        np.where(side.sum(1) > 1, size - 1, side @ np.arange(1, size - 1))
        for side in (truth, guess)
    )
    return np.bincount(true * size + guessed, minlength=size**2)


def _figures(outcomes: np.ndarray) -> Figures:
    neither, false_alarms, misses, hits = np.moveaxis(outcomes, -1, 0)
    wrong = false_alarms + misses
    return {
        "accuracy": ratio(hits + neither, hits + neither + wrong),
        "precision": np.where(hits + wrong > 0, ratio(hits, hits + false_alarms, 0), np.nan),
        "recall": ratio(hits, hits + misses),
        "f_score": ratio(2 * hits, 2 * hits + wrong),
    }
