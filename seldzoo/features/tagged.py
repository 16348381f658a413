"""What a pretrained tagger hears, beside any other features."""

import dataclasses
from collections.abc import Iterable
from typing import Annotated

import numpy as np
import soxr
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.features.base import Features
from seldzoo.inference.tagging import Tagger, levelled, pooled
from seldzoo.task import Task

WINDOW_S, HOP_S, DROPOUT = 1.0, 0.5, 0.2


class Tagged(Features):
    """Adds a pretrained tagger's class scores to any other features, as further channels.

    The tagger stays as it is, and hears a second of audio every half second. A learnt layer
    reduces its scores to a few values, each of which fills a channel.

    Args:
        base: From `seldzoo list features`.
        tagger: From `seldzoo list taggers`.
        channels: How many channels the scores become.
    """

    hears_far = True

    def __init__(
        self,
        task: Task,
        base: config.FeaturesSpec = "steered",
        tagger: config.TaggerSpec = "everyday",
        channels: Annotated[int, Field(ge=1, le=64)] = 12,
    ) -> None:
        super().__init__()
        self.base: Features = registry.features.create(base, task=task)
        self.tagger: Tagger = registry.taggers.create(tagger)
        shape, self.sample_rate = self.base.shape, task.sample_rate
        self.shape = dataclasses.replace(shape, channels=shape.channels + channels)
        self.is_local, self.can_mix = self.base.is_local, self.base.can_mix
        self.is_array_free, self.key = self.base.is_array_free, self.tagger.key
        self.rows = -(-len(self.tagger.classes) // shape.bands)  # that the scores take when cached
        self.reduce = nn.Linear(self.rows * shape.bands, channels)

    def tables(self, array: Array) -> dict[str, Tensor]:
        return self.base.tables(array)

    def statistics(self, pieces: Iterable[Tensor]) -> dict[str, Tensor]:
        return self.base.statistics(pieces)

    def prepare(self, audio: Tensor) -> Tensor:
        return self.base.prepare(audio)

    def _scores(self, mono: np.ndarray) -> np.ndarray:
        """(step, class), for windows that are centred every `HOP_S` from the start."""
        rate = self.tagger.sample_rate
        size, hop = round(WINDOW_S * rate), round(HOP_S * rate)
        mono = np.pad(soxr.resample(mono, self.sample_rate, rate), (size // 2, size // 2 + hop))
        windows = map(levelled, np.lib.stride_tricks.sliding_window_view(mono, size)[::hop])
        return np.sqrt([pooled(self.tagger(each), each) for each in windows])

    def extract(self, audio: Tensor, **tables: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            raise UserError("Its tagger runs outside the graph.")
        own = self.base.extract(audio, **tables)
        scores = torch.from_numpy(np.stack([*map(self._scores, audio[:, 0].numpy(force=True))]))
        scores = functional.pad(scores.to(own), (0, self.reduce.in_features - scores.shape[2]))
        steps = torch.arange(own.shape[2], device=own.device) * (self.shape.hop_s / HOP_S)
        first = steps.long().clamp(max=scores.shape[1] - 2)
        scores = torch.lerp(scores[:, first], scores[:, first + 1], (steps - first)[:, None])
        return torch.cat([own, scores.unflatten(2, (self.rows, -1)).transpose(1, 2)], 1)

    def for_head(self, extracted: Tensor) -> Tensor:
        return extracted[:, : -self.rows]

    def finish(self, extracted: Tensor) -> Tensor:
        own = self.base.finish(self.for_head(extracted))
        scores = extracted[:, -self.rows :].transpose(1, 2).flatten(2)
        values = self.reduce(functional.dropout(scores, DROPOUT, self.training)).transpose(1, 2)
        return torch.cat([own, values[..., None].expand(-1, -1, -1, own.shape[3])], 1)

    def mix(self, first: Tensor, second: Tensor, gains_db: Tensor) -> Tensor:
        own = self.base.mix(self.for_head(first), self.for_head(second), gains_db)
        return torch.cat([own, torch.maximum(first[:, -self.rows :], second[:, -self.rows :])], 1)

    def vary(self, extracted: Tensor) -> Tensor:
        return torch.cat([self.base.vary(self.for_head(extracted)), extracted[:, -self.rows :]], 1)
