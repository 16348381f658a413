"""Whether each label sounds anywhere in a block."""

import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.batches.targets import Targets, masked_mean
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.inference.detections import Detections
from seldzoo.task import Task


class Presence(Head):
    """Whether each class or sector sounds in a frame, with no continuous direction.

    Args:
        given_class: Take each class as present and say only in which sectors: train only where
            it sounds, and always report at least one sector.
    """

    pools_itself = True
    siblings: Tensor

    def __init__(self, task: Task, inputs: HeadInputs, given_class: bool = False) -> None:
        super().__init__()
        self.output = LabelLinear(inputs.width, 1, task.labels)
        self.only_active = given_class
        siblings = [[first == second for first, _ in task.outputs] for second, _ in task.outputs]
        self.register_buffer("siblings", torch.tensor(siblings), persistent=False)

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> Tensor:
        """Logits (batch, frame, label, 1)."""
        steps = self.output(sequence).flatten(2)
        if frames == 1:
            return steps.amax(1)[:, None, :, None]
        return functional.adaptive_max_pool1d(steps.transpose(1, 2), frames).transpose(1, 2)[
            ..., None
        ]

    def loss(self, outputs: Tensor, targets: Targets) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(
            outputs, targets.active, reduction="none"
        )
        known = targets.known
        if self.only_active:
            known = known & (self.siblings.float() @ targets.active > 0)
        return masked_mean(losses, known)

    def decode(self, outputs: Tensor) -> Detections:
        if self.only_active:
            best = torch.where(self.siblings, outputs.transpose(2, 3), -1e9).amax(3, keepdim=True)
            outputs = torch.where(outputs >= best, outputs.clamp(min=0.01), outputs)
        return Detections(outputs.sigmoid())
