"""The locator as the runner sees it, whether torch or ONNX Runtime computes it."""

from typing import Any, NamedTuple

import numpy as np

from seldzoo.inference.detections import Detections
from seldzoo.inference.runner import Detector, Tables
from seldzoo.inference.windows import Window
from seldzoo.task import Task

WINDOW = Window(150, 30, 10)
PAST = 40  # frames that a map can gather from


class Memory(NamedTuple):
    """What the locator's stages made of some frames. Each is (batch, frame, ...), or None."""

    levels: Any = None
    votes: Any = None
    cues: Any = None
    summaries: Any = None
    sums: Any = None


# For how many frames a stream keeps each. Votes are only ever summed, so they fade instead.
KEPT_FRAMES = Memory(levels=100, votes=60, cues=4, summaries=20, sums=PAST)


def unnamed(task: Task) -> Task:
    """The task with one class."""
    if len(task.classes) == 1:
        return task
    return task.replace(classes=["sound"], localize="continuous", other=None)


class Locating(Detector):
    """A subclass defines `key`, `tables`, `extract` and `locate`.

    Attributes:
        windows_at_once: On a CPU, the maps of one window are all that its cache holds.
    """

    hops, keeps_state, step_share, windows_at_once = 1, True, 0.67, 1

    @property
    def key(self) -> str:
        """Differs whenever its weights do."""
        raise NotImplementedError

    def locate(
        self, cells: np.ndarray, reported: np.ndarray, tables: Tables, past: Memory
    ) -> tuple[Detections, Memory]:
        """Detections at the `reported` frame numbers, and the memory of all the frames."""
        raise NotImplementedError

    def window_for(self, frames: int) -> Window:
        """A short recording is not padded to the usual window, and has one of a few lengths."""
        return WINDOW if frames > WINDOW.frames else Window(max(10, frames + -frames % 10), 4, 4)

    def detect(self, windows: np.ndarray, reported: slice, tables: Tables) -> Detections:
        frames, size = np.arange(windows.shape[2])[reported], self.windows_at_once
        found = [
            self.locate(windows[first : first + size], frames, tables, Memory())[0]
            for first in range(0, len(windows), size)
        ]
        activities, directions, _ = zip(*found, strict=True)
        return Detections(np.concatenate(activities), np.concatenate(directions))

    def step(
        self, cells: np.ndarray, reported: slice, tables: Tables, state: Memory | None
    ) -> tuple[Detections, Memory]:
        past, frames = state or Memory(), reported.stop
        found, now = self.locate(cells, np.arange(frames), tables, past)
        kept = {}
        for name, old, new, most in zip(Memory._fields, past, now, KEPT_FRAMES, strict=True):
            if name == "votes":
                own = new[:, :frames].sum(1, keepdims=True) / cells.shape[2]
                kept[name] = own if old is None else own + old * np.float32(1 - 1 / most) ** frames
            else:
                both = new[:, :frames] if old is None else np.concatenate([old, new[:, :frames]], 1)
                kept[name] = both[:, -most:]
        return found, Memory(**kept)
