"""Channel swapping at test time: predict under each symmetry, undo it, and average."""

import itertools
from collections.abc import Callable

import numpy as np
from torch import Tensor

from seldzoo.arrays.symmetry import Swap, ambiguity
from seldzoo.heads import Detections
from seldzoo.models.ensemble import averaged
from seldzoo.task import Task


def detect_with_swaps(
    detect: Callable[[Tensor], Detections], audio: Tensor, task: Task
) -> Detections:
    """The mean of `detect` over the swaps of audio (batch, channel, sample)."""
    normals = audio.new_tensor(ambiguity(task.array).normals)

    def view(swap: Swap, outputs: np.ndarray) -> Detections:
        heard = detect(audio.new_tensor(swap.mixing) @ audio)
        heard = heard.map(lambda each: each[:, :, outputs.tolist()])
        if heard.direction is None:
            return heard
        direction = heard.direction @ audio.new_tensor(swap.turn)
        if len(normals):  # undoing a swap may leave it on the side that labels fold away from
            direction = direction - 2 * (direction @ normals[:1].T).clamp(max=0) * normals[0]
        return heard._replace(direction=direction)

    return averaged(itertools.starmap(view, task.swaps))
