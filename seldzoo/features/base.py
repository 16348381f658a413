"""What all features have, and their standardisation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from seldzoo.arrays import Array

Bands = Annotated[int, Field(ge=8, le=512)]
Seconds = Annotated[float, Field(ge=0.002, le=0.5)]


@dataclass(frozen=True)
class FeatureShape:
    """What a backbone is given. Frame `i` is centred on `i * hop_s` seconds.

    Args:
        channels: Feature channels.
        bands: Values a channel in each frame.
        hop_s: Seconds between frames.
        levels: How many of the first channels are log levels.
        spectral: How many of the first channels run along frequency.
        steered: Whether `extract` gives each cell's log power and direction vector.
    """

    channels: int
    bands: int
    hop_s: float
    levels: int = 0
    spectral: int = 0
    steered: bool = False


class Features(nn.Module):
    """Audio (batch, channel, sample) to features (batch, channel, frame, band).

    Attributes:
        shape: Of the output.
        is_local: Whether a frame of `extract` depends on nearby audio alone, and on no weights,
            so that it can be cached.
        is_array_free: Whether the output means the same whatever the array.
        can_mix: Whether `mix` is defined, so that mixing needs no audio.
        hears_far: Whether "nearby" is more than a label frame, so that a stream cannot add frames.
        key: Differs whenever something outside its options and code would change what is cached.
    """

    shape: FeatureShape
    is_local = False
    is_array_free = False
    can_mix = False
    hears_far = False
    key = ""

    def tables(self, array: Array) -> dict[str, Tensor]:
        """Keyword arguments that let `extract` hear another array, if `is_array_free`."""
        return {}

    def statistics(self, pieces: Iterable[Tensor]) -> dict[str, Tensor]:
        """Keyword arguments of `extract` that come from all the pieces of a long recording."""
        return {}

    def prepare(self, audio: Tensor) -> Tensor:
        """What is done to a whole window of audio, before a block model cuts it into blocks."""
        return audio

    def extract(self, audio: Tensor) -> Tensor:
        """The costly part."""
        raise NotImplementedError

    def finish(self, extracted: Tensor) -> Tensor:
        """The part that looks at a whole window, such as removing its mean."""
        return extracted

    def for_head(self, extracted: Tensor) -> Tensor:
        """The part of what `extract` gave that a head is shown."""
        return extracted

    def mix(self, first: Tensor, second: Tensor, gains_db: Tensor) -> Tensor:
        """What `extract` gives for two sounds at once, the second `gains_db` above the first."""
        raise NotImplementedError

    def vary(self, extracted: Tensor) -> Tensor:
        """In training, a random change to what `extract` gave that leaves the labels true."""
        return extracted

    def forward(self, audio: Tensor) -> Tensor:
        return self.finish(self.extract(self.prepare(audio)))


class Standardise(nn.Module):
    """Zero mean and unit variance for each channel and band, by statistics of training data."""

    mean: Tensor
    std: Tensor
    is_fitted: Tensor

    def __init__(self, shape: FeatureShape) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape.channels, 1, shape.bands))
        self.register_buffer("std", torch.ones(shape.channels, 1, shape.bands))
        self.register_buffer("is_fitted", torch.tensor(False))

    def fit(self, batches: Iterable[Tensor]) -> None:
        count, total, squares = 0, 0 * self.mean.cpu().double(), 0 * self.mean.cpu().double()
        for features in batches:
            variance, mean = (
                each.cpu().double() for each in torch.var_mean(features, (0, 2), False)
            )
            frames = features.shape[0] * features.shape[2]
            count += frames
            total += frames * mean[:, None]
            squares += frames * (variance + mean**2)[:, None]
        std = (squares / count - (total / count) ** 2).clamp(min=0).sqrt()
        self.mean.copy_(total / count)
        # A band that was empty in training must not explode when it is not.
        self.std.copy_(torch.where(std > 1e-5, std, 1))
        self.is_fitted.fill_(True)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.std, features, 1 / self.std)
