"""The labels that a picture of a prediction is compared with."""

from pathlib import Path

import numpy as np

from seldzoo.arrays.symmetry import folded
from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.events import Events, read_events
from seldzoo.events.classes import OTHER
from seldzoo.io.splits import listed_classes
from seldzoo.task import Task


def reference_beside(audio: Path, task: Task) -> Events | None:
    """The labels beside the audio, unless that file is a prediction or something else."""
    if not (labels := audio.with_suffix(".csv")).is_file():
        return None
    try:
        events = read_events(labels, classes=listed_classes(labels))
        if (events.confidence < 1).any():
            return None
        # Labels that the model has no class for are drawn under their own names.
        task = task.replace(other=None) if task.other == OTHER else task
        unknown = events[np.array([not task.has_class_for(each) for each in events.label], bool)]
        return Events.concatenate([task.conform(events), folded(unknown, task.array)])
    except UserError as error:
        log.warning("No reference is drawn. %s", error)
        return None
