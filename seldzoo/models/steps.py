"""Lightning's training and evaluation steps, written once for every architecture."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from seldzoo.arrays.symmetry import folded
from seldzoo.batches import Batch, Recording
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, suggest
from seldzoo.events import Events
from seldzoo.metrics import EventMetric
from seldzoo.models.optimisation import learning_rate, make_optimizer, progress
from seldzoo.models.predictor import Predictor
from seldzoo.scoring import EDITIONS, Scores
from seldzoo.scoring.results import defined_mean

STATISTICS_BATCHES = 24


class Steps(LightningModule, Predictor):
    """The half of `Model` that a Lightning `Trainer` drives.

    Attributes:
        scores: The result of the last validation or test; `scorer` made it from `counts`.
    """

    scores: Scores

    # Training

    def configure_optimizers(self) -> torch.optim.Optimizer:
        for stage in self.children():
            if isinstance(stage, Predictor) and stage.frozen:
                stage.requires_grad_(False).eval()
        # For a fused optimiser, Lightning would leave float16 gradients scaled while we clip.
        scaler = self._trainer and getattr(self._trainer.precision_plugin, "scaler", None)
        return make_optimizer(self.recipe, self.parameters(), fused=not scaler)

    def configure_gradient_clipping(self, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        limit = self.trainer.gradient_clip_val or self.recipe.clip_norm
        if limit:
            torch.nn.utils.clip_grad_norm_(self.parameters(), limit, foreach=True)

    def on_train_start(self) -> None:
        def batches() -> Iterator[Batch]:
            sample = itertools.islice(self.trainer.train_dataloader or (), STATISTICS_BATCHES)
            return (batch.to(self.device) for batch in sample)

        with torch.no_grad():
            self.fit_statistics(batches)
        self._steps = self.trainer.estimated_stepping_batches

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = learning_rate(self.recipe, progress(self.trainer, self._steps))
        loss = self.loss(batch)
        size = len(batch.events)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return loss

    # Evaluation

    def metric(self, spec: config.Spec | None = None) -> EventMetric:
        """The metric named by `spec`; by default blocks, or frames for continuous directions."""
        tree = config.as_tree(spec or "frames")
        if not self.task.is_continuous and tree.get("name") in (*EDITIONS, "blocks"):
            shared = {key: tree[key] for key in tree.keys() & {"average", "intervals"}}
            tree = {**shared, "name": "blocks", "given_class": self.only_active}
        metric: EventMetric = registry.metrics.create(tree, task=self.task)
        return metric.to(self.device) if self.device.type == "cuda" else metric

    def monitored(self) -> float:
        """The recipe's figure in the last scores, signed so that more is better."""
        figures = self.scores.flat()
        usual = next(
            (key for key in ("seld_error", "f_score") if key in figures), next(iter(figures))
        )
        keys = self.recipe.monitor or [usual]
        for key in set(keys) - set(figures):
            raise UserError(f"Validation gives no figure {key!r}. {suggest(key, figures)}")
        signed = [-figures[key] if self.scorer.is_error(key) else figures[key] for key in keys]
        return float(defined_mean(np.array(signed)))

    def on_validation_epoch_start(self) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        # In a tuple, because it is no part of the model's state.
        self._metrics = (self.metric(data.metric_for(self.task) if data else None),)

    def validation_step(self, recording: Recording, index: int) -> None:
        if recording.is_scored:
            model, audio = self.listen(recording.audio, None, recording.array, recording.is_trusted)
            predicted = Events.concatenate([*model.scan(audio)])
            self._metrics[0].update(predicted, folded(recording.events, model.task.array))

    def on_validation_epoch_end(self) -> None:
        (metric,) = self._metrics
        self.scores, self.scorer, self.counts = metric.scores(), metric.scorer, metric.total()
        prefix = "test/" if self.trainer.testing else "val/"
        self.log_dict(self.scores.flat(prefix))

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end
