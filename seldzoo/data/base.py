"""`Data`: splits, folds and loaders, written once for every source of recordings."""

import dataclasses
from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from lightning import LightningDataModule
from pydantic import NonNegativeInt
from torch import Generator
from torch.utils.data import DataLoader

from seldzoo.arrays import Array
from seldzoo.batches import Recording
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import log
from seldzoo.data.chunks import Chunks, ChunkSampler
from seldzoo.data.degradation import Degradation, degraded
from seldzoo.events.classes import canonical, known_class_numbers
from seldzoo.io.files import digest
from seldzoo.io.splits import ARRAY_FILE, FOLDS, SPLITS, file_near, fold_places
from seldzoo.task import CONTINUOUS, Task


class Data(LightningDataModule, metaclass=config.Configured):
    """Labelled recordings. A subclass sets `array`, `classes`, `sample_rate` and `load`.

    Args:
        metric: What validation and test are scored by, from `seldzoo list metrics`. By default
            the dataset's own edition.
        extra: More training-only data: folders of recordings, or trees such as
            `{name: scenes, sounds: DIR}`.
        fold: Pool all splits, and cut them into six folds by whole recording: this one is for
            testing, the next two for validation and the rest for training.
        degrade: Noise and reverberation added to every recording.
        workers: Processes that load training chunks. By default none on a CPU, and 4 for a GPU.
        trust_array: Take every recording as the array's, even if it does not sound like it.

    Attributes:
        edition: The name of the dataset's own metric.
        frame_s: The label frame that it suggests.
        numbers_classes: Whether the order of `classes` is that of numbers which labels may use.
    """

    kind = "data"
    spec: dict[str, Any]
    array: Array
    classes: list[str]
    sample_rate: int
    edition: str | None = None
    frame_s = 0.1
    numbers_classes = True

    def __init__(
        self,
        metric: str | dict[str, Any] | None = None,
        extra: tuple[Path | dict[str, Any], ...] = (),
        fold: NonNegativeInt | None = None,
        degrade: Degradation = Degradation(),
        workers: NonNegativeInt | None = None,
        trust_array: bool = False,
    ) -> None:
        super().__init__()
        if fold is not None and fold >= len(FOLDS):
            raise UserError(f"--data.fold is {fold}. Folds are 0 to {len(FOLDS) - 1}.")
        if metric is not None:
            config.split("metrics", metric, "data.metric")
        self.metric, self.extra, self.fold = metric, extra, fold
        self.degrade, self.workers, self.trust_array = degrade, workers, trust_array
        self.seed = 0
        self._loaded: dict[str, list[Recording]] = {}
        self._kept: dict[str, list[Recording]] = {}
        self._trained_on: frozenset[str] = frozenset()
        self._degraded: dict[str, tuple[str, list[Recording]]] = {}

    @abstractmethod
    def load(self, split: str) -> list[Recording]:
        """The recordings of `train`, `val` or `test`."""

    def load_epoch(self, epoch: int) -> list[Recording] | None:
        """Training recordings for this epoch alone, if they change from one to the next."""
        return None

    def extra_source(self, folder: Path) -> config.Tree:
        """The spec of the data that a folder in `extra` stands for."""
        return {"name": "recordings", "root": folder}

    def task_fields(self) -> dict[str, Any]:
        """What the data has to say about the task."""
        fields = ("classes", "array", "sample_rate", "frame_s")
        return {name: getattr(self, name) for name in fields}

    def metric_for(self, task: Task) -> config.Spec | None:
        return self.metric or (
            self.edition if set(task.localize.values()) == {CONTINUOUS} else None
        )

    def _split(self, split: str) -> list[Recording]:
        if split not in self._loaded:
            self._loaded[split] = self.load(split)
        return self._loaded[split]

    @cached_property
    def _extras(self) -> list[tuple["Data", list[Recording]]]:
        sources = []
        for source in self.extra:
            tree = self.extra_source(source) if isinstance(source, Path) else dict(source)
            _, kind, _ = config.split("data", tree, "data.extra")
            has_own = "root" in tree and file_near(Path(tree["root"]), ARRAY_FILE)
            if "array" in config.options(kind) and not has_own:
                tree.setdefault("array", self.array)
            sources.append(registry.data.create({"trust_array": self.trust_array} | tree))
        return [(data, self._unseen(self._in_our_classes(data))) for data in sources]

    def _in_our_classes(self, extra: "Data") -> list[Recording]:
        """The extra data's recordings. Labels that are numbers get the names of our classes."""
        recordings, known = extra.everything(), set(map(canonical, self.classes))
        if all(map(str.isdecimal, extra.classes)) and self.numbers_classes:
            for each in recordings:
                with concerning(each.name):
                    numbers = known_class_numbers(each.events.label, self.classes)
                each.events = each.events.replace(label=np.array(self.classes)[numbers])
            return recordings
        unknown = [name for name in extra.classes if canonical(name) not in known]
        if unknown and all(map(str.isdecimal, unknown)):
            raise UserError(
                "The labels of --data.extra number their classes, and the main data's name them. "
                "List the names in the order of their numbers in a classes.txt beside them."
            )
        if unknown:
            log.info("Extra classes that the main data lacks: %s.", ", ".join(unknown))
        return recordings

    def fingerprints(self, split: str) -> set[str]:
        """Of the recordings of a split, and of the sounds that they were made from."""
        recordings = self._own(split)
        found = {each.audio.fingerprint for each in recordings}
        for data, unseen in self._extras if split == "train" else ():
            found |= {each.audio.fingerprint for each in unseen} | data.sound_fingerprints(split)
        return (found | self.sound_fingerprints(split)) - {""}

    def sound_fingerprints(self, split: str) -> set[str]:
        """Of the dry sounds that a simulated split is made from."""
        return set()

    def keep_from_test(self, trained_on: Collection[str]) -> None:
        """Leave what a model was trained on, given by its fingerprints, out of the test split."""
        self._trained_on = frozenset(trained_on)
        self._kept.pop("test", None)

    def everything(self) -> list[Recording]:
        """The recordings that this data gives when it only adds to another's training set."""
        return self._split("train")

    def recordings(self, split: str, epoch: int | None = None) -> list[Recording]:
        """The recordings of a split, after folds, extra data and degradation."""
        fresh = self.load_epoch(epoch) if epoch is not None else None
        chosen = fresh or self._own(split)
        if split == "train":
            for data, unseen in self._extras:
                chosen = chosen + ((epoch is not None and data.load_epoch(epoch)) or unseen)
        for recording in chosen:
            recording.is_trusted |= self.trust_array
        key = digest([recording.name for recording in chosen])
        if self._degraded.get(split, ("",))[0] != key:
            self._degraded[split] = key, degraded(chosen, self.degrade, split)
        return self._degraded[split][1]

    def _own(self, split: str) -> list[Recording]:
        """The split's recordings, less copies of those that it must not know."""
        if split not in self._kept:
            chosen = self._split(split) if self.fold is None else self._fold(split, self.fold)
            if not chosen:
                raise UserError(self.why_empty(split))
            if split == "train":
                chosen = _without(chosen, self._held_out, "copies of validation or test recordings")
            elif split == "val":  # which a protocol may make the test split itself
                tested = self._fingerprints_in("test")
                if not {each.audio.fingerprint for each in chosen} <= tested:
                    chosen = _without(chosen, tested, "copies of test recordings")
            else:
                chosen = _without(chosen, self._trained_on, "ones that the model was trained on")
            self._kept[split] = chosen
        return self._kept[split]

    def why_empty(self, split: str) -> str:
        return (
            f"No recording is left for the {split} split. Add recordings: at least three are "
            "needed to train, validate and test, and six for cross-validation. To test on all "
            "of them, put them in a folder named test."
        )

    def _fingerprints_in(self, split: str) -> set[str]:
        chosen = self._split(split) if self.fold is None else self._fold(split, self.fold)
        return {each.audio.fingerprint for each in chosen} - {""}

    @cached_property
    def _held_out(self) -> set[str]:
        return self._fingerprints_in("val") | self._fingerprints_in("test")

    def _unseen(self, extra: list[Recording]) -> list[Recording]:
        return _without(extra, self._held_out, "copies of validation or test recordings")

    def _fold(self, split: str, fold: int) -> list[Recording]:
        pooled = [*{each.name: each for at in SPLITS for each in self._split(at)}.values()]
        keys = [each.group or each.audio.fingerprint or each.name for each in pooled]
        if len(set(keys)) < len(FOLDS):
            return []
        places = fold_places(keys, fold)
        return [each for each, at in zip(pooled, places, strict=True) if at == split]

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer is not None
        trainer, demand = self.trainer, self.trainer.lightning_module.demand()  # type: ignore[operator]
        chunks = Chunks(demand)
        sampler = ChunkSampler(
            chunks,
            lambda epoch: self.recordings("train", epoch),
            lambda: trainer.fit_loop.epoch_progress.current.processed,  # type: ignore[attr-defined]
            self.seed,
            trainer.global_rank,
            trainer.world_size,
        )
        on_gpu = trainer.strategy.root_device.type == "cuda"
        workers = 4 * on_gpu if self.workers is None else self.workers
        # Its own generator, or making an iterator would draw from the model's random numbers.
        return DataLoader(chunks, None, sampler=sampler, num_workers=workers, generator=Generator())

    def _shard(self, split: str) -> "Shard":
        assert self.trainer is not None
        recordings, ranks = self.recordings(split), self.trainer.world_size
        for recording in recordings:
            with concerning(recording.name):
                self.trainer.lightning_module.task.conform(recording.events)  # type: ignore[operator,union-attr]
        # Every process takes as many steps, and yet each recording counts once.
        filler = dataclasses.replace(recordings[0], is_scored=False)
        recordings = recordings + [filler] * (-len(recordings) % ranks)
        return Shard(recordings[self.trainer.global_rank :: ranks])

    def val_dataloader(self) -> "Shard":
        return self._shard("val")

    def test_dataloader(self) -> "Shard":
        return self._shard("test")


def _without(recordings: list[Recording], barred: Collection[str], what: str) -> list[Recording]:
    """The recordings whose fingerprints are not `barred`. It says how many it leaves out."""
    if not barred:
        return recordings
    left_out = [each for each in recordings if each.audio.fingerprint in barred]
    if left_out and len(left_out) == len(recordings):
        raise UserError(
            f"{left_out[0].name}: this and all that go with it are {what}. Give other recordings."
        )
    if left_out:
        log.warning("Left out as %s: %d, such as %s.", what, len(left_out), left_out[0].name)
    return [each for each in recordings if each.audio.fingerprint not in barred]


class Shard:
    """One process's recordings. Lightning would take a plain list for a list of loaders."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.recordings)
