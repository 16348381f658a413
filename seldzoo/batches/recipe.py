"""How a model is trained, and what it therefore asks of the data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.core.config import Share
from seldzoo.core.errors import UserError
from seldzoo.events import count_frames
from seldzoo.inference import Detections
from seldzoo.task import Task


@dataclass(frozen=True)
class Recipe:
    """A training recipe.

    Args:
        epochs: Passes over the training audio; `--trainer.max_epochs` overrides it.
        batch_size: Chunks in a step, for each process.
        chunk_s: The length of a training chunk.
        optimizer: The optimiser. `muon` takes the rates of `adamw`, and often needs fewer steps.
        learning_rate: Its rate, or its peak rate.
        tuning_rate: The rate instead, when going on from a checkpoint with no new class or layer.
        weight_decay: Its weight decay.
        schedule: `one-cycle` warms up and then falls to zero by the last step or `max_time`.
        clip_norm: The largest gradient norm; 0 for no limit.
        monitor: The validation figures, such as `f_score/speech`, whose mean picks the best
            epoch. By default F for blocks, and else the SELD error.
        patience: Stop after this many validations without a better figure.
        validate_every: Epochs between validations.
        tune_thresholds: After training, choose each label's threshold on the validation split.
        balance: Oversample so that every combination of labels is equally common.
        swap: Swap channels by the array's symmetries (audio channel swapping, ACS).
        speed: Play each chunk faster or slower by up to this share, which moves its pitch too.
            Only for ambisonics and other coincident arrays, since it would scale a delay.
        mix: The share of chunks to which a second one is added.
        trim: The share of chunks whose ends become silence, as around a short recording.
        band_shift: Shift features by up to this many bands.
        equalise: Tilt the level features by a smooth random curve this large, in standard units.
        masks: Time and frequency masks in each chunk.
    """

    epochs: PositiveInt = 100
    batch_size: PositiveInt = 32
    chunk_s: Annotated[float, Field(gt=0, le=600)] = 5.0
    optimizer: Literal["adam", "adamw", "adamax", "muon"] = "adam"
    learning_rate: PositiveFloat = 0.001
    tuning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "one-cycle"] = "constant"
    clip_norm: NonNegativeFloat = 0.0
    monitor: tuple[str, ...] = ()
    patience: PositiveInt | None = None
    validate_every: PositiveInt = 1
    tune_thresholds: bool = True
    balance: bool = False
    swap: bool = False
    speed: Annotated[float, Field(ge=0, le=1)] = 0.0
    mix: Share = 0.0
    trim: Share = 0.0
    band_shift: NonNegativeInt = 0
    equalise: NonNegativeFloat = 0.0
    masks: NonNegativeInt = 0


@dataclass(frozen=True)
class FeatureCache:
    """Features that the data may compute once, cache, and deliver instead of audio.

    Args:
        encode: From an array and its samples (channel, sample) to float16 (frame, channel, band).
        hop: Samples a feature frame. It divides the label frame.
        key: Differs whenever the features would.
        mix: As `Features.mix`.
    """

    encode: Callable[[Array, np.ndarray], np.ndarray]
    hop: int
    key: str
    mix: Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class DataSpec:
    """What a model wants to train on.

    Args:
        task: The labels and the audio format.
        recipe: The chunk length, the batch size, the sampling and the augmentation.
        tracks: The most sources of one class at once that the targets hold.
        only_active: Leave out chunks in which no class sounds.
        tables: For a model of any array, what gives an array's tables.
        cache: Set if cached features will do instead of audio.
        stages: Those of the model's stages, if it trains them together.
        validates: Whether it has a `validation_step` or `test_step` that wants batches.
    """

    task: Task
    recipe: Recipe = Recipe()
    tracks: int = 3
    only_active: bool = False
    tables: Callable[[Array], dict[str, Tensor]] | None = None
    cache: FeatureCache | None = None
    stages: dict[str, "DataSpec"] = field(default_factory=dict)
    validates: bool = True

    @classmethod
    def of(cls, module: Any, task: Task) -> "DataSpec":
        """The module's own, or else one with as many tracks as it gives for a second of audio."""
        if hasattr(module, "data_spec"):
            return module.data_spec()  # type: ignore[no-any-return]
        samples = count_frames(1, task.frame_s) * task.frame_samples
        with evaluating(module):
            found = module(torch.zeros(1, task.array.channels, samples, device=module.device))
        if not isinstance(found, Detections) or found.activity.ndim != 4:
            raise UserError(
                f"{type(module).__name__}.forward must give seldzoo.Detections, whose activity has "
                "the shape (batch, frame, label, track)."
            )
        return cls(task, recipe_of(module), found.activity.shape[3])


def recipe_of(module: Any) -> Recipe:
    recipe = getattr(module, "recipe", None)
    return recipe if isinstance(recipe, Recipe) else Recipe()


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Evaluation mode, without gradients. Each submodule gets its own mode back."""
    training = [each for each in module.modules() if each.training]
    try:
        if training:
            module.eval()
        with torch.no_grad():
            yield
    finally:
        for each in training:
            each.training = True
