"""The callback that scores a model on whole recordings, through the path that `predict` uses."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from seldzoo.arrays.symmetry import folded
from seldzoo.batches import Recording
from seldzoo.batches.recipe import recipe_of
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, concerning, suggest
from seldzoo.events import Events
from seldzoo.metrics import EventMetric
from seldzoo.models.running import card_of, runner_of
from seldzoo.scoring import EDITIONS, Scores
from seldzoo.scoring.mistakes import Mistakes
from seldzoo.scoring.results import defined_mean


def metric_for(model: Any, data: Any) -> EventMetric:
    """The data's metric; by default blocks, or frames for continuous directions."""
    task = card_of(model).task
    tree = config.as_tree(data.metric_for(task) or "frames")
    if not task.is_continuous and tree.get("name") in (*EDITIONS, "blocks"):
        shared = {key: tree[key] for key in tree.keys() & {"average", "intervals"}}
        tree = {**shared, "name": "blocks", "given_class": getattr(model, "only_active", False)}
    metric: EventMetric = registry.metrics.create(tree, task=task)
    return (
        metric.to(model.device)
        if hasattr(model, "device") and model.device.type == "cuda"
        else metric
    )


class Scoring(Callback):
    """Logs figures such as `val/f_score` and `test/doa_error`, for any model on any `Data`.

    Attributes:
        scores: The last result, which `scorer` made from `counts`.
        by_recording: The last test's counts (recording, ...).
        mistakes: Of the last test, for a model with continuous directions.
    """

    scores: Scores | None = None
    mistakes: Mistakes | None = None
    by_recording: np.ndarray | None = None

    def __init__(self, model: Any = None) -> None:
        self.model = model

    @staticmethod
    def among(trainer: Any) -> "Scoring | None":
        return next((each for each in trainer.callbacks if isinstance(each, Scoring)), None)

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.sanity_checking:
            self._score(trainer, module, "val", trainer.limit_val_batches)

    def on_test_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._score(trainer, module, "test", trainer.limit_test_batches)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        """Lightning validates only a module that has a `validation_step`."""
        is_due = (trainer.current_epoch + 1) % (trainer.check_val_every_n_epoch or 1) == 0
        if is_due and trainer.limit_val_batches and not trainer.enable_validation:
            self._score(trainer, module, "val", trainer.limit_val_batches)

    def _score(self, trainer: Any, module: Any, split: str, limit: float) -> None:
        data, model = trainer.datamodule, self.model or module
        if not hasattr(data, "recordings"):
            return
        task = card_of(model, data.task).task
        recordings, metric, runner = (
            data.recordings(split),
            metric_for(model, data),
            runner_of(model),
        )
        count = limit if isinstance(limit, int) else round(limit * len(recordings))
        is_detailed = split == "test" and task.is_continuous
        mistakes = Mistakes.count(task, Events(), Events())
        recordings = recordings[:count]
        by_recording = metric.counts.new_zeros(
            len(recordings) * (split == "test"), *metric.counts.shape
        )
        own = range(trainer.global_rank, len(recordings), trainer.world_size)

        def predict(each: Recording) -> Events:
            return runner.predict(each.audio, None, each.array, None, each.is_trusted)

        predictions = runner.each(predict, [recordings[at] for at in own])
        for at, predicted in zip(own, predictions, strict=True):
            each, before = recordings[at], metric.counts.clone()
            with concerning(each.name):
                reference = folded(each.events, runner.task_on(each.array).array)
                metric.update(predicted, reference)
                if is_detailed:
                    mistakes += Mistakes.count(task, reference, predicted)
            if len(by_recording):
                by_recording[at] = metric.counts - before
        if len(by_recording):
            whole = trainer.strategy.reduce(by_recording.to(module.device), reduce_op="sum")
            self.by_recording = whole.numpy(force=True)
        if is_detailed:
            counts = torch.from_numpy(mistakes.counts).float().to(module.device)
            total = trainer.strategy.reduce(counts, reduce_op="sum")
            self.mistakes = Mistakes(task.classes, total.numpy(force=True).astype(float))
        self.scores, self.scorer, self.counts = metric.scores(), metric.scorer, metric.total()
        module.log_dict(self.scores.flat(f"{split}/"))

    def monitored(self, model: Any) -> float:
        """The recipe's figure in the last scores, signed so that more is better."""
        assert self.scores
        figures = self.scores.flat()
        usual = next(key for key in ("seld_error", "f_score", *figures) if key in figures)
        keys = recipe_of(model).monitor or [usual]
        for key in set(keys) - set(figures):
            raise UserError(f"Validation gives no figure {key!r}. {suggest(key, figures)}")
        signed = [-figures[key] if self.scorer.is_error(key) else figures[key] for key in keys]
        return float(defined_mean(np.array(signed)))
