"""The user's own audio files and event tables."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from seldzoo.arrays import Array, ArraySpec
from seldzoo.arrays.loading import array_of
from seldzoo.batches import Recording
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import wrap
from seldzoo.core.progress import log
from seldzoo.data.base import Data
from seldzoo.events import Events
from seldzoo.events.classes import canonical
from seldzoo.events.label_files import label_files, read_labels
from seldzoo.events.sectors import COMPASS
from seldzoo.io.audio_files import find_audio
from seldzoo.io.channel_files import one_for_each_take, open_recording
from seldzoo.io.splits import (
    ARRAY_FILE,
    SPLITS,
    TRAIN_ONLY_FILE,
    file_near,
    fill_splits,
    listed_classes,
    split_named,
    split_of,
)


class Recordings(Data):
    """Your own audio files, each with a label file of the same name.

    Folders named train, val and test set the split; what is missing is drawn by whole recording.

    Args:
        root: The folder that holds them, at any depth.
        array: What recorded them. By default the `array.yaml` in `root`.
        label_format: The dialect of DCASE label files, if not the usual one.
    """

    def __init__(
        self,
        root: Path,
        array: ArraySpec | None = None,
        label_format: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        root = root.expanduser()
        paths = one_for_each_take(find_audio(root))
        if not paths:
            raise UserError(f"{root}: it holds no audio files. Check --data.root.")
        found = array_of(open_recording(paths[0]), array or file_near(root, ARRAY_FILE))
        if found is None:
            raise UserError(
                f"{root}: nothing says which array made these recordings. Give --data.array a "
                f"name from `seldzoo list arrays` or an array file, or add {ARRAY_FILE} there."
            )
        self.array = found
        names, labels = listed_classes(root), label_files(root, paths)
        self.all = [
            _recording(*pair, self.array, label_format, names)
            for pair in zip(paths, labels, strict=True)
        ]
        relative = [path.relative_to(root) for path in paths]
        given = [split_of(path) for path in relative]
        if not any(given) and (root_split := _split_of_root(root)):
            given = [root_split] * len(given)
        missing = [split for split in SPLITS[1:] if split not in given]
        self._is_train_only = bool(file_near(root, TRAIN_ONLY_FILE))
        if self._is_train_only and self.fold is not None:
            raise UserError(self.why_empty("test"))
        self.splits = [split or "train" for split in given]
        if missing and "train" in self.splits and not self._is_train_only:
            # By what they hold, so that moving or renaming files changes nothing.
            keys = [each.audio.fingerprint or Path(each.name).name for each in self.all]
            self.splits = fill_splits(keys, given, missing)
        self.given, self.numbers_classes = given, bool(names)
        self.classes = names or _classes(
            [
                each
                for each, at in zip(self.all, given, strict=True)
                if at != "test" or self.fold is not None
            ]
            or self.all
        )
        self.sample_rate = Counter(each.audio.sample_rate for each in self.all).most_common(1)[0][0]

    def task_fields(self) -> dict[str, Any]:
        # 11,025 Hz has no whole number of samples in a label frame.
        return super().task_fields() | {"sample_rate": -(-self.sample_rate // 50) * 50}

    def load(self, split: str) -> list[Recording]:
        if split == "test" and split not in self.given and self.fold is None:
            drawn = self.splits.count(split)
            log.info(
                "There is no test folder, so %d of %d recordings are drawn for it.",
                drawn,
                len(self.all),
            )
        return [each for each, at in zip(self.all, self.splits, strict=True) if at == split]

    def why_empty(self, split: str) -> str:
        if not self._is_train_only:
            return super().why_empty(split)
        return (
            f"These scenes all share their sounds, so none can serve as the {split} split. "
            "Simulate again with three clips a class, or give them as --data.extra."
        )

    def everything(self) -> list[Recording]:
        return [
            each for each, at in zip(self.all, self.given, strict=True) if at in (None, "train")
        ]


def _split_of_root(root: Path) -> str | None:
    return split_named(root.name) or split_named(root.resolve().name)  # behind `.` or a link


def _recording(
    path: Path, labels: Path, array: Array, format: str | None, classes: list[str] | None
) -> Recording:
    audio = open_recording(path)
    array.places_in(audio)
    return Recording(audio.name, audio, read_labels(labels, audio, format, classes), array)


def _names_a_side(recordings: list[Recording], key: str) -> bool:
    """Whether a label such as `door_left` has no directions, or mostly ones on that side."""
    events = Events.concatenate([each.events for each in recordings])
    azimuths = events.azimuth[[canonical(label) == key for label in events.label.tolist()]]
    is_elsewhere = np.abs(wrap(azimuths - COMPASS[key.rpartition("_")[2]])) > 90
    return bool(is_elsewhere.sum() <= 0.1 * len(azimuths))


def _classes(recordings: list[Recording]) -> list[str]:
    """The labels that occur, in one spelling each; `speech_front` and `_back` are `speech`."""
    labels = sorted({label for each in recordings for label in each.events.label.tolist()})
    spellings = {canonical(label): label for label in labels}
    for stem in {key.rpartition("_")[0] for key in spellings}:
        sectored = [key for key in (f"{stem}_{side}" for side in COMPASS) if key in spellings]
        if len(sectored) > 1 and all(_names_a_side(recordings, key) for key in sectored):
            spellings = {key: label for key, label in spellings.items() if key not in sectored}
            spellings.setdefault(stem, stem)
    return sorted(
        spellings.values(),
        key=lambda label: label.zfill(9) if label.isdecimal() else label.casefold(),
    )
