"""How audio of any length is cut up for a model, the same in files, streams and exports."""

from dataclasses import dataclass

import torch
from torch import Tensor

from seldzoo.heads import Detections
from seldzoo.io.audio import Audio

SECONDS_AT_ONCE = {"cpu": 60, "cuda": 600}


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


def audible(detections: Detections, windows: Tensor, window: Window) -> Detections:
    """The detections, with nothing in frames of digital silence, which no training set teaches."""
    frames = windows.unflatten(2, (window.length, -1))[:, :, window.reported]
    sounds = (frames.amax(3) > frames.amin(3)).any(1)
    return detections._replace(activity=detections.activity * sounds[..., None, None])


def as_blocks(audio: Tensor, block_samples: int) -> Tensor:
    """Audio (batch, channel, sample) as (batch * block, channel, block_samples)."""
    return audio.unflatten(2, (-1, block_samples)).transpose(1, 2).flatten(0, 1)


def windows_at_once(window_s: float, device: torch.device) -> int:
    return max(1, int(SECONDS_AT_ONCE.get(device.type, 60) / window_s))


def plan_batches(
    audio: Audio, window: Window, frame_samples: int, device: torch.device
) -> list[range]:
    """The frames that each batch of windows reports on."""
    at_once = windows_at_once(window.frames * frame_samples / audio.sample_rate, device)
    frames, step = range(-(-audio.length // frame_samples)), at_once * window.frames
    return [frames[first : first + step] for first in frames[::step]]


def read_stretch(audio: Audio, window: Window, frame_samples: int, frames: range) -> Tensor:
    """All the audio (channel, sample) of the windows that report on these frames."""
    stop = frames.stop + -len(frames) % window.frames + window.after
    return torch.from_numpy(
        audio.read((frames.start - window.before) * frame_samples, stop * frame_samples)
    )


def as_windows(stretch: Tensor, window: Window, steps_a_frame: int) -> Tensor:
    """Audio or features (channel, step, ...) as a view (window, channel, step, ...)."""
    windows = stretch.unfold(1, window.length * steps_a_frame, window.frames * steps_a_frame)
    return windows.transpose(0, 1).movedim(-1, 2)
