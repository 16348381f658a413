"""How audio of any length is cut up for a model, the same in files, streams and exports."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.audio import Audio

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


def whole_frames(audio: Tensor, frame_samples: int) -> tuple[Tensor, int]:
    """Audio (batch, channel, sample) padded with silence to whole frames, and how many it has."""
    frames, lacking = -(-int(audio.shape[2]) // frame_samples), -int(audio.shape[2]) % frame_samples
    return functional.pad(audio, (0, lacking)) if lacking else audio, frames


def as_blocks(audio: Tensor, block_samples: int) -> Tensor:
    """Audio (batch, channel, sample) as (batch * block, channel, block_samples)."""
    return audio.unflatten(2, (-1, block_samples)).transpose(1, 2).flatten(0, 1)


def windows_at_once(window_s: float, device: torch.device) -> int:
    return max(1, int(SECONDS_AT_ONCE.get(device.type, 60) / window_s))


def cut(
    audio: Audio, window: Window, frame_samples: int, device: torch.device
) -> Iterator[tuple[int, Tensor]]:
    """Batches (window, channel, sample) of a recording, each with its first reported frame."""
    step = window.frames * frame_samples
    total = -(-audio.length // step)
    at_once = windows_at_once(step / audio.sample_rate, device)
    for first in range(0, total, at_once):
        start = first * step - window.before * frame_samples
        stop = min(first + at_once, total) * step + window.after * frame_samples
        piece = torch.from_numpy(audio.read(start, stop)).to(device)
        yield (
            first * window.frames,
            piece.unfold(1, window.length * frame_samples, step).transpose(0, 1),
        )
