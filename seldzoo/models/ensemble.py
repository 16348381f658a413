"""Several opinions of the same audio as one: of several models, or of one model's views."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import conversion, converted
from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.inference import Detections, Detector, Runner, Window
from seldzoo.inference.runner import Tables
from seldzoo.io.audio import Samples
from seldzoo.models.running import card_of, runner_of
from seldzoo.task import Task

WINDOW_S = 120


def averaged(opinions: Iterable[Detections]) -> Detections:
    """The mean activity, and directions and distances by activity. Tracks are matched first."""
    total, count = None, 0
    for activity, direction, distance in opinions:
        sums = [activity[..., None]]
        sums += [] if direction is None else [direction * sums[0]]
        sums += [] if distance is None else [distance[..., None] * sums[0]]
        view, count = torch.cat(sums, -1), count + 1
        total = view if total is None else total + _aligned(view, total)
    assert total is not None
    return Detections(
        total[..., 0] / count,
        None if direction is None else functional.normalize(total[..., 1:4], dim=-1),
        None if distance is None else total[..., -1] / total[..., 0].clamp(min=1e-9),
    )


def _aligned(view: Tensor, total: Tensor) -> Tensor:
    """`view` (..., track, value) with its tracks in the order that best agrees with `total`."""
    orders = list(itertools.permutations(range(view.shape[-2])))
    candidates = view[..., torch.tensor(orders, device=view.device), :]
    agreement = (candidates[..., :4] * total[..., None, :, :4]).sum((-2, -1))
    return candidates.take_along_dim(agreement.argmax(-1)[..., None, None, None], -3).squeeze(-3)


class Ensemble:
    """Models of the same labels and label frames, whose detections are averaged."""

    def __init__(self, members: Sequence[Any]) -> None:
        runners = [*map(runner_of, members)]
        if any(type(each) is not Runner for each in runners):
            raise UserError("any-array and locator name whole tracks, and cannot join an ensemble.")
        tasks = [each.detector.task for each in runners]
        fixed = [each.detector.task for each in runners if not each.detector.any_array]
        self.task = (fixed or tasks)[0].replace(sample_rate=max(each.sample_rate for each in tasks))
        for task in tasks:
            if ({*task.labels}, task.frame_s) != ({*self.task.labels}, self.task.frame_s):
                raise UserError("An ensemble's models need the same classes and label frames.")
        if any(conversion(self.task.array, each.array) is None for each in fixed):
            raise UserError("An ensemble's models must be built for the same array.")
        self.members, self.any_array = members, not fixed
        self.seldzoo_trained_on = {key for each in members for key in card_of(each).trained_on}
        self.threshold: float | None = None

    def to(self, device: str) -> "Ensemble":
        self.members = [each.to(device) if hasattr(each, "to") else each for each in self.members]
        return self

    def runner(self) -> Runner:
        return Runner(EnsembleDetector(self))

    def predict(self, audio: Any, *arguments: Any, **options: Any) -> Events:
        """What sounded in a file or in samples. See `seldzoo.inference.Runner.predict`."""
        return self.runner().predict(audio, *arguments, **options)


class EnsembleDetector(Detector):
    """Lets each member cut the audio into its own windows, and uses the mean of the thresholds."""

    batch_s = 0.0

    def __init__(self, ensemble: Ensemble) -> None:
        self.runners, task = [*map(runner_of, ensemble.members)], ensemble.task
        members = [each.detector for each in self.runners]
        context = max(max(each.window.before, each.window.after) for each in members)
        window = Window(math.lcm(*(each.window.frames for each in members)), context, context)
        mean = float(np.mean([each.threshold for each in members]))
        super().__init__(
            None, task, window, mean if ensemble.threshold is None else ensemble.threshold
        )
        self.any_array, self.tuned_array = ensemble.any_array, members[0].tuned_array
        self.block_frames = math.lcm(*(each.block_frames for each in members))
        if ensemble.threshold is None:
            own = np.mean([each.thresholds[_order(task, each.task), 0] for each in members], 0)
            self.class_thresholds = dict(zip(task.labels, own.tolist(), strict=True))

    def window_for(self, frames: int) -> Window:
        return self.window.repeated(frames, WINDOW_S / self.task.frame_s)

    def tables(self, array: Array, pieces: Iterable[np.ndarray] = ()) -> Tables:
        return {"array": array}

    def _opinion(self, runner: Runner, audio: Samples, array: Array) -> Detections:
        task = runner.task_on(array)
        found = runner.dense(task, converted(audio, array, task.array).at_rate(task.sample_rate))[1]
        return found.map(lambda each: torch.from_numpy(each[:, _order(self.task, task)])[None])

    def detect(self, windows: np.ndarray, reported: slice, tables: Tables) -> Detections:
        (audio,) = (Samples(each, self.task.sample_rate) for each in windows)
        opinions = [self._opinion(each, audio, tables["array"]) for each in self.runners]
        tracks = max(each.activity.shape[3] for each in opinions)
        shared = [all(each is not None for each in field) for field in zip(*opinions, strict=True)]

        def comparable(opinion: Detections) -> Detections:
            kept = Detections(
                *(e if keep else None for e, keep in zip(opinion, shared, strict=True))
            )
            lacking = tracks - opinion.activity.shape[3]
            return kept.map(
                lambda e: functional.pad(e[:, reported], (0, 0) * (e.ndim - 4) + (0, lacking))
            )

        return averaged(map(comparable, opinions))


def _order(wanted: Task, own: Task) -> list[int]:
    return [*map(own.labels.index, wanted.labels)]
