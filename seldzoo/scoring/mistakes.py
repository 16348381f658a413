"""What a model takes for what, and how often it reports a sound that is not there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seldzoo.events import Events
from seldzoo.events.classes import known_class_numbers
from seldzoo.events.tracking import Tracker
from seldzoo.scoring.matching import match
from seldzoo.scoring.rows import Rows, angles_deg
from seldzoo.task import Task

NEAR_DEG, NOTHING = 20, "(nothing)"


def _frames(events: Events, task: Task, ignored: np.ndarray) -> tuple[np.ndarray, Rows]:
    """The row of each source-frame, in the order of frames, and what it holds."""
    rows, frames = events.frames(task.frame_s)
    order = np.argsort(frames, kind="stable")
    order = order[~np.isin(frames[order], ignored)]
    own, label = events[rows[order]], known_class_numbers(events.label, task.classes)[rows[order]]
    facts = (own.vectors, own.distance, own.onscreen, np.isnan(own.elevation))
    return rows[order], Rows(0 * label, frames[order], label, *facts)


@dataclass(frozen=True)
class Mistakes:
    """Counts that add up over recordings.

    Attributes:
        counts: Frames by true and predicted class, with `NOTHING` last. A further row has each
            class's false alarms, and the seconds of audio last.
    """

    classes: tuple[str, ...]
    counts: np.ndarray

    @classmethod
    def count(cls, task: Task, reference: Events, predicted: Events) -> "Mistakes":
        """Sources are paired by direction, whatever their classes.

        A false alarm is a whole sound that is never paired with one of its class. `other` may
        stand for any class.
        """
        none, reference = len(task.classes), task.conform(reference)
        predicted = task.conform(predicted[np.argsort(predicted.start, kind="stable")])
        ignored = reference.ignored_frames(task.frame_s)
        (_, true), (rows, found) = (_frames(each, task, ignored) for each in (reference, predicted))

        def apart_deg(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            return angles_deg(true, found, own, other) * ~np.isnan(found.place[other, 0])

        def cost(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            differ = true.label[own] != found.label[other]
            return np.where((apart := apart_deg(own, other)) > NEAR_DEG, 999, apart + 30 * differ)

        own, other, _ = match(true.frame, found.frame, cost)
        own, other = np.array([own, other])[:, apart_deg(own, other) <= NEAR_DEG]
        counts, truth = np.zeros((none + 2, none + 1)), np.full(len(rows), none)
        truth[other] = true.label[own]
        np.add.at(counts, (truth, found.label), 1)
        np.add.at(counts[:, none], np.delete(true.label, own), 1)
        is_other = np.array(task.classes)[found.label] == task.other
        sounds = Tracker().link(predicted)[0][rows]
        right = sounds[(truth == found.label) | (is_other & (truth < none))]
        numbers, firsts = np.unique(sounds, return_index=True)
        np.add.at(counts[-1], found.label[firsts[~np.isin(numbers, right)]], 1)
        counts[-1, -1] = reference.length_s
        return cls(task.classes, counts)

    def __add__(self, other: "Mistakes") -> "Mistakes":
        return Mistakes(self.classes, self.counts + other.counts)

    @property
    def false_alarms_per_hour(self) -> dict[str, float]:
        rates = 3600 * self.counts[-1, :-1] / max(self.counts[-1, -1], 1e-9)
        return dict(zip(self.classes, rates.tolist(), strict=True))

    @property
    def confusion(self) -> dict[str, Any]:
        """The `labels` that occur, and their `counts` by true and predicted."""
        frames, labels = self.counts[:-1].astype(int), np.array([*self.classes, NOTHING])
        occurs = frames.any(0) | frames.any(1) | (labels == NOTHING)
        return {"labels": labels[occurs].tolist(), "counts": frames[occurs][:, occurs].tolist()}
