"""Simulated scenes as data."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from seldzoo.arrays import Array, ArraySpec, load_array
from seldzoo.batches import Recording
from seldzoo.core.errors import UserError
from seldzoo.core.progress import in_parallel, log
from seldzoo.data.base import Data
from seldzoo.events import read_events
from seldzoo.io import cache
from seldzoo.io.audio import Samples
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.splits import FOLDS, SPLITS
from seldzoo.scenes import SceneSettings, Simulator, SoundBank
from seldzoo.scenes.writing import scene_counts, write_scene


class Scenes(Data):
    """Simulated scenes for any array, rendered on first use and cached.

    Args:
        array: A name, an array file or a SOFA file.
        sounds: A folder with a folder of clips for each class. By default the embedded bank.
        noise: A folder of ambiences. By default the embedded ones.
        minutes: Audio in all: 70% for training, and 15% each for validation and test.
        scene: The ranges that scenes are drawn from.
        sample_rate: By default the sounds' own, up to 24 kHz.
        scene_seed: Another seed gives other scenes.
        fresh: Render new training scenes for each epoch.
    """

    example = {"minutes": 0.2, "scene": {"duration_s": 4}}

    numbers_classes = False

    def __init__(
        self,
        array: ArraySpec = "phone",
        sounds: Path | None = None,
        noise: Path | None = None,
        minutes: Annotated[float, Field(gt=0, le=100_000)] = 60.0,
        scene: SceneSettings = SceneSettings(),
        sample_rate: PositiveInt | None = None,
        scene_seed: NonNegativeInt = 0,
        fresh: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.array = load_array(array)
        bank = SoundBank(sounds, noise)
        self.simulator = Simulator(self.array, bank, scene, sample_rate, scene_seed)
        self.classes, self.sample_rate = self.simulator.classes, self.simulator.sample_rate
        self.counts, self.fresh = scene_counts(minutes, scene.duration_s), fresh
        if self.fold is not None:  # folds are cut from the sounds, which scenes would share
            bank.cut_into_folds(self.fold)
            total = sum(self.counts.values())
            self.counts = {at: max(1, round(total * FOLDS.count(at) / len(FOLDS))) for at in SPLITS}

    @property
    def key(self) -> str:
        """Differs whenever the scenes would."""
        return self.simulator.key

    def _fold(self, split: str, fold: int) -> list[Recording]:
        return self._split(split)

    def sound_fingerprints(self, split: str) -> set[str]:
        return self.simulator.bank.fingerprints(split)

    def keep_from_test(self, trained_on: Collection[str]) -> None:
        super().keep_from_test(trained_on)
        if known := self.sound_fingerprints("test") & {*trained_on}:
            if known == self.sound_fingerprints("test"):
                raise UserError("The model was trained on all the test sounds. Give other sounds.")
            log.warning("Left out as sounds that the model was trained on: %d.", len(known))
            self.simulator.bank.leave_out("test", known)
            self._loaded.pop("test", None)

    def array_of(self, split: str, index: int) -> Array:
        """The array that a model is told has heard a scene."""
        return self.array

    def simulator_of(self, split: str, index: int) -> Simulator:
        return self.simulator

    def load(self, split: str) -> list[Recording]:
        folder, indices = cache.entry("scenes", self.key), range(self.counts[split])

        def paths(index: int) -> tuple[Path, Path]:
            return folder / f"{split}{index:06}.wav", folder / f"{split}{index:06}.csv"

        def render(index: int) -> None:
            write_scene(self.simulator_of(split, index), index, split, *paths(index))
            cache.added(paths(index)[0])

        def recording(index: int) -> Recording:
            audio, events = AudioFile(paths(index)[0]), read_events(paths(index)[1])
            return Recording(audio.path.stem, audio, events, self.array_of(split, index), "", True)

        if missing := [index for index in indices if not all(map(cache.is_intact, paths(index)))]:
            list(in_parallel(render, missing, f"Rendering {len(missing)} {split} scenes"))
        return [recording(index) for index in indices]

    def fresh_scenes(self) -> tuple[list[Callable[[int], Recording]], float]:
        count = self.counts["train"] * self.fresh
        renders: list[Callable[[int], Recording]] = [
            partial(self._fresh, at) for at in range(count)
        ]
        return renders, count * self.simulator.settings.duration_s

    def _fresh(self, place: int, epoch: int) -> Recording:
        index = epoch * self.counts["train"] + place
        samples, events = self.simulator_of("train", index).scene(index)
        array, name = self.array_of("train", index), f"train{index:06}"
        audio = Samples(array.as_recorded(samples), self.sample_rate, name)
        return Recording(name, audio, events, array, is_trusted=True)
