"""`Network`: a model made of features, a backbone and a head."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.backbones import Backbone
from seldzoo.backbones.base import measure, to_label_frames
from seldzoo.batches import Batch, DataSpec, FeatureCache
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events import count_frames
from seldzoo.events.classes import OTHER
from seldzoo.features import Features
from seldzoo.features.augmentation import augment
from seldzoo.features.base import Standardise
from seldzoo.features.spectra import as_blocks, whole_frames
from seldzoo.heads import Detections, Head, HeadInputs
from seldzoo.heads.unnamed import with_unnamed
from seldzoo.inference import Runner, Window
from seldzoo.inference.runner import Tables
from seldzoo.io.files import digest, source_digest
from seldzoo.models.base import Model
from seldzoo.models.running import ModuleDetector
from seldzoo.models.swapping import detect_with_swaps
from seldzoo.task import CONTINUOUS, Task

Duration = Annotated[float, Field(ge=0, le=60)]


class Network(Model):
    """Any features, backbone and head that you choose, as one model.

    An architecture is a subclass that sets `defaults`.

    Args:
        features: From `seldzoo list features`. In Python, any part may be a class or an instance.
        backbone: From `seldzoo list backbones`.
        head: From `seldzoo list heads`.
        window_s: How much audio one pass reports on. By default the recipe's chunk.
        context_s: How much more it hears on each side.
        test_swaps: At prediction, average over the array's channel swaps (test-time augmentation).
        any_array: Serve every array with one set of weights. It needs `beams` or `steered`.
        pool_other: Report as `other` a source whose classes are each unlikely, but point one way.
        stream_memory_s: How much of the past a stream hears again at each step.
        stream_step_share: The share of a stream's latency between steps; the rest looks ahead.

    Attributes:
        blockwise: Whether the backbone hears each label frame by itself.
    """

    blockwise = False

    def __init__(
        self,
        task: Task,
        features: config.FeaturesSpec = "auto",
        backbone: config.BackboneSpec = "crnn",
        head: config.HeadSpec = "multi-accdoa",
        window_s: Annotated[float, Field(gt=0, le=600)] | None = None,
        context_s: Duration = 0.0,
        test_swaps: bool = False,
        any_array: bool = False,
        pool_other: bool = False,
        stream_memory_s: Duration = 3.0,
        stream_step_share: config.Share = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        self.features: Features = registry.features.create(features, task=task)
        shape = self.features.shape
        if any_array and not shape.steered:
            raise UserError(f"These features suit {task.array} alone. Use beams or steered.")
        self.standardise = Standardise(shape)
        self.backbone: Backbone = registry.backbones.create(backbone, task=task, inputs=shape)
        width, self.stride = measure(self.backbone, shape)
        self.head: Head = registry.heads.create(head, task=task, inputs=HeadInputs(width, shape))
        self.only_active, self.test_swaps = self.head.only_active, test_swaps
        self.any_array, self.streaming = any_array, (stream_memory_s, stream_step_share)
        self.pool_other = pool_other and task.localize.get(OTHER) == CONTINUOUS
        hops = task.frame_s / shape.hop_s
        is_aligned = (
            self.features.is_local and not self.blockwise and abs(hops % 1 - 0.5) > 0.499999
        )
        # Feature frames in a label frame, if they can be cached and shared between windows.
        self.hops = round(hops) * is_aligned
        context = count_frames(context_s, task.frame_s)
        frames = count_frames(window_s or self.recipe.chunk_s, task.frame_s)
        self.window = Window(frames, context, context)

    def tables(self, array: Array) -> dict[str, Tensor]:
        return self.features.tables(array)

    def extract(self, audio: Tensor, **tables: Tensor) -> Tensor:
        """The costly part of the features, in float32."""
        with in_float32(audio):
            audio = self.features.prepare(audio)
            if self.blockwise:
                audio = as_blocks(audio, self.task.frame_samples)
            return self.features.extract(audio, **tables)

    def _outputs(self, extracted: Tensor, frames: int, augmented: bool = False) -> Any:
        """The head's raw outputs. Only the backbone may run in reduced precision."""
        shape, recipe = self.features.shape, self.recipe
        with in_float32(extracted):
            features = self.standardise(self.features.finish(extracted))
            if augmented:
                features = augment(
                    features, shape, recipe.band_shift, recipe.equalise, recipe.masks
                )
            if (lacking := self.stride - int(features.shape[2])) > 0:
                features = functional.pad(features, (0, 0, 0, lacking))
        sequence = self.backbone(features).float()
        with in_float32(extracted):
            if not self.head.pools_itself:
                step_s = shape.hop_s * self.stride
                sequence = to_label_frames(sequence, step_s, self.task.frame_s, frames)
            return self.head(sequence, self.features.for_head(extracted), frames)

    def decode(self, extracted: Tensor, frames: int, reported: slice = slice(None)) -> Detections:
        """Detections for the `reported` ones of the label frames that `extract` has heard."""
        found = self.head.decode_frames(self._outputs(extracted, frames), reported)
        if self.pool_other and found.direction is not None:
            return with_unnamed(found, self.task.labels.index(OTHER), self.threshold)
        return found

    def forward(self, audio: Tensor, task: Task | None = None, **tables: Tensor) -> Detections:
        def once(audio: Tensor) -> Detections:
            audio, frames = whole_frames(audio, self.task.frame_samples)
            found = self.decode(self.extract(audio, **tables), 1 if self.blockwise else frames)
            return found.joined(audio.shape[0])

        return detect_with_swaps(once, audio, task or self.task) if self.test_swaps else once(audio)

    def _extracted(self, batch: Batch) -> Tensor:
        if batch.features is None:
            return self.extract(batch.audio, **batch.tables)
        return batch.features.float()

    def loss(self, batch: Batch) -> Tensor:
        targets = batch.targets.as_blocks() if self.blockwise else batch.targets
        with in_float32(targets.active):
            extracted = self._extracted(batch)
            extracted = self.features.vary(extracted) if self.training else extracted
        outputs = self._outputs(extracted, targets.active.shape[1], augmented=self.training)
        with in_float32(extracted):
            return self.head.loss(outputs, targets)

    @torch.no_grad()
    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        if not self.standardise.is_fitted:
            self.standardise.fit(self.features.finish(self._extracted(each)) for each in batches())

    def data_spec(self) -> DataSpec:
        if self.task.sectors and not self.head.learns_sectors:
            raise UserError(
                f"The {self.spec['head']['name']} head learns directions, not sectors. "
                "Set --task.localize continuous, or use hierarchical."
            )
        recipe = dataclasses.replace(self.recipe, trim=0) if self.blockwise else self.recipe
        spec = dataclasses.replace(super().data_spec(), recipe=recipe, tracks=self.head.tracks)
        code = getattr(sys.modules[type(self.features).__module__], "__file__", None)
        is_ours = (
            type(self).training_step is Model.training_step and type(self).loss is Network.loss
        )
        can_mix = not recipe.mix or self.features.can_mix
        is_named = code and self.spec["features"]["name"][0] != "<"
        if not (self.hops and is_ours and can_mix and is_named) or recipe.swap or recipe.speed:
            return spec
        package = Path(__file__).parents[1]
        homes = sorted({Path(str(code)).parent, package / "features", package / "arrays"})
        key = digest(
            source_digest(*homes), self.spec["features"], self.features.key, self.task.sample_rate
        )
        hop = self.task.frame_samples // self.hops
        return dataclasses.replace(
            spec, cache=FeatureCache(self._encode, hop, key, self.features.mix)
        )

    @torch.no_grad()
    def _encode(self, array: Array, samples: np.ndarray) -> np.ndarray:
        tables = ModuleDetector(self).tables(array)
        extracted = self.extract(torch.from_numpy(samples).to(self.device)[None], **tables)
        return extracted[0].transpose(0, 1).half().contiguous().cpu().numpy()

    def runner(self) -> Runner:
        return Runner(NetworkDetector(self))


