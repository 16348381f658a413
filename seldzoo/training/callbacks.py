"""What happens around the epochs of one phase: seeding, best weights, history and resume."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from rich.progress import Progress

from seldzoo.batches.recipe import recipe_of
from seldzoo.core.errors import UserError
from seldzoo.core.progress import console, log, shows_bars
from seldzoo.io.files import digest
from seldzoo.models import Model
from seldzoo.models.scoring import Scoring

Row = dict[str, Any]
STEPS_BETWEEN_CHECKS = 100  # reading the loss makes a GPU wait


class Phase(Callback):
    """Tracks one phase. Its state travels in Lightning's resume file, so the two never disagree.

    Args:
        name: Of the stage, or "".
        seed: Of the run.
        state_path: Where to keep the resume file.
        on_best: Called when the model's present weights are its best so far.
        on_epoch: Called with the history so far.
    """

    def __init__(
        self,
        name: str,
        seed: int,
        state_path: Path,
        on_best: Callable[[], None],
        on_epoch: Callable[[list[Row]], None],
    ) -> None:
        self.name, self.seed, self.state_path = name, seed, state_path
        self.on_best, self.on_epoch = on_best, on_epoch
        self.best, self.stale = -math.inf, 0
        self.best_weights: dict[str, torch.Tensor] = {}
        self.history: list[Row] = []
        self._validated: Row = {}
        self._is_saving = False
        self._loss: torch.Tensor | None = None

    def state_dict(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in ("best", "stale", "best_weights", "history")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        if self._is_saving:  # they may hold any object, and a resume file is loaded without code
            checkpoint.pop("hyper_parameters", None)

    def _stop_if_stale(self, trainer: Trainer, model: Any) -> None:
        if self.stale >= (recipe_of(model).patience or math.inf):
            trainer.should_stop = True

    def on_fit_start(self, trainer: Trainer, model: Any) -> None:
        self._stop_if_stale(trainer, model)

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        # Seeding each epoch anew is what lets a resumed run repeat an unbroken one.
        key = digest(self.seed, self.name, trainer.current_epoch, trainer.global_rank)
        torch.manual_seed(int(key[:15], 16))
        self._started, self._validated = time.perf_counter(), {}
        self._losses = torch.zeros(2, device=model.device)  # their sum and their count

    def on_before_backward(self, trainer: Trainer, model: Any, loss: torch.Tensor) -> None:
        self._loss = loss.detach()  # for a model that optimises by hand and returns none

    def _mean_loss(self, trainer: Trainer) -> float:
        """Over all processes, so that they all stop together."""
        total, count = trainer.strategy.reduce(self._losses.clone(), reduce_op="sum").tolist()
        if not math.isfinite(total):
            kept = "The best model so far is kept. " if self.best_weights else ""
            raise UserError(
                f"The loss became {total} in epoch {trainer.current_epoch + 1}. {kept}"
                "Lower the recipe's learning_rate, or set --trainer.precision 32-true."
            )
        return total / count if count else math.nan  # type: ignore[no-any-return]

    def on_train_batch_end(
        self, trainer: Trainer, model: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        loss = outputs.get("loss", self._loss) if isinstance(outputs, dict) else self._loss
        if loss is not None:
            self._losses[0] += loss.detach().float().mean() * trainer.accumulate_grad_batches
            self._losses[1] += 1
        if trainer.is_last_batch or trainer.should_stop or (index + 1) % STEPS_BETWEEN_CHECKS == 0:
            self._mean_loss(trainer)
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.should_stop or last_epoch or trainer.global_step == trainer.max_steps:
            trainer.check_val_every_n_epoch = 1
            trainer.should_stop |= trainer.global_step == trainer.max_steps
        self._trained = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, model: Any) -> None:
        scoring = Scoring.among(trainer)
        if not (scoring and scoring.scores):
            return
        self._mean_loss(trainer)
        self._validated, figure = scoring.scores.flat("val/"), scoring.monitored(model)
        scoring.scores, figure = None, -math.inf if math.isnan(figure) else figure
        self.stale = 0 if figure > self.best else self.stale + 1
        if figure >= self.best:
            self.best = figure
            self.best_weights = {k: v.to("cpu", copy=True) for k, v in model.state_dict().items()}
            if trainer.is_global_zero:
                self.on_best()
        self._validated["val/best"] = self.best
        self._stop_if_stale(trainer, model)

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        self.on_validation_end(trainer, model)  # for a model without a validation loop
        row = {
            "stage": self.name,
            "epoch": trainer.current_epoch + 1,
            "step": trainer.global_step,
            "train/seconds": round(self._trained - self._started, 3),
            "train/loss": self._mean_loss(trainer),
        }
        self.history.append(row | self._validated)
        model.log_dict(
            {
                key: row[key]
                for key in ("train/seconds", "train/loss")[: 2 - isinstance(model, Model)]
            }
        )
        self._is_saving = True
        trainer.save_checkpoint(self.state_path, weights_only=False)
        self._is_saving = False
        if trainer.is_global_zero:
            self.on_epoch(self.history)
            shown = [key for key in ("val/f_score", "val/doa_error") if key in self._validated]
            figures = "".join(f"  {key} {self._validated[key]:.3f}" for key in shown)
            title = f"{self.name} epoch {row['epoch']}/{trainer.max_epochs}".removesuffix(
                "/-1"
            ).lstrip()
            taken_s = time.perf_counter() - self._started
            log.info("%s  loss %.4f%s  %.1f s", title, row["train/loss"], figures, taken_s)


class EpochBar(Callback):
    """A bar for each epoch, on a terminal."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.bar = Progress(console=console(), transient=True, disable=not shows_bars())

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        title = f"{self.name} epoch {trainer.current_epoch + 1}".lstrip()
        self.task = self.bar.add_task(title, total=trainer.num_training_batches)

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.start()
        self.bar.advance(self.task)

    def on_train_epoch_end(self, *_: Any) -> None:
        self.bar.remove_task(self.task)
        self.on_exception()

    def on_exception(self, *_: Any) -> None:
        if not self.bar.disable:
            self.bar.stop()
