"""`Model`: a LightningModule with checked options, a recipe and `predict`."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

from lightning import Callback, LightningModule
from torch import Tensor, nn

from seldzoo.arrays import Array
from seldzoo.batches import Batch, DataSpec, Recipe
from seldzoo.core import config
from seldzoo.events import Events
from seldzoo.inference import Runner, Window
from seldzoo.models.optimisation import optimizer_and_schedule
from seldzoo.models.running import ModuleDetector
from seldzoo.models.scoring import Scoring
from seldzoo.task import Task

STATISTICS_BATCHES = 24


class Model(LightningModule, metaclass=config.Configured):
    """A SELD model. `forward` takes audio (batch, channel, sample) and gives `Detections`.

    Args:
        recipe: How it is trained.
        threshold: The activity above which a sound is reported.
        frozen: Keep the weights as they are.

    Attributes:
        task_defaults: The fields of the task that the architecture prefers to the data's.
            `only_named` drops the classes that `localize` does not name, and
            `keeps_other` has the class `other` even if no label falls into it.
        window: How `predict` cuts up long audio.
        only_active: Whether it trains, and is scored, only where a class sounds.
        any_array: Whether `forward` hears any array, given its `tables` as keyword arguments.
    """

    kind = "models"
    spec: dict[str, Any]
    defaults: dict[str, Any] = {}
    task_defaults: dict[str, Any] = {}
    window: Window
    only_active = any_array = False

    def __init__(
        self,
        task: Task,
        recipe: Recipe = Recipe(),
        threshold: config.Share = 0.5,
        frozen: bool = False,
    ) -> None:
        super().__init__()
        self.task, self.recipe, self.threshold, self.frozen = task, recipe, threshold, frozen

    @classmethod
    def preferred_task(cls, options: dict[str, Any]) -> dict[str, Any]:
        """`task_defaults`, for a model that is given these options."""
        return cls.task_defaults

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def tables(self, array: Array) -> dict[str, Tensor]:
        return {}

    def data_spec(self) -> DataSpec:
        steps = (type(self).validation_step, type(self).test_step)
        return DataSpec(
            self.task,
            self.recipe,
            only_active=self.only_active,
            tables=self.tables if self.any_array else None,
            validates=steps != (Model.validation_step, Model.test_step),
        )

    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Fit whatever is not learnt by gradient, unless that has been done."""

    def runner(self) -> Runner:
        return Runner(ModuleDetector(self))

    def predict(self, audio: Any, *arguments: Any, **options: Any) -> Events:
        """What sounded in a file or in samples. See `seldzoo.inference.Runner.predict`."""
        return self.runner().predict(audio, *arguments, **options)

    def train(self, mode: bool = True) -> "Model":
        return super().train(mode and not self.frozen)

    def configure_callbacks(self) -> list[Callback]:
        return [] if Scoring.among(self.trainer) else [Scoring()]

    def configure_optimizers(self) -> Any:
        for stage in stages(self).values():
            if stage.frozen:
                stage.requires_grad_(False).eval()
        return optimizer_and_schedule(self.recipe, self.parameters(), self._trainer)

    def configure_gradient_clipping(self, optimizer: Any, *_: Any, **__: Any) -> None:
        limit = self.trainer.gradient_clip_val or self.recipe.clip_norm
        if limit and self.trainer.gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(self.parameters(), limit)
        elif limit:  # Lightning's own refuses a fused optimiser
            nn.utils.clip_grad_norm_(self.parameters(), limit, foreach=True)

    def on_train_start(self) -> None:
        def batches() -> Iterable[Batch]:
            sample = itertools.islice(self.trainer.train_dataloader or (), STATISTICS_BATCHES)
            return (self.transfer_batch_to_device(batch, self.device, 0) for batch in sample)

        self.fit_statistics(batches)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss, size = self.loss(batch), len(batch.targets.active)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return loss

    def validation_step(self, batch: Any, index: int) -> None:
        """Nothing, since `Scoring` scores whole recordings."""

    def test_step(self, batch: Any, index: int) -> None:
        """Nothing, since `Scoring` scores whole recordings."""


def stages(model: nn.Module) -> dict[str, Model]:
    """The child models, by the name of their option."""
    children = model.named_children() if isinstance(model, Model) else ()
    return {name: child for name, child in children if isinstance(child, Model)}


def phases(model: Any) -> dict[str, Any]:
    """The models to train in turn: the stages by name, or the model itself under ""."""
    if getattr(model, "frozen", False) is True:
        return {}
    if stages(model):
        return {name: stage for name, stage in stages(model).items() if phases(stage)}
    return {"": model} if any(each.requires_grad for each in model.parameters()) else {}