def in_float32(tensor: Tensor) -> torch.autocast:
    return torch.autocast("cuda" if tensor.is_cuda else "cpu", enabled=False)


class NetworkDetector(ModuleDetector):
    """Lets windows that overlap share their features."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.memory_s, self.step_share = network.streaming
        parts = (type(network).forward, *map(type, network.children()))
        self.is_thread_safe = all(each.__module__.startswith("seldzoo.") for each in parts)
        is_plain = type(network).forward is Network.forward and not network._forward_hooks
        self.hops = network.hops * (
            is_plain and not (network.test_swaps or network.features.hears_far)
        )

    def tables(self, array: Array, pieces: Iterable[np.ndarray] = ()) -> Tables:
        tables = {} if array == self.task.array else super().tables(array)
        if tables and self.module.test_swaps:  # which are that array's
            tables["task"] = self.task.replace(array=array)
        return tables | self.module.features.statistics(self.tensor(each)[None] for each in pieces)

    def extract(self, audio: Any, tables: Tables) -> Any:
        if not self.hops:
            return audio
        features = self.module.extract(self.tensor(audio)[None], **tables)[0]
        return features if isinstance(audio, Tensor) else features.numpy(force=True)

    def detect(self, windows: Any, reported: slice, tables: Tables) -> Detections:
        if not self.hops:
            return super().detect(windows, reported, tables)
        frames = int(windows.shape[2]) // self.hops
        return self.module.decode(self.tensor(windows), frames, reported)  # type: ignore[no-any-return]
