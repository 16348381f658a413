"""Track-wise outputs with permutation-invariant training (Cao et al., 2021)."""

import itertools
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.batches.targets import Targets, masked_mean
from seldzoo.core.errors import UserError
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.inference.detections import Detections
from seldzoo.task import Task


class TrackWise(Head):
    """A few tracks, each with a class and one direction, matched to the sources in every frame.

    Args:
        tracks: The most sources at once, of all classes together.
        split: Cut the backbone's output into a part for each track's class and one for its
            direction, as `einv2` lays it out.
    """

    orders: Tensor

    def __init__(
        self,
        task: Task,
        inputs: HeadInputs,
        tracks: Annotated[int, Field(ge=1, le=4)] = 2,
        split: bool = False,
    ) -> None:
        super().__init__()
        self.tracks, self.parts = tracks, 2 * tracks if split else 1
        if inputs.width % self.parts:
            raise UserError(f"The backbone's output has no {tracks} tracks. Give both the same.")
        width = inputs.width // self.parts
        self.classes = nn.ModuleList(LabelLinear(width, 1, task.labels) for _ in range(tracks))
        self.directions = nn.ModuleList(nn.Linear(width, 3) for _ in range(tracks))
        orders = torch.tensor([*itertools.permutations(range(tracks))])
        self.register_buffer("orders", orders, persistent=False)

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """Logits (batch, frame, track, label) and vectors (batch, frame, track, xyz)."""
        parts = itertools.cycle(sequence.chunk(self.parts, 2))
        pairs = zip(self.classes, self.directions, strict=True)
        found = [(what(next(parts))[:, :, 0], where(next(parts)).tanh()) for what, where in pairs]
        logits, vectors = (torch.stack(each, 2) for each in zip(*found, strict=True))
        return logits, vectors

    def loss(self, outputs: tuple[Tensor, Tensor], targets: Targets) -> Tensor:
        (logits, vectors), labels = outputs, targets.active.shape[2]
        active, sources = targets.active.flatten(2).topk(self.tracks)
        classes = functional.one_hot(sources // self.tracks, labels) * active[..., None]
        is_scored = ((targets.active == 0) | targets.has_direction)[..., None] & targets.known_axes
        wanted, scored = (
            each.flatten(2, 3).take_along_dim(sources[..., None], 2)[:, :, self.orders]
            for each in (targets.direction, is_scored)
        )
        classes = classes[:, :, self.orders]
        entropy = functional.binary_cross_entropy_with_logits(
            logits[:, :, None].expand_as(classes), classes, reduction="none"
        )
        squared = (vectors[:, :, None] - wanted).square() * scored
        by_order = (entropy.mean((3, 4)) + squared.mean((3, 4))) / 2
        return masked_mean(by_order.amin(2), targets.known[..., 0, 0])

    def decode(self, outputs: tuple[Tensor, Tensor]) -> Detections:
        activity = outputs[0].sigmoid().transpose(2, 3)
        direction = functional.normalize(outputs[1], dim=3)[:, :, None]
        return Detections(activity, direction.expand(*activity.shape, 3))
