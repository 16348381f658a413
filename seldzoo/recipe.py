"""How a model is trained, and what it therefore asks of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from seldzoo.arrays import Array
from seldzoo.core.config import Share
from seldzoo.task import Task


@dataclass(frozen=True)
class Recipe:
    """A training recipe.

    Args:
        epochs: Passes over the training audio; `--trainer.max_epochs` overrides it.
        batch_size: Chunks in a step, for each process.
        chunk_s: The length of a training chunk.
        optimizer: The optimiser.
        learning_rate: Its rate, or its peak rate.
        tuning_rate: The rate instead, when going on from a checkpoint with no new class or layer.
        weight_decay: Its weight decay.
        schedule: `one-cycle` warms up and then falls to zero by the last step or `max_time`.
        clip_norm: The largest gradient norm; 0 for no limit.
        monitor: The validation figures, such as `f_score/speech`, whose mean picks the best
            epoch. By default F for blocks, and else the SELD error.
        patience: Stop after this many validations without a better figure.
        validate_every: Epochs between validations.
        balance: Oversample so that every combination of labels is equally common.
        swap: Swap channels by the array's symmetries.
        mix: The share of chunks to which a second one is added.
        trim: The share of chunks whose ends become silence, as around a short recording.
        band_shift: Shift features by up to this many bands.
        equalise: Tilt the level features by a smooth random curve this large, in standard units.
        masks: Time and frequency masks in each chunk.
    """

    epochs: PositiveInt = 100
    batch_size: PositiveInt = 32
    chunk_s: Annotated[float, Field(gt=0, le=600)] = 5.0
    optimizer: Literal["adam", "adamw", "adamax"] = "adam"
    learning_rate: PositiveFloat = 0.001
    tuning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "one-cycle"] = "constant"
    clip_norm: NonNegativeFloat = 0.0
    monitor: tuple[str, ...] = ()
    patience: PositiveInt | None = None
    validate_every: PositiveInt = 1
    balance: bool = False
    swap: bool = False
    mix: Share = 0.0
    trim: Share = 0.0
    band_shift: NonNegativeInt = 0
    equalise: NonNegativeFloat = 0.0
    masks: NonNegativeInt = 0


@dataclass(frozen=True)
class Encoder:
    """Features that the data may compute once, cache, and deliver instead of audio.

    Args:
        encode: From an array and its samples (channel, sample) to float16 (frame, channel, band).
        hop: Samples a feature frame. It divides the label frame.
        key: Differs whenever the features would.
    """

    encode: Callable[[Array, np.ndarray], np.ndarray]
    hop: int
    key: str


@dataclass(frozen=True)
class Demand:
    """What a model wants to train on.

    Args:
        task: The labels and the audio format.
        recipe: The chunk length, the batch size and the sampling.
        only_active: Leave out chunks in which no class sounds.
        any_array: Encode each recording as its own array heard it.
        encoder: Set if cached features will do.
    """

    task: Task
    recipe: Recipe
    only_active: bool = False
    any_array: bool = False
    encoder: Encoder | None = None
