"""A recipe's optimiser and its learning rate over time."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from lightning.pytorch.callbacks import Timer

from seldzoo.batches import Recipe
from seldzoo.models.muon import Muon

WARM_UP = 0.1
OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "adamax": torch.optim.Adamax,
    "muon": Muon,
}


def optimizer_and_schedule(
    recipe: Recipe, parameters: Iterable[torch.nn.Parameter], trainer: Any
) -> Any:
    """What `configure_optimizers` gives."""
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    # For a fused optimiser, Lightning would leave float16 gradients scaled while we clip.
    is_fused = not (trainer and getattr(trainer.precision_plugin, "scaler", None))
    speed: Any = {"foreach": True} if recipe.optimizer == "adamax" else {"fused": is_fused}
    optimizer = OPTIMIZERS[recipe.optimizer](
        trained, recipe.learning_rate, weight_decay=recipe.weight_decay, **speed
    )
    if isinstance(optimizer, Muon) and trainer and trainer.precision.startswith("bf16"):
        optimizer.dtype = torch.bfloat16
    if recipe.schedule == "constant" or trainer is None:
        return optimizer
    steps = trainer.estimated_stepping_batches

    def factor(step: int) -> float:
        done = (step + 0.5) / steps if steps > 0 else 0.0
        for timer in trainer.callbacks if step else ():
            if isinstance(timer, Timer) and (left := timer.time_remaining()) is not None:
                by_time = timer.time_elapsed() / (timer.time_elapsed() + left)
                done = max(done, trainer.strategy.broadcast(by_time))
        return one_cycle(min(done, 1.0))

    schedule = {
        "scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, factor),
        "interval": "step",
    }
    return {"optimizer": optimizer, "lr_scheduler": schedule}


def one_cycle(done: float) -> float:
    """The share of the peak rate, when this share of training is done."""
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
