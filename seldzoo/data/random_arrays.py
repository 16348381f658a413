"""Simulated scenes in which the array keeps changing."""

import dataclasses
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from seldzoo.arrays import Array
from seldzoo.data.scenes import Scenes
from seldzoo.io.splits import SPLITS
from seldzoo.scenes import Simulator
from seldzoo.scenes.random_arrays import Imperfect, draw_array

MOST_HELD_OUT = 96  # scenes for validation, and as many for test


class RandomArrays(Scenes):
    """Scenes heard by randomly drawn, imperfect arrays: what `any-array` trains on.

    Args:
        scenes_an_array: How many scenes each array hears.
    """

    defaults = {"array": "foa", "sample_rate": 16000}

    def __init__(self, scenes_an_array: Annotated[int, Field(ge=2)] = 4, **options: Any) -> None:
        super().__init__(**options)
        self.scenes_an_array = scenes_an_array
        for split in SPLITS[1:]:
            spare = max(0, self.counts[split] - MOST_HELD_OUT)
            self.counts[split] -= spare
            self.counts["train"] += spare
        self._built = lru_cache(maxsize=8)(self._build)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_built": self._build}

    @property
    def key(self) -> str:
        return f"{super().key}-{self.scenes_an_array}"

    def _draw(self, split: str, index: int) -> np.random.Generator:
        number = index // self.scenes_an_array
        return np.random.default_rng([self.simulator.seed, SPLITS.index(split), number, 0])

    def array_of(self, split: str, index: int) -> Array:
        return draw_array(self._draw(split, index))

    def _build(self, split: str, index: int) -> Simulator:
        rng, usual = self._draw(split, index), self.simulator
        built = Imperfect(draw_array(rng), int(rng.integers(2**32)))
        settings = dataclasses.replace(usual.settings, gain_error_db=0)
        return Simulator(built, usual.bank, settings, usual.sample_rate, usual.seed)

    def simulator_of(self, split: str, index: int) -> Simulator:
        return self._built(split, index - index % self.scenes_an_array)
