"""The one reader of the DCASE datasets, as they unzip."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from seldzoo.arrays import ArraySpec, load_array
from seldzoo.batches import Recording
from seldzoo.core import config
from seldzoo.core.errors import UserError
from seldzoo.data.base import Data
from seldzoo.events import read_events
from seldzoo.io.audio import Audio
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.files import AUDIO_SUFFIXES, TABLE_SUFFIXES, find
from seldzoo.io.splits import ARRAY_FILE, HELD_OUT_SHARE, SPLITS, listed_classes, shuffled

EVALUATION = 0  # the fold of the evaluation clips, which have none in their names
Folds = tuple[Sequence[int], Sequence[int], Sequence[int]]  # training, validation and test


@dataclass(frozen=True)
class Clip:
    audio: Path
    labels: Path
    fold: int

    @property
    def room(self) -> str:
        found = re.search(r"(?:fold|split)\d+_room\d+", self.audio.stem)
        return found[0] if found else self.audio.stem

    @property
    def scene(self) -> Path:
        """Stereo clips are cut from longer scenes, and may overlap."""
        return self.audio.with_name(self.audio.stem.partition("_deg")[0])


class PublicDataset(Data):
    """A subclass describes one dataset by the class attributes.

    Args:
        root: The folder that the archives were unpacked in.
        format: Which recordings to use. By default the first kind that is there.
        array: What they count as, if not the dataset's own array.
        protocol: `standard` is the official split, with training rooms held out for validation
            if it has no such split. `evaluation` tests on the labelled evaluation set.
            `select-on-test` validates on the test split, as the 2022 to 2025 baselines do.
        label_format: The dialect of the label files, if not the dataset's usual one.

    Attributes:
        arrays: The array of each format, by the prefix of its folders.
        protocols: The folds of each protocol. No validation folds means held-out rooms.
    """

    arrays: ClassVar[Mapping[str, str]] = {"foa": "foa", "mic": "tetra"}
    protocols: Mapping[str, Folds]
    class_names: Sequence[str]
    example_name = "fold{}_room1_mix001"

    def __init__(
        self,
        root: Path,
        format: Literal["foa", "mic", "stereo"] | None = None,
        array: ArraySpec | None = None,
        protocol: Literal["standard", "evaluation", "select-on-test"] = "standard",
        label_format: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.root, name = root.expanduser(), type(self).__name__
        self.label_format = label_format
        if protocol not in self.protocols:
            raise UserError(
                f"{name} has no protocol {protocol}. Use {' or '.join(self.protocols)}."
            )
        self.folds, own = self.protocols[protocol], self.root / ARRAY_FILE
        given = load_array(array or own) if array or own.is_file() else None
        audio = find(self.root, AUDIO_SUFFIXES)
        kinds = sorted(self.arrays, key=lambda kind: given != load_array(self.arrays[kind]))
        for self.format in [format] if format else kinds:
            if paths := [path for path in audio if self._is_in_format(path)]:
                break
        else:
            folders = " or ".join(f"{kind}*/" for kind in ([format] if format else kinds))
            raise UserError(f"{root}: it has no audio in {folders}. Unpack the dataset there.")
        self.array = given or load_array(self.arrays[self.format])
        self.classes = listed_classes(self.root) or list(self.class_names)
        self.clips = self._clips(paths)
        if not self.clips:
            raise UserError(self.why_empty("train"))
        self.sample_rate = AudioFile(paths[0]).sample_rate

    def _is_in_format(self, path: Path) -> bool:
        folders = path.relative_to(self.root).parent.parts
        return any(re.fullmatch(rf"{self.format}(_.*)?", folder.lower()) for folder in folders)

    def _key(self, path: Path) -> str:
        """What an audio file and its label file have in common."""
        return path.stem

    def _fold_of(self, path: Path) -> int:
        found = re.match(r"(?:fold|split)(\d+)_", path.stem)
        return int(found[1]) if found else EVALUATION

    def _clips(self, paths: list[Path]) -> list[Clip]:
        labels: dict[str, Path] = {}
        for table in find(self.root, TABLE_SUFFIXES):
            folders = table.relative_to(self.root).parent.parts
            is_labels = any(
                each.lower().startswith(("metadata", "desc", "labels")) for each in folders
            )
            if is_labels and labels.setdefault(self._key(table), table) != table:
                raise UserError(
                    f"{table}: {labels[self._key(table)]} has the same name. Keep one dataset "
                    "in --data.root, and add others with --data.extra."
                )
        clips = []
        for path in paths:
            if self._key(path) in labels:
                clips.append(Clip(path, labels[self._key(path)], self._fold_of(path)))
            elif self._fold_of(path) != EVALUATION:
                raise UserError(f"{path}: it has no label file. Unpack the metadata archive too.")
        return clips

    def _audio(self, path: Path) -> Audio:
        return AudioFile(path)

    def _read(self, clips: list[Clip]) -> list[Recording]:
        recordings = []
        for clip in clips:
            audio = self._audio(clip.audio)
            events = read_events(
                clip.labels,
                format=self.label_format,
                edition=self.edition,
                classes=self.classes,
                option="--data.label_format",
            )
            group = clip.scene.relative_to(self.root).as_posix()
            recordings.append(
                Recording(audio.name, audio, events, self.array, group, is_trusted=True)
            )
        return recordings

    def _validation_clips(self, clips: list[Clip]) -> set[Clip]:
        """Whole rooms of the last training fold, the recorded one, or else whole scenes."""
        real = [clip for clip in clips if clip.fold == max(each.fold for each in clips)]
        by_room = len({clip.room for clip in real}) > 1
        groups: dict[str, list[Clip]] = {}
        for clip in real:
            groups.setdefault(clip.room if by_room else Path(clip.scene).name, []).append(clip)
        wanted, held = HELD_OUT_SHARE * len(real), set[Clip]()
        members = [*groups.values()]
        for at in shuffled([*groups]):
            if abs(len(held) + len(members[at]) - wanted) < abs(len(held) - wanted):
                held.update(members[at])
        return held or set(min(members, key=len) if len(members) > 1 else ())

    def load(self, split: str) -> list[Recording]:
        train, val, test = ([c for c in self.clips if c.fold in folds] for folds in self.folds)
        if not self.folds[1]:
            held = self._validation_clips(train)
            train, val = [c for c in train if c not in held], [c for c in train if c in held]
        return self._read({"train": train, "val": val, "test": test}[split])

    def why_empty(self, split: str) -> str:
        folds = self.folds[SPLITS.index(split)] or self.folds[0]
        wanted = " or ".join(f"{self.example_name.format(fold)}.wav" for fold in folds)
        if EVALUATION in folds:
            wanted = "the evaluation set's files"
        return (
            f"{self.root}: it has too few recordings for the {split} split, which takes names like "
            f"{wanted}, each with its labels in a metadata folder. For other names, use "
            "--data recordings."
        )

    def everything(self) -> list[Recording]:
        return self._read([clip for clip in self.clips if "dev-test" not in str(clip.audio.parent)])

    def extra_source(self, folder: Path) -> config.Tree:
        if not (any(folder.glob("**/metadata*")) or any(folder.glob("**/labels/"))):
            return super().extra_source(folder)
        return {"name": self.spec["name"], "root": folder, "format": self.format}
