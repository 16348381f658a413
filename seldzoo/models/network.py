"""`Network`: a model made of features, a backbone and a head."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.backbones import Backbone
from seldzoo.backbones.base import to_label_frames
from seldzoo.batches import Batch
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events import Events, count_frames
from seldzoo.features import Features
from seldzoo.features.augmentation import augment, random_spans
from seldzoo.features.base import Standardise
from seldzoo.features.spectra import whole_frames
from seldzoo.heads import Detections, Head, HeadInputs, Targets
from seldzoo.io.audio import Audio
from seldzoo.io.files import digest, source_digest
from seldzoo.models.base import Model
from seldzoo.models.mixing import mixed
from seldzoo.models.swapping import detect_with_swaps
from seldzoo.models.windows import Window, as_blocks, as_windows, plan_batches, read_stretch
from seldzoo.recipe import Demand, Encoder
from seldzoo.task import Task


class Network(Model):
    """Features, a backbone and a head. An architecture is a subclass that sets `defaults`.

    Args:
        features: From `seldzoo list features`.
        backbone: From `seldzoo list backbones`.
        head: From `seldzoo list heads`.
        window_s: How much audio one pass reports on. By default the recipe's chunk.
        context_s: How much more it hears on each side.
        test_swaps: At prediction, average over the array's channel swaps.

    Attributes:
        blockwise: Whether the backbone hears each label frame by itself.
    """

    blockwise = False
    is_thread_safe = True

    def __init__(
        self,
        task: Task,
        features: config.FeaturesSpec = "auto",
        backbone: config.BackboneSpec = "crnn",
        head: config.HeadSpec = "multi-accdoa",
        window_s: Annotated[float, Field(gt=0, le=600)] | None = None,
        context_s: Annotated[float, Field(ge=0, le=60)] = 0.0,
        test_swaps: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        self.features: Features = registry.features.create(features, task=task)
        shape = self.features.shape
        self.standardise = Standardise(shape)
        self.backbone: Backbone = registry.backbones.create(backbone, task=task, inputs=shape)
        inputs = HeadInputs(self.backbone.width, shape)
        self.head: Head = registry.heads.create(head, task=task, inputs=inputs)
        self.only_active, self.test_swaps = self.head.only_active, test_swaps

        hops = task.frame_s / shape.hop_s
        self.is_aligned = (
            self.features.is_local and not self.blockwise and abs(hops - round(hops)) < 1e-9
        )
        # One frame more, heard by the features alone, makes them those of the whole recording.
        self.margin, self.hops = int(self.is_aligned), round(hops)
        context = count_frames(context_s, task.frame_s) + self.margin
        frames = count_frames(window_s or self.recipe.chunk_s, task.frame_s)
        self.window = Window(frames, context, context)

    def _outputs(self, extracted: Tensor, frames: int, augmented: bool = False) -> Any:
        """The head's raw outputs. Only the backbone may run in reduced precision."""
        exact = torch.autocast(extracted.device.type, enabled=False)
        shape, recipe = self.features.shape, self.recipe
        with exact:
            features = self.standardise(self.features.finish(extracted))
            if augmented:
                features = augment(
                    features, shape, recipe.band_shift, recipe.equalise, recipe.masks
                )
            if (lacking := self.backbone.stride - int(features.shape[2])) > 0:
                features = functional.pad(features, (0, 0, 0, lacking))
        sequence = self.backbone(features).float()
        with exact:
            if not self.head.pools_itself:
                step_s = shape.hop_s * self.backbone.stride
                sequence = to_label_frames(sequence, step_s, self.task.frame_s, frames)
            return self.head(sequence, extracted, frames)

    def _extract(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            audio = self.features.prepare(audio)
            if self.blockwise:
                audio = as_blocks(audio, self.task.frame_samples)
            return self.features.extract(audio)

    def _decoded(self, extracted: Tensor, frames: int, reported: slice) -> Detections:
        return self.head.decode_frames(self._outputs(extracted, frames), reported)

    def forward(self, audio: Tensor, margin: int = 0, reported: slice = slice(None)) -> Detections:
        """Detections for the `reported` frames of what is left without `margin` at each end."""
        audio, frames = whole_frames(audio, self.task.frame_samples)
        extracted = self._extract(audio)
        if self.blockwise:
            blocks = self._decoded(extracted, 1, slice(None)).joined(audio.shape[0])
            return blocks.map(lambda each: each[:, reported])
        if margin:
            extracted = extracted[:, :, margin * self.hops : -margin * self.hops]
        return self._decoded(extracted, frames - 2 * margin, reported)

    def detect(self, windows: Tensor, window: Window) -> Detections:
        def once(audio: Tensor) -> Detections:
            reported = Window(window.frames, window.before - self.margin).reported
            return self(audio, self.margin, reported)

        return detect_with_swaps(once, windows, self.task) if self.test_swaps else once(windows)

    @property
    def _shares_features(self) -> bool:
        """Whether windows that overlap may use the same features, instead of calling `detect`."""
        is_plain = (type(self).forward, type(self).detect) == (Network.forward, Network.detect)
        return is_plain and self.is_aligned and not self.test_swaps

    def detect_along(self, stretch: Tensor, window: Window) -> Detections:
        if not self._shares_features:
            return super().detect_along(stretch, window)
        inner = Window(window.frames, window.before - 1, window.after - 1)
        extracted = self._extract(stretch[None])[0, :, self.hops : -self.hops]
        return self._decoded(as_windows(extracted, inner, self.hops), inner.length, inner.reported)

    def follower(self, window: Window) -> Callable[[Tensor], Detections]:
        if not self._shares_features:
            return super().follower(window)
        known: Tensor | None = None

        def follow(windows: Tensor) -> Detections:
            nonlocal known
            if known is None:
                known = self._extract(windows)
            else:
                # The frame that was last lacked its future, and the one before gives its past.
                fresh = self._extract(
                    windows[:, :, -(window.frames + 2) * self.task.frame_samples :]
                )
                kept = known[:, :, window.frames * self.hops : -self.hops]
                known = torch.cat([kept, fresh[:, :, self.hops :]], 2)
            return self._decoded(known, window.length, window.reported)

        return follow

    def scan(self, audio: Audio, threshold: float | None = None) -> Iterator[Events]:
        cutting = audio, Window(self.window.frames, 1, 1), self.task.frame_samples
        pieces = (
            read_stretch(*cutting, at)[None].to(self.device)
            for at in plan_batches(*cutting, self.device)
        )
        is_one_batch = audio.duration_s <= self.batch_s
        with self.inference():
            self.features.survey(None if is_one_batch else pieces)
        try:
            yield from super().scan(audio, threshold)
        finally:
            self.features.survey(())

    def loss(self, batch: Batch) -> Tensor:
        frames = count_frames(batch.events[0].length_s, self.task.frame_s)
        with torch.autocast(batch.inputs.device.type, enabled=False):
            batch = mixed(batch, self.features)
            extracted = batch.inputs.float() if batch.encoded else self._extract(batch.inputs)
            if self.training:
                extracted = self.features.vary(extracted)
            kept = None
            if self.training and self.recipe.trim and not self.blockwise:
                kept = random_spans(len(extracted), frames, self.recipe.trim, extracted.device)
                extracted = self._silenced(extracted, kept)
        outputs = self._outputs(extracted, 1 if self.blockwise else frames, augmented=self.training)
        with torch.autocast(extracted.device.type, enabled=False):
            targets = Targets.of(
                self.task, batch.events, frames, self.head.tracks, extracted.device
            )
            if kept is not None:
                targets = targets._replace(known=targets.known & kept[..., None, None])
            if self.blockwise:
                targets = Targets(*(each.flatten(0, 1)[:, None] for each in targets))
            return self.head.loss(outputs, targets)

    def _silenced(self, extracted: Tensor, kept: Tensor) -> Tensor:
        """The features, with those of silence outside the label frames `kept` (batch, frame)."""
        nothing = extracted.new_zeros(1, self.task.array.channels, self.task.frame_samples)
        kept = functional.interpolate(kept[:, None].float(), extracted.shape[2]).bool()
        return torch.where(kept[..., None], extracted, self._extract(nothing)[:, :, :1])

    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        if not self.standardise.is_fitted:
            self.standardise.fit(
                self.features.finish(
                    each.inputs.float() if each.encoded else self._extract(each.inputs)
                )
                for each in batches()
            )

    def demand(self) -> Demand:
        if self.task.sectors and not self.head.learns_sectors:
            raise UserError(
                f"The {self.spec['head']['name']} head learns directions, not sectors. "
                "Set --task.localize continuous, or use hierarchical."
            )
        mixable = not self.recipe.mix or self.features.can_mix
        if not self.is_aligned or self.recipe.swap or not mixable:
            if self.fits_any_array:
                raise UserError(
                    "A model for any array trains on cached features. Turn the recipe's swap "
                    "off, and keep its own features and label frame."
                )
            return super().demand()
        homes = {
            Path(str(sys.modules[kind.__module__].__file__)).parent
            for kind in (Features, Array, type(self.features))
        }
        key = digest(source_digest(*sorted(homes)), self.spec["features"], self.task.sample_rate)
        hop = round(self.features.shape.hop_s * self.task.sample_rate)
        encoder = Encoder(self._encode, hop, key)
        return Demand(self.task, self.recipe, self.only_active, self.fits_any_array, encoder)

    def _encode(self, array: Array, samples: np.ndarray) -> np.ndarray:
        model = self.for_array(array)
        with torch.no_grad():
            extracted = model._extract(torch.from_numpy(samples).to(self.device)[None])
        return extracted[0].transpose(0, 1).half().contiguous().cpu().numpy()
