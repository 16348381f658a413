"""`Data`: splits, folds and loaders, written once for every source of recordings."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from lightning import LightningDataModule
from pydantic import NonNegativeInt

from seldzoo.arrays import Array
from seldzoo.batches import DataSpec, Recording
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import log
from seldzoo.data.degradation import Degradation, degraded
from seldzoo.data.loaders import Batches, Fresh, Render, Share, Stored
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
        workers: Processes that make batches and fresh scenes: none on a CPU, and 4 for a GPU.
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

    def fresh_scenes(self) -> tuple[list[Callable[[int], Recording]], float]:
        """If it renders its training scenes anew: what gives each by epoch, and their seconds."""
        return [], 0.0

    @property
    def has_fresh_scenes(self) -> bool:
        return any(data.fresh_scenes()[0] for data in [self, *(each for each, _ in self._extras)])

    def extra_source(self, folder: Path) -> config.Tree:
        """The spec of the data that a folder in `extra` stands for."""
        return {"name": "recordings", "root": folder}

    def task_fields(self) -> dict[str, Any]:
        """What the data has to say about the task."""
        fields = ("classes", "array", "sample_rate", "frame_s")
        return {name: getattr(self, name) for name in fields}

    @cached_property
    def task(self) -> Task:
        """The task that it has without a model: every class, with continuous directions."""
        return Task(**self.task_fields())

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
        found = {each.audio.fingerprint for each in self._stored(split)}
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
        return [] if self.fresh_scenes()[0] else self._split("train")

    def _stored(self, split: str) -> list[Recording]:
        return [] if split == "train" and self.fresh_scenes()[0] else self._own(split)

    def recordings(self, split: str) -> list[Recording]:
        """The recordings of a split, after folds, extra data and degradation, but no fresh ones."""
        chosen = self._stored(split)
        if split == "train":
            chosen = chosen + [each for _, unseen in self._extras for each in unseen]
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

    def batches(self, split: str = "train", spec: DataSpec | None = None) -> Batches:
        """Batches of tensors for any loop. Only `train` is shuffled and augmented.

        Args:
            spec: What to deliver. By default what the Trainer's model wants, or else audio in
                chunks of 5 s, for this data's own `task`.
        """
        trainer, share, epoch = self._running_trainer, Share(self.seed), None
        if trainer:
            module, share = (
                trainer.lightning_module,
                Share(self.seed, trainer.global_rank, trainer.world_size),
            )
            task = own if isinstance(own := getattr(module, "task", None), Task) else self.task
            spec = spec or DataSpec.of(module, task)
            epoch = partial(getattr, trainer.fit_loop.epoch_progress.current, "processed")
        spec, stored = spec or DataSpec(self.task), self.recordings(split)
        scenes: list[Render] = []
        fresh_s = 0.0
        for data in [self, *(data for data, _ in self._extras)] if split == "train" else ():
            renders, seconds = data.fresh_scenes()
            scenes += [partial(_degraded_scene, render, self.degrade) for render in renders]
            fresh_s += seconds
        spec = spec if split == "train" else dataclasses.replace(spec, cache=None)
        source: Stored | Fresh = (
            Fresh(spec, scenes, fresh_s, stored, share)
            if scenes
            else Stored(spec, stored, share, split == "train")
        )
        on_gpu = bool(trainer and trainer.strategy.root_device.type == "cuda")
        return Batches.of(
            source, 4 * on_gpu if self.workers is None else self.workers, on_gpu, epoch
        )

    @property
    def _running_trainer(self) -> Any:
        """Lightning leaves a Trainer attached after its run, when the data may serve any loop."""
        return None if self.trainer is None or self.trainer.state.stopped else self.trainer

    def train_dataloader(self) -> Batches:
        return self.batches("train")

    def val_dataloader(self) -> Iterable[Any]:
        return self._held_out_batches("val")

    def test_dataloader(self) -> Iterable[Any]:
        return self._held_out_batches("test")

    def _held_out_batches(self, split: str) -> Iterable[Any]:
        """A model that is only scored, on whole recordings, is spared their reading as batches."""
        module = self._running_trainer and self._running_trainer.lightning_module
        if hasattr(module, "data_spec") and not module.data_spec().validates:
            return range(len(self.recordings(split)))
        return self.batches(split)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"trainer": None}  # for workers that render scenes


def _degraded_scene(
    render: Callable[[int], Recording], how: Degradation, epoch: int
) -> list[Recording]:
    return degraded([render(epoch)], how, "train")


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
