"""`Data`: splits, folds and loaders, written once for every source of recordings."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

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
from seldzoo.events.classes import canonical
from seldzoo.io.audio import Audio
from seldzoo.io.files import digest
from seldzoo.io.splits import ARRAY_FILE, SPLITS, file_near, shuffled
from seldzoo.task import CONTINUOUS, Task

FOLDS = {"train": (3, 4, 5), "val": (1, 2), "test": (0,)}
FOLD_COUNT = 6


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
    ) -> None:
        super().__init__()
        if fold is not None and fold >= FOLD_COUNT:
            raise UserError(f"--data.fold is {fold}. Folds are 0 to {FOLD_COUNT - 1}.")
        if metric is not None:
            config.split("metrics", metric, "data.metric")
        self.metric, self.extra, self.fold = metric, extra, fold
        self.degrade, self.workers = degrade, workers
        self.seed = 0
        self._loaded: dict[str, list[Recording]] = {}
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
            sources.append(registry.data.create(tree))
            known = set(map(canonical, self.classes))
            for name in [name for name in sources[-1].classes if canonical(name) not in known]:
                log.info("The extra data's class %s is not one of the main data's.", name)
        return [(data, self._unseen(data.everything())) for data in sources]

    def everything(self) -> list[Recording]:
        """The recordings that this data gives when it only adds to another's training set."""
        return self._split("train")

    def recordings(self, split: str, epoch: int | None = None) -> list[Recording]:
        """The recordings of a split, after folds, extra data and degradation."""
        fresh = self.load_epoch(epoch) if epoch is not None and self.fold is None else None
        chosen = fresh or self._own(split)
        if split == "train":
            for data, unseen in self._extras:
                chosen = chosen + ((epoch is not None and data.load_epoch(epoch)) or unseen)
        key = digest([recording.name for recording in chosen])
        if self._degraded.get(split, ("",))[0] != key:
            self._degraded[split] = key, degraded(chosen, self.degrade, split)
        return self._degraded[split][1]

    def _own(self, split: str) -> list[Recording]:
        chosen = self._split(split) if self.fold is None else self._fold(split, self.fold)
        if not chosen:
            raise UserError(
                f"No recording is left for the {split} split. Add recordings: at least three are "
                "needed to train, validate and test, and six for cross-validation. To test on all "
                "of them, put them in a folder named test."
            )
        return chosen

    def _unseen(self, extra: list[Recording]) -> list[Recording]:
        """The extra recordings that are no copies of ours for validation or test."""
        held_out = {_glimpse(each.audio) for split in SPLITS[1:] for each in self._own(split)}
        unseen = [each for each in extra if _glimpse(each.audio) not in held_out]
        if not unseen:
            raise UserError("--data.extra has only validation or test recordings. Name others.")
        if copies := len(extra) - len(unseen):
            log.info("%d extra recordings are left out, being validation or test ones.", copies)
        return unseen

    def _fold(self, split: str, fold: int) -> list[Recording]:
        pooled = [recording for each in SPLITS for recording in self._split(each)]
        groups = sorted({recording.group or recording.name for recording in pooled})
        if len(groups) < FOLD_COUNT:
            return []
        place = {groups[at]: (turn - fold) % FOLD_COUNT for turn, at in enumerate(shuffled(groups))}
        return [each for each in pooled if place[each.group or each.name] in FOLDS[split]]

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


def _glimpse(audio: Audio) -> str:
    """Tells recordings apart by a few short pieces, since hashing a whole dataset is slow."""
    starts = (audio.length * part // 5 for part in range(5))
    return digest(audio.length, [audio.read(at, at + 64)[0].tolist() for at in starts])


class Shard:
    """One process's recordings. Lightning would take a plain list for a list of loaders."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.recordings)
