"""EINV2 (Cao et al., 2021): one branch for what and one for where, which share softly."""

import itertools
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.backbones.base import Backbone, Rate, Width
from seldzoo.backbones.crnn import SelfAttention
from seldzoo.features import FeatureShape
from seldzoo.task import Task

POOLS = ((2, 2), (2, 2), (1, 2), (1, 2))


def _double_convolution(inputs: int, outputs: int) -> nn.Sequential:
    layers = (
        (nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())
        for width in (inputs, outputs)
    )
    return nn.Sequential(*itertools.chain(*layers))


class EncoderLayer(nn.Module):
    """A Transformer layer that normalises after each residual."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        feed_forward = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(2 * width, width)
        )
        self.steps = nn.ModuleList([SelfAttention(width, dropout), feed_forward])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.steps)
        self.dropout = nn.Dropout(dropout)

    def forward(self, sequence: Tensor) -> Tensor:
        for step, norm in zip(self.steps, self.norms, strict=True):
            sequence = norm(sequence + self.dropout(step(sequence)))
        return sequence


class Einv2(Backbone):
    """Two convolutional branches, and for each track of each a Transformer.

    Its output holds each track's sequence for what, and then its sequence for where.

    Args:
        channels: Filters of the first of four stages. Each further stage doubles them.
        tracks: The most sources at once. The `track-wise` head needs the same number.
        dropout: The rate in the Transformers.
    """

    stride = 4

    def __init__(
        self,
        task: Task,
        inputs: FeatureShape,
        channels: Width = 64,
        tracks: Annotated[int, Field(ge=1, le=4)] = 2,
        dropout: Rate = 0.2,
    ) -> None:
        super().__init__()
        widths, self.levels = [channels << at for at in range(4)], inputs.levels or inputs.channels
        self.what, self.where = (
            nn.ModuleList(map(_double_convolution, [first, *widths], widths))
            for first in (self.levels, inputs.channels)
        )
        self.stitches = nn.ParameterList(0.1 + 0.8 * torch.rand(2, 2, n, 1, 1) for n in widths[:3])
        self.encoders = nn.ModuleList(
            nn.Sequential(*(EncoderLayer(widths[-1], dropout) for _ in range(2)))
            for _ in range(2 * tracks)
        )
        self.width = len(self.encoders) * widths[-1]

    def forward(self, features: Tensor) -> Tensor:
        where = features.contiguous(memory_format=torch.channels_last)
        what = where[:, : self.levels]
        for at, (frames, bands) in enumerate(POOLS):
            pool = (frames, min(bands, where.shape[3]))
            what = functional.avg_pool2d(self.what[at](what), pool)
            where = functional.avg_pool2d(self.where[at](where), pool)
            if at < len(self.stitches):  # as in the authors' code, `where` gets the new `what`
                stitch = self.stitches[at]
                what = stitch[0, 0] * what + stitch[0, 1] * where
                where = stitch[1, 0] * what + stitch[1, 1] * where
        branches = [each.mean(3).transpose(1, 2) for each in (what, where)]
        return torch.cat([each(branches[at % 2]) for at, each in enumerate(self.encoders)], 2)
