"""What every model's `forward` returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core.geometry import to_angles
from seldzoo.events import Events
from seldzoo.task import Task

SAME_PLACE = 0.94  # the cosine of 20 degrees


class Detections(NamedTuple):
    """Dense outputs, with a label for each of `task.labels` and a track for each source of it.

    The fields are torch tensors or NumPy arrays.

    Attributes:
        activity: From 0 to 1 (batch, frame, label, track).
        direction: Unit vectors (batch, frame, label, track, xyz), if the model gives any.
        distance: Metres (batch, frame, label, track), if the model gives any.
    """

    activity: Any
    direction: Any = None
    distance: Any = None

    def map(self, change: Callable[[Any], Any]) -> "Detections":
        return Detections(*(None if each is None else change(each) for each in self))

    def joined(self, batch: int) -> "Detections":
        """Consecutive items as the consecutive frames of `batch` items."""
        return self.map(lambda each: each.reshape(batch, -1, *each.shape[2:]))

    def numpy(self) -> "Detections":
        def convert(each: Any) -> np.ndarray:
            return each if isinstance(each, np.ndarray) else each.float().numpy(force=True)

        return self.map(convert)

    def to_events(self, task: Task, threshold: float | np.ndarray, first_frame: int = 0) -> Events:
        """A row for each active track in each frame of the first item."""
        first = self.map(lambda each: each[0]).numpy()
        thresholds = np.reshape(threshold, (-1, 1))[: first.activity.shape[1]]
        cells = np.nonzero(first.activity > thresholds.astype(first.activity.dtype))
        activity, direction, distance = first.map(lambda each: each[cells].astype(float))
        frame, output = first_frame + cells[0], cells[1]
        label, sector = np.array(task.outputs)[output].T
        precise = task.continuous_outputs[output]
        known = {"sector": sector, "confidence": activity}
        if direction is not None:
            angles = to_angles(ambiguity(task.array).fold(direction) if task.array else direction)
            known["azimuth"], known["elevation"] = np.where(precise, angles.T, np.nan)
        if distance is not None:
            known["distance"] = np.where(precise, distance, np.nan)
        return Events(frame * task.frame_s, (frame + 1) * task.frame_s, label, **known)  # type: ignore[arg-type]
