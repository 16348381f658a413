"""Detect first, then localize only where something was detected (Pertilä et al., 2021)."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from seldzoo.batches import Batch
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events.classes import SOMETHING_ELSE
from seldzoo.features.spectra import whole_frames
from seldzoo.heads import Detections
from seldzoo.models.base import Model
from seldzoo.models.windows import Window, as_blocks
from seldzoo.task import CONTINUOUS, NONE, Task


class Hierarchical(Model):
    """Two models and a gate: one says what sounds in each block, the other from where.

    Each stage has a recipe of its own and is trained in turn. This model's recipe serves only a
    plain Lightning `Trainer`, which trains both at once.

    Args:
        detector: Stage one: any model, or a saved one by `--model.detector.checkpoint`.
        localizer: Stage two, likewise. A frame-wise model gives continuous directions.
        gate_threshold: Stage two runs on the blocks where stage one's activity is above this.
            By default stage one's own threshold.
        block_s: The length of a block, if label frames are shorter.
    """

    defaults = {"recipe": {"batch_size": 8, "epochs": 20}}
    owners: Tensor
    sources: Tensor

    def __init__(
        self,
        task: Task,
        detector: config.ModelSpec = "block-detector",
        localizer: config.ModelSpec = "block-localizer",
        gate_threshold: config.Share | None = None,
        block_s: Annotated[float, Field(gt=0, le=60)] = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        if not task.localized:
            raise UserError("hierarchical needs a class to localize. Name it in --task.localize.")
        self.block_frames = max(1, round(block_s / task.frame_s))
        block_s = round(self.block_frames * task.frame_s, 9)
        first = task.replace(localize=NONE, frame_s=block_s)
        self.detector: Model = registry.models.create(detector, task=first)
        # Stage two hears one block at a time, so it also trains on single blocks.
        localizer = config.merge(localizer, {"recipe": {"chunk_s": block_s}})
        localizer |= {"window_s": block_s, "context_s": 0} if "window_s" in localizer else {}
        second = task.replace(classes=task.localized, other=None)
        self.localizer: Model = registry.models.create(localizer, task=second)
        self.window = Window(
            *(self.block_frames * each for each in dataclasses.astuple(self.detector.window))
        )
        self.localizer.only_active = True
        if gate_threshold is not None:
            self.detector.threshold = gate_threshold
        if not self.detector.recipe.monitor:
            gated = tuple(f"f_score/{name}" for name in task.localized)
            self.detector.recipe = dataclasses.replace(self.detector.recipe, monitor=gated)

        # For each label: its class in stage one, and its label in stage two or else -1.
        owners = [task.classes.index(name) for name, _ in task.outputs]
        sources = [
            second.labels.index(label) if label in second.labels else -1 for label in task.labels
        ]
        self.register_buffer("owners", torch.tensor(owners), persistent=False)
        self.register_buffer("sources", torch.tensor(sources), persistent=False)
        with self.localizer.inference():
            silence = torch.zeros(1, task.array.channels, first.frame_samples)
            self._unlocated = _whole(self.localizer, silence).map(lambda each: each[:0])

    @classmethod
    def preferred_task(cls, options: dict[str, Any]) -> dict[str, Any]:
        spec = config.merge(config.options(cls)["localizer"].default, options.get("localizer"))
        _, localizer, given = config.split("models", spec, "model.localizer")
        frame_wise = {"frame_s": 0.1, "localize": {"speech": CONTINUOUS}}
        own = {"other": SOMETHING_ELSE, "only_named": False}
        preferred = {k: v for k, v in localizer.preferred_task(given).items() if k != "array"}
        return frame_wise | preferred | own

    def forward(self, audio: Tensor) -> Detections:
        frames = -(-int(audio.shape[2]) // self.task.frame_samples)
        audio, _ = whole_frames(audio, self.detector.task.frame_samples)
        return self._gated(self.detector(audio), audio).map(lambda each: each[:, :frames])

    def detect(self, windows: Tensor, window: Window) -> Detections:
        blocks = Window(*(each // self.block_frames for each in dataclasses.astuple(window)))
        start, stop = (
            self.task.frame_samples * n for n in (window.before, window.before + window.frames)
        )
        return self._gated(self.detector.detect(windows, blocks), windows[:, :, start:stop])

    def _gated(self, detected: Detections, audio: Tensor) -> Detections:
        """Run stage two on those blocks of the audio in which stage one heard a localized class."""
        blocks = as_blocks(audio, self.detector.task.frame_samples)
        heard = detected.activity.amax(3).flatten(0, 1)[:, self.owners]
        is_gated = self.sources >= 0
        passes = (heard > self.detector.threshold) & is_gated
        chosen = passes.any(1).nonzero()[:, 0]
        if torch.onnx.is_in_onnx_export():  # a graph has no branches, and its layers need a block
            selection = torch.cat([blocks[chosen], blocks[:1]])
            located = _whole(self.localizer, selection).map(lambda each: each[:-1])
        elif len(chosen):
            located = _whole(self.localizer, blocks[chosen])
        else:
            located = self._unlocated.map(lambda each: each.to(blocks.device))

        def spread(values: Tensor) -> Tensor:
            values = values[:, :, self.sources.clamp(min=0)]
            return values.new_zeros(blocks.shape[0], *values.shape[1:]).index_put((chosen,), values)

        located = located.map(spread)
        first_track = torch.arange(located.activity.shape[3], device=blocks.device) == 0
        ungated = (heard * ~is_gated)[:, None, :, None] * first_track
        activity = located.activity * passes[:, None, :, None] + ungated
        return located._replace(activity=activity).joined(audio.shape[0])

    def phases(self) -> dict[str, Model]:
        stages = {} if self.frozen else self.stages()
        return {name: stage for name, stage in stages.items() if stage.phases()}

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack(
            [stage.loss(_for(stage, batch)) for stage in self.phases().values()]
        ).sum()

    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        for stage in self.stages().values():
            stage.fit_statistics(batches)


def _whole(stage: Model, blocks: Tensor) -> Detections:
    window, samples = stage.window, stage.task.frame_samples
    padded = functional.pad(blocks, (window.before * samples, window.after * samples))
    return stage.detect(padded if window.length > window.frames else blocks, window)


def _for(stage: Model, batch: Batch) -> Batch:
    return dataclasses.replace(batch, events=[*map(stage.task.conform, batch.events)])
