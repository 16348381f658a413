"""One branch for what sounds and one for where, as in SELDnet."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.batches.targets import Targets, masked_mean
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.inference.detections import Detections
from seldzoo.task import Task


class TwoBranch(Head):
    """A sigmoid and a direction for each class: one source of a class at a time.

    Args:
        hidden: Units in each branch's first layer.
        rectified: Put a leaky ReLU between the two layers.
        distance: Add a third branch, trained on the relative error.
        direction_weight: Of the directions' squared error beside the cross-entropy.
        masked: Train directions only while a class sounds, instead of towards zero otherwise.
    """

    def __init__(
        self,
        task: Task,
        inputs: HeadInputs,
        hidden: Annotated[int, Field(ge=1, le=4096)] = 128,
        rectified: bool = False,
        distance: bool = False,
        direction_weight: NonNegativeFloat = 50.0,
        masked: bool = False,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs.width, hidden),
                nn.LeakyReLU() if rectified else nn.Identity(),
                LabelLinear(hidden, values, task.labels),
            )
            for values in (1, 3, 1)[: 2 + distance]
        )
        self.has_distance, self.direction_weight, self.masked = distance, direction_weight, masked

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> Tensor:
        """(batch, frame, label, 1, value): a logit, a direction before tanh, and a distance."""
        values = torch.cat([branch(sequence) for branch in self.branches], 2)
        return values.transpose(2, 3)[:, :, :, None]

    def loss(self, outputs: Tensor, targets: Targets) -> Tensor:
        active, known = targets.active, targets.known
        entropy = functional.binary_cross_entropy_with_logits(
            outputs[..., 0], active, reduction="none"
        )
        squared = (
            (outputs[..., 1:4].tanh() - targets.direction).square() * targets.known_axes
        ).mean(-1)
        trained = targets.has_direction if self.masked else targets.has_direction | (active == 0)
        loss = masked_mean(entropy + self.direction_weight * squared * trained, known)
        if self.has_distance:
            relative = functional.softplus(outputs[..., 4]) / targets.distance.clamp(min=0.1) - 1
            loss = loss + masked_mean(relative.abs() * (targets.distance > 0), known)
        return loss

    def decode(self, outputs: Tensor) -> Detections:
        direction = functional.normalize(outputs[..., 1:4].tanh(), dim=-1)
        distance = functional.softplus(outputs[..., 4]) if self.has_distance else None
        return Detections(outputs[..., 0].sigmoid(), direction, distance)
