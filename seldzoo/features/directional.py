"""What the features that mean the same on every array share: a level and a direction a cell."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from seldzoo.features.augmentation import shift_bands, smooth_curves
from seldzoo.features.base import Features, FeatureShape

HISTORY = 3  # spectra that an onset is judged against
STEADY_WEIGHT = 0.15  # of a bin that does not rise, beside 1 more for one that starts
SILENT = -24.0  # the log power of digital silence
DYNAMIC_RANGE = 11.0  # in nepers of power below a window's mean; about 48 dB
Shift = Annotated[int, Field(ge=0, le=16)]


def as_tensors(tables: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(table).float() for name, table in tables.items()}


def onset_weights(power: Tensor) -> Tensor:
    """For the spectra (..., time) after the first `HISTORY`: more where a bin's power rises.

    There the direct sound has arrived and its reflections have not.
    """
    earlier = torch.maximum(
        torch.maximum(power[..., 2:-1], power[..., 1:-2]), 0.7 * power[..., :-3]
    )
    return STEADY_WEIGHT + (1 - earlier / (power[..., HISTORY:] + 1e-20)).clamp(min=0)


class Directional(Features):
    """`extract` gives `levels` channels of log power, and then a vector (x, y, z) for each cell.

    The backbone is shown only what does not turn with the source.

    Attributes:
        dominance: The power of two sounds' levels by which their vectors mix.
    """

    is_local = is_array_free = can_mix = True
    dominance = 1

    def __init__(self, levels: int, bands: int, hop_s: float, shift: int, equalise: float) -> None:
        super().__init__()
        self.shift, self.equalise = shift, equalise
        channels = 2 * levels + 3
        self.shape = FeatureShape(channels, bands, hop_s, 2 * levels, channels, steered=True)

    def _keep(self, **tables: Tensor) -> None:
        """Tables follow from the array, so checkpoints do not hold them."""
        for name, table in tables.items():
            self.register_buffer(name, table.float().contiguous().clone(), persistent=False)

    def finish(self, extracted: Tensor) -> Tensor:
        level, vectors = extracted[:, :-3], extracted[:, -3:]
        # Padding before and after a recording must not shift the means.
        sounding = (level.amax((1, 3), keepdim=True) > SILENT + 0.1).float()
        frames = sounding.sum(2, keepdim=True).clamp(min=1)
        loudness = (level.exp().mean((1, 3), keepdim=True).sum(2, keepdim=True) / frames).log()
        level = (level - loudness).clamp(min=-DYNAMIC_RANGE)
        typical = level.mean(1, keepdim=True)
        band_means = (typical * sounding).sum(2, keepdim=True) / frames
        padded = functional.pad(vectors, (0, 0, 2, 2))
        pairs = padded[:, :, :-1] + padded[:, :, 1:]
        steady = (pairs[:, :, :-3] + pairs[:, :, 2:-1] + padded[:, :, 4:]) / 5  # over five frames
        leading = (steady * (typical / 4).exp()).sum(3, keepdim=True)
        leading = leading * (leading.square().sum(1, keepdim=True) + 1e-9).rsqrt()
        channels = [
            level - band_means.mean(3, keepdim=True),
            level - band_means,
            vectors.square().sum(1, keepdim=True).sqrt(),
            steady.square().sum(1, keepdim=True).sqrt(),
            (steady * leading).sum(1, keepdim=True),
        ]
        return torch.cat(channels, 1) * sounding

    def mix(self, first: Tensor, second: Tensor, gains_db: Tensor) -> Tensor:
        own, other = first[:, :-3].exp(), second[:, :-3].exp()
        gains = own.sum((1, 2, 3)) / other.sum((1, 2, 3)) * 10 ** (gains_db / 10)
        other = other * gains.clamp(max=1e6)[:, None, None, None]
        odds = (other.sum(1, keepdim=True) / own.sum(1, keepdim=True)) ** self.dominance
        vectors = torch.lerp(second[:, -3:], first[:, -3:], 1 / (1 + odds))
        return torch.cat([(own + other).log(), vectors], 1)

    def vary(self, extracted: Tensor) -> Tensor:
        batch, device = len(extracted), extracted.device
        shifts = torch.randint(-self.shift, self.shift + 1, (batch,), device=device)
        extracted = shift_bands(extracted, extracted.shape[1], shifts)
        curves = smooth_curves(batch, self.shape.bands, device) * self.equalise / 4.343
        extracted[:, :-3] += curves * (extracted[:, :-3] > SILENT + 0.1)
        return extracted
