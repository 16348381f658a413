"""How audio of any length is cut up for a model, the same in files, streams and exports."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.audio import Audio
from seldzoo.heads import Detections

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


def whole_frames(audio: Tensor, frame_samples: int) -> tuple[Tensor, int]:
    """Audio (batch, channel, sample) padded with silence to whole frames, and how many it has."""
    frames, lacking = -(-int(audio.shape[2]) // frame_samples), -int(audio.shape[2]) % frame_samples
    return functional.pad(audio, (0, lacking)) if lacking else audio, frames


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


def read_batch(audio: Audio, window: Window, frame_samples: int, frames: range) -> Tensor:
    """The windows (window, channel, sample) that report on these frames."""
    stop = frames.stop + -len(frames) % window.frames + window.after
    piece = audio.read((frames.start - window.before) * frame_samples, stop * frame_samples)
    size, step = window.length * frame_samples, window.frames * frame_samples
    return torch.from_numpy(piece).unfold(1, size, step).transpose(0, 1)
