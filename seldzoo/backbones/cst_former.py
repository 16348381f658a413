"""CST-former (Shul and Choi, 2024): attention across channels, across bands and across time."""

from torch import Tensor, nn
from torch.nn import functional

from seldzoo.backbones.base import Backbone, Depth, Rate
from seldzoo.backbones.convolutions import ConvStack
from seldzoo.backbones.crnn import SelfAttention
from seldzoo.features import FeatureShape
from seldzoo.task import Task

CHANNELS, PATCH_FRAMES, PATCH_BANDS, FEED_FORWARD_DROPOUT = 64, 10, 4, 0.1


def _depthwise(channels: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels)


class CstBlock(nn.Module):
    """On maps (batch, frame, band, channel)."""

    def __init__(self, bands: int, dropout: float) -> None:
        super().__init__()
        wide, widths = 4 * CHANNELS, (PATCH_FRAMES * PATCH_BANDS, CHANNELS, CHANNELS)
        self.local, self.dropout = _depthwise(CHANNELS), nn.Dropout(dropout)
        self.attention = nn.ModuleList(SelfAttention(width, dropout) for width in widths)
        self.norms = nn.ModuleList(nn.LayerNorm([bands, CHANNELS]) for _ in widths)
        self.norm = nn.LayerNorm(CHANNELS)
        self.widen = nn.Sequential(nn.Conv2d(CHANNELS, wide, 1), nn.GELU(), nn.BatchNorm2d(wide))
        self.spread = nn.Sequential(_depthwise(wide), nn.GELU(), nn.BatchNorm2d(wide))
        self.narrow = nn.Sequential(
            nn.Conv2d(wide, CHANNELS, 1), nn.BatchNorm2d(CHANNELS), nn.Dropout(FEED_FORWARD_DROPOUT)
        )

    def _across_channels(self, maps: Tensor) -> Tensor:
        """Within each patch, a channel is a token whose values are the patch's cells."""
        frames, bands = maps.shape[1:3]
        padded = functional.pad(maps, (0, 0, 0, -bands % PATCH_BANDS, 0, -frames % PATCH_FRAMES))
        patches = padded.unflatten(2, (-1, PATCH_BANDS)).unflatten(1, (-1, PATCH_FRAMES))
        patches = patches.permute(0, 1, 3, 5, 2, 4)
        attended = self.attention[0](patches.flatten(4).flatten(0, 2)).reshape(patches.shape)
        return attended.permute(0, 1, 4, 2, 5, 3).reshape(padded.shape)[:, :frames, :bands]  # type: ignore[no-any-return]

    def _across_bands(self, maps: Tensor) -> Tensor:
        return self.attention[1](maps.flatten(0, 1)).reshape(maps.shape)  # type: ignore[no-any-return]

    def _across_time(self, maps: Tensor) -> Tensor:
        turned = maps.transpose(1, 2)
        return self.attention[2](turned.flatten(0, 1)).reshape(turned.shape).transpose(1, 2)  # type: ignore[no-any-return]

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps + self.local(maps.movedim(3, 1)).movedim(1, 3)
        steps = (self._across_channels, self._across_bands, self._across_time)
        for attend, norm in zip(steps, self.norms, strict=True):
            maps = norm(self.dropout(maps + attend(maps)))
        wide = self.widen(self.norm(maps).movedim(3, 1))
        return maps + self.narrow(wide + self.spread(wide)).movedim(1, 3)  # type: ignore[no-any-return]


class CstFormer(Backbone):
    """Convolutions, then attention across channels, bands and time, with unfolded local embedding.

    Args:
        blocks: How many times the three kinds of attention are applied.
        dropout: The rate in the convolutions and the attention.
    """

    def __init__(
        self, task: Task, inputs: FeatureShape, blocks: Depth = 2, dropout: Rate = 0.05
    ) -> None:
        super().__init__()
        pools = [(1, 1), (1, 2), (5, 2)]
        self.front = ConvStack(
            inputs.channels, inputs.bands, [CHANNELS] * 3, pools, dropout=dropout
        )
        self.width, self.stride = self.front.width, self.front.stride
        self.blocks = nn.Sequential(
            *(CstBlock(self.width // CHANNELS, dropout) for _ in range(blocks))
        )

    def forward(self, features: Tensor) -> Tensor:
        maps = self.front(features).unflatten(2, (CHANNELS, -1)).transpose(2, 3)
        return self.blocks(maps).flatten(2)  # type: ignore[no-any-return]
