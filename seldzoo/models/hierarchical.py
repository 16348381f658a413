"""Detect first, then localize only where something was detected (Pertilä et al., 2021)."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from seldzoo.batches import Batch, DataSpec
from seldzoo.batches.recipe import evaluating
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events.classes import SOMETHING_ELSE
from seldzoo.features.spectra import as_blocks, whole_frames
from seldzoo.heads import Detections
from seldzoo.inference import Runner, Window
from seldzoo.inference.runner import Tables
from seldzoo.models.base import Model, phases, stages
from seldzoo.models.blocks import FRAME_S, FrameDetector
from seldzoo.models.running import ModuleDetector
from seldzoo.task import CONTINUOUS, NONE, Task

BEST_OF_MANY_ODDS = 7 / 3  # the surest of a block's frames overstates its odds by about this


class Hierarchical(Model):
    """Detect, then localize: one model says what sounds each second, a second from where.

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
        detector: config.ModelSpec = "frame-detector",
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
        self.block_samples = self.block_frames * task.frame_samples
        self.steps = _steps_a_block(detector, block_s)
        first = task.replace(localize=NONE, frame_s=round(block_s / self.steps, 9))
        self.detector: Model = registry.models.create(detector, task=first)
        # Stage two hears one block at a time, so it also trains on single blocks.
        localizer = config.as_tree(localizer)
        if not config.is_ready_made(localizer["name"]):
            localizer = config.merge(localizer, {"recipe": {"chunk_s": block_s}})
        localizer |= {"window_s": block_s, "context_s": 0} if "window_s" in localizer else {}
        second = task.replace(classes=task.localized, other=None)
        self.localizer: Model = registry.models.create(localizer, task=second)
        if len(stages(self)) < 2:
            raise UserError("Each stage of hierarchical must be a subclass of seldzoo.Model.")
        blocks = (-(-each // self.steps) for each in dataclasses.astuple(self.detector.window))
        self.window = Window(*(self.block_frames * each for each in blocks))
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
        with evaluating(self.localizer):
            silence = torch.zeros(1, task.array.channels, self.block_samples)
            self._unlocated = self.localizer(silence).map(lambda each: each[:0])

    @classmethod
    def preferred_task(cls, options: dict[str, Any]) -> dict[str, Any]:
        spec = config.merge(config.options(cls)["localizer"].default, options.get("localizer"))
        _, localizer, given = config.split("models", spec, "model.localizer")
        frame_wise = {"frame_s": 0.1, "localize": {"speech": CONTINUOUS}}
        own = {"other": SOMETHING_ELSE, "only_named": False}
        preferred = {k: v for k, v in localizer.preferred_task(given).items() if k != "array"}
        return frame_wise | preferred | own

    def forward(self, audio: Tensor, reported: slice = slice(None)) -> Detections:
        """Stage two runs only on the `reported` frames, which are whole blocks."""
        frames = -(-int(audio.shape[2]) // self.task.frame_samples)
        samples = self.block_samples
        audio, _ = whole_frames(audio, samples)
        first, stop, _ = reported.indices(frames)
        blocks = slice(first // self.block_frames, -(-stop // self.block_frames))
        detected = by_block(self.detector(audio).activity.amax(3), self.steps)[:, blocks]
        gated = self._gated(detected, audio[:, :, blocks.start * samples : blocks.stop * samples])
        return gated.map(lambda each: each[:, : stop - first])

    def _gated(self, detected: Tensor, audio: Tensor) -> Detections:
        """Run stage two where stage one's activity (batch, block, class) has a localized class."""
        blocks = as_blocks(audio, self.block_samples)
        heard = detected.flatten(0, 1)[:, self.owners]
        is_gated = self.sources >= 0
        passes = (heard > self.detector.threshold) & is_gated
        chosen = passes.any(1).nonzero()[:, 0]
        if torch.onnx.is_in_onnx_export():  # a graph has no branches, and its layers need a block
            selection = torch.cat([blocks[chosen], blocks[:1]])
            located = self.localizer(selection).map(lambda each: each[:-1])
        elif len(chosen):
            located = self.localizer(blocks[chosen])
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

    def data_spec(self) -> DataSpec:
        specs = {name: stage.data_spec() for name, stage in phases(self).items()}
        return dataclasses.replace(super().data_spec(), stages=specs)

    def loss(self, batch: Batch) -> Tensor:
        own = {name: batch._replace(targets=targets) for name, targets in batch.stages.items()}
        return torch.stack([stages(self)[name].loss(each) for name, each in own.items()]).sum()

    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        for stage in stages(self).values():
            stage.fit_statistics(batches)

    def runner(self) -> Runner:
        return Runner(_Gate(self))


def by_block(activity: Tensor, steps: int) -> Tensor:
    """Of (batch, step, class), the surest step of each block."""
    if steps == 1:
        return activity
    surest = activity.unflatten(1, (-1, steps)).amax(2)
    return surest / (surest + BEST_OF_MANY_ODDS * (1 - surest))


def _steps_a_block(detector: config.Spec, block_s: float) -> int:
    """Stage one labels whole blocks, unless it is a `frame-detector` whose frames divide them."""
    steps = round(block_s / FRAME_S)
    kind = config.split("models", detector, "model.detector")[1]
    hears_frames = isinstance(kind, type) and issubclass(kind, FrameDetector)
    return steps if hears_frames and math.isclose(steps * FRAME_S, block_s) else 1


class _Gate(ModuleDetector):
    def __init__(self, model: Hierarchical) -> None:
        super().__init__(model)
        self.block_frames = model.block_frames

    def detect(self, windows: Any, reported: slice, tables: Tables) -> Detections:
        return self.module(self.tensor(windows), reported)  # type: ignore[no-any-return]
