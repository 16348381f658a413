"""How audio of any length is cut up for a model, the same in files, streams and exports."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seldzoo.inference.detections import Detections


@dataclass(frozen=True)
class Window:
    """The label frames that one pass reports, and those it hears before and after them."""

    frames: int
    before: int = 0
    after: int = 0

    @property
    def length(self) -> int:
        return self.before + self.frames + self.after

    @property
    def reported(self) -> slice:
        return slice(self.before, self.before + self.frames)

    def widened(self, frames: int) -> "Window":
        return Window(self.frames, self.before + frames, self.after + frames)

    def repeated(self, frames: int, longest: float) -> "Window":
        """For a recording of `frames` and a detector that itself cuts its input into this window.

        Both its parts are whole windows, so that cuts fall where they would in one piece.
        """
        size = max(1, int(longest // self.frames)) * self.frames
        context = -(-max(self.before, self.after) // self.frames) * self.frames
        return Window(size, context, context) if frames > size else Window(max(1, frames))

    def cut(self, stretch: np.ndarray, steps_a_frame: int) -> np.ndarray:
        """Audio or features (channel, step, ...) as a view (window, channel, step, ...)."""
        size, hop = self.length * steps_a_frame, self.frames * steps_a_frame
        windows = np.lib.stride_tricks.sliding_window_view(stretch, size, 1, writeable=True)
        return np.moveaxis(windows[:, ::hop], (1, -1), (0, 2))


def audible(detections: Detections, audio: Any) -> Detections:
    """Nothing is detected in frames of digital silence, which no training set teaches.

    Args:
        audio: Of the detections' frames (batch, channel, sample), as an array or a tensor.
    """
    frames = audio.reshape(*audio.shape[:2], detections.activity.shape[1], -1)
    sounds = (frames != frames[..., :1]).any(3).any(1)
    return detections._replace(activity=detections.activity * sounds[..., None, None])
