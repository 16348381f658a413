"""`Model`: what every architecture subclasses."""

from typing import TYPE_CHECKING, Any

from seldzoo import startup
from seldzoo.core import config
from seldzoo.recipe import Recipe
from seldzoo.task import Task

if TYPE_CHECKING or startup.needs_lightning:
    from seldzoo.models.steps import Steps as Base
else:
    from seldzoo.models.predictor import Predictor as Base


class Model(Base, metaclass=config.Configured):
    """A SELD model. `forward` takes audio (batch, channel, sample) and gives `Detections`.

    Args:
        recipe: How it is trained.
        threshold: The activity above which a sound is reported.
        frozen: Keep the weights as they are.

    Attributes:
        task_defaults: The fields of the task that the architecture prefers to the data's.
            `only_named` drops the classes that `localize` does not name.
    """

    kind = "models"
    defaults: dict[str, Any] = {}
    task_defaults: dict[str, Any] = {}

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

    def phases(self) -> dict[str, "Model"]:
        """The models to train in turn, by name."""
        trainable = any(parameter.requires_grad for parameter in self.parameters())
        return {"": self} if trainable and not self.frozen else {}

    def stages(self) -> dict[str, "Model"]:
        """The child models, by the name of their option."""
        return {name: child for name, child in self.named_children() if isinstance(child, Model)}

    def train(self, mode: bool = True) -> "Model":
        return super().train(mode and not self.frozen)
