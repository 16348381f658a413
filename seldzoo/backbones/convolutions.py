"""The convolutional front that most backbones share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.core.errors import UserError


class ConvBlock(nn.Module):
    """Convolution, optional batch norm, max pooling by (frames, bands), ReLU and dropout."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        pool: tuple[int, int],
        batch_norm: bool = True,
        dropout: float = 0.0,
        causal: bool = False,
    ) -> None:
        super().__init__()
        self.past = kernel - 1 if causal else 0
        self.pool, padding = tuple(pool), (0 if causal else kernel // 2, kernel // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, padding=padding)
        self.conv.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.norm = nn.BatchNorm2d(outputs) if batch_norm else None
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, maps: Tensor) -> Tensor:
        if self.past:
            maps = functional.pad(maps, (0, 0, self.past, 0))
        conv, norm = self.conv, self.norm
        is_watched = any(m._forward_hooks or m._forward_pre_hooks for m in (conv, norm or conv))
        if norm is None or norm.training or is_watched:
            maps = conv(maps) if norm is None else norm(conv(maps))
        else:  # folded in, the norm costs nothing
            scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)  # type: ignore[operator,arg-type]
            bias = (conv.bias - norm.running_mean) * scale + norm.bias  # type: ignore[operator]
            maps = functional.conv2d(
                maps, conv.weight * scale[:, None, None, None], bias, 1, conv.padding
            )
        if self.pool != (1, 1):
            # Pooling commutes with ReLU, and leaves it less to do.
            maps = functional.max_pool2d(maps, self.pool)
        return self.dropout(maps.relu())


class ConvStack(nn.Sequential):
    """Features (batch, channel, frame, band) to a sequence (batch, frame / stride, width)."""

    def __init__(
        self,
        inputs: int,
        bands: int,
        channels: Sequence[int],
        pools: Sequence[tuple[int, int]],
        kernel: int = 3,
        batch_norm: bool = True,
        dropout: float = 0.0,
        causal: bool = False,
    ) -> None:
        if not 0 < len(channels) <= len(pools):
            raise UserError(
                f"The backbone has {len(channels)} convolutions and {len(pools)} pools. "
                "Give at least one convolution, and a pool for each."
            )
        blocks = []
        for before, after, (frames, most) in zip(
            [inputs, *channels], channels, pools, strict=False
        ):
            pool = (frames, min(most, bands))  # so that features with few bands fit too
            blocks.append(ConvBlock(before, after, kernel, pool, batch_norm, dropout, causal))
            bands //= pool[1]
        super().__init__(*blocks)
        self.stride = math.prod(block.pool[0] for block in blocks)
        self.width = channels[-1] * bands

    def forward(self, features: Tensor) -> Tensor:
        maps = super().forward(features.contiguous(memory_format=torch.channels_last))
        return maps.transpose(1, 2).flatten(2)
