"""Convolutions, then recurrent layers, then optional self-attention."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.backbones.base import Backbone, Depth, Rate, Width
from seldzoo.backbones.convolutions import ConvStack
from seldzoo.core.errors import UserError
from seldzoo.features import FeatureShape
from seldzoo.task import Task

HEADS = 8


class SelfAttention(nn.Module):
    """Multi-head self-attention over (batch, frame, width), with an optional bias on its scores."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        if width % HEADS:
            raise UserError(f"Attention needs a width that is a multiple of {HEADS}, not {width}.")
        self.project, self.combine = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.dropout, self.head_width = dropout, width // HEADS
        nn.init.xavier_uniform_(self.project.weight)
        nn.init.zeros_(self.project.bias)
        nn.init.zeros_(self.combine.bias)

    def bias(self, queries: Tensor) -> Tensor | None:
        return None

    def forward(self, sequence: Tensor) -> Tensor:
        shape = (-1, sequence.shape[1], 3, HEADS, self.head_width)
        query, key, value = self.project(sequence).reshape(shape).permute(2, 0, 3, 1, 4)
        dropout = self.dropout * self.training
        attended = functional.scaled_dot_product_attention(
            query, key, value, self.bias(query), dropout
        )
        return self.combine(attended.transpose(1, 2).flatten(2))


class Crnn(Backbone):
    """A convolutional recurrent network. The defaults are the DCASE 2023 to 2025 baseline's.

    Args:
        stack: Consecutive frames to stack as channels first, which saves as much work.
        channels: Filters of each convolution.
        kernel: Their size.
        pools: Max pooling by (frames, bands) after each convolution.
        batch_norm: Whether convolutions are normalised.
        recurrent: The kind of bidirectional layer.
        layers: How many there are.
        hidden: Their units in each direction.
        merge: How the two directions are joined. `multiply` takes the product of their tanh
            after the last layer, and `multiply-each` their plain product after every layer.
        attention: Self-attention layers, each with a residual and a layer norm.
        dropout: The rate throughout.
    """

    def __init__(
        self,
        task: Task,
        inputs: FeatureShape,
        stack: Annotated[int, Field(ge=1, le=100)] = 1,
        channels: tuple[Width, ...] = (64, 64, 64),
        kernel: Annotated[int, Field(ge=1, le=15)] = 3,
        pools: tuple[tuple[Width, Width], ...] = ((5, 4), (1, 4), (1, 2)),
        batch_norm: bool = True,
        recurrent: Literal["gru", "lstm"] = "gru",
        layers: Annotated[int, Field(ge=1, le=16)] = 2,
        hidden: Width = 128,
        merge: Literal["multiply", "multiply-each", "concatenate"] = "multiply",
        attention: Depth = 2,
        dropout: Rate = 0.05,
    ) -> None:
        super().__init__()
        self.front = ConvStack(
            stack * inputs.channels, inputs.bands, channels, pools, kernel, batch_norm, dropout
        )
        kind = nn.GRU if recurrent == "gru" else nn.LSTM
        stacks = [(self.front.width, layers)]
        if merge == "multiply-each":
            stacks = [(self.front.width, 1)] + [(hidden, 1)] * (layers - 1)
        self.recurrent = nn.ModuleList(
            kind(
                width,
                hidden,
                depth,
                batch_first=True,
                dropout=dropout * (depth > 1),
                bidirectional=True,
            )
            for width, depth in stacks
        )
        self.merge = merge
        self.stack, self.stride = stack, stack * self.front.stride
        self.width = 2 * hidden if merge == "concatenate" else hidden
        self.attention = nn.ModuleList(SelfAttention(self.width, dropout) for _ in range(attention))
        self.norms = nn.ModuleList(nn.LayerNorm(self.width) for _ in range(attention))

    def forward(self, features: Tensor) -> Tensor:
        if self.stack > 1:
            steps = int(features.shape[2]) // self.stack
            features = features[:, :, : steps * self.stack].unflatten(2, (steps, self.stack))
            features = features.permute(0, 2, 4, 1, 3).flatten(3).permute(0, 3, 1, 2)
        sequence = self.front(features)
        for layers in self.recurrent:
            # On a CPU only the LSTM has a fused bfloat16 kernel. Under any autocast, cuDNN's
            # layers run in float16, whose gradients underflow unless the loss is scaled.
            lowered = isinstance(layers, nn.LSTM) and torch.is_autocast_enabled("cpu")
            with torch.autocast("cuda" if sequence.is_cuda else "cpu", enabled=lowered):
                sequence = layers(sequence.float())[0]
            if self.merge != "concatenate":
                squashed = sequence.tanh() if self.merge == "multiply" else sequence
                sequence = torch.mul(*squashed.chunk(2, 2))
        for attention, norm in zip(self.attention, self.norms, strict=True):
            sequence = norm(sequence + attention(sequence))
        return sequence
