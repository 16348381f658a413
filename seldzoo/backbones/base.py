"""What all backbones have, and the adapter from their frames to label frames."""

from functools import lru_cache
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from seldzoo.batches.recipe import evaluating
from seldzoo.core.errors import UserError
from seldzoo.features import FeatureShape

PROBED_FRAMES = 400
Width = Annotated[int, Field(ge=1, le=4096)]
Depth = Annotated[int, Field(ge=0, le=64)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Backbone(nn.Module):
    """Constructed with `task` and `inputs`, the `FeatureShape` of what it is given.

    Attributes:
        width: Values in each output frame.
        stride: Feature frames for each output frame.
    """

    width: int
    stride: int = 1


@lru_cache(maxsize=64)
def _overlaps(steps: int, frames: int, steps_per_frame: float) -> np.ndarray:
    edges = np.arange(frames + 1)[:, None] * steps_per_frame
    starts = np.arange(steps, dtype=float)
    ends = np.append(starts[1:], np.inf)  # the last step stands for whatever pooling dropped
    overlaps = (np.minimum(ends, edges[1:]) - np.maximum(starts, edges[:-1])).clip(0)
    return (overlaps / steps_per_frame).astype(np.float32)


def to_label_frames(sequence: Tensor, step_s: float, frame_s: float, frames: int) -> Tensor:
    """Average (batch, step, width) into (batch, frame, width) by how long they overlap in time."""
    steps = int(sequence.shape[1])
    if abs(step_s - frame_s) < 1e-9 and steps >= frames:
        return sequence[:, :frames]
    return torch.from_numpy(_overlaps(steps, frames, frame_s / step_s)).to(sequence) @ sequence


def measure(backbone: nn.Module, inputs: FeatureShape) -> tuple[int, int]:
    """A backbone's `width` and `stride`. For a plain module they are read off its output."""
    if isinstance(backbone, Backbone):
        return backbone.width, backbone.stride
    with evaluating(backbone):
        sequence = backbone(torch.zeros(1, inputs.channels, PROBED_FRAMES, inputs.bands))
    if sequence.ndim != 3:
        raise UserError(f"A backbone gives (batch, frame, width), not {tuple(sequence.shape)}.")
    return sequence.shape[2], max(1, round(PROBED_FRAMES / sequence.shape[1]))
