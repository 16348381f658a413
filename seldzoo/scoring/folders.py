"""Finding the label files of an evaluation, reading them, and pairing their recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.events import Events
from seldzoo.events.classes import class_numbers, known_class_numbers
from seldzoo.events.reading import read_events_by_file
from seldzoo.io.files import AUDIO_SUFFIXES, TABLE_SUFFIXES, find, name_of
from seldzoo.io.splits import CLASSES_FILE, TRAIN_ONLY_FILE, listed_classes


@dataclass(frozen=True)
class Labelled:
    """One recording's events. `name` is what the other side knows it by."""

    name: Path
    file: Path
    events: Events


class Side:
    """The references or the predictions: a label file, or a folder of them."""

    def __init__(
        self, source: Path, predicted: bool, format: str | None, edition: str | None
    ) -> None:
        self.source, self.paths = source, _label_files(source)
        self.classes = listed_classes(source)
        option = "--predicted-format" if predicted else "--reference-format"
        self._reading = {"format": format, "edition": edition, "predicted": predicted}
        self._reading["option"] = option
        self.lists_files = False  # whether its tables name their recordings

    def read(self, paths: Sequence[Path]) -> list[Labelled]:
        found = []
        for path in paths:
            by_file = read_events_by_file(path, **self._reading)  # type: ignore[arg-type]
            # A table of one recording among many tables goes by its own name.
            if "" in by_file or len(by_file) == 1 < len(self.paths):
                name = path.relative_to(self.source) if path != self.source else Path(path.name)
                found.append(Labelled(name, path, *by_file.values()))
                continue
            self.lists_files = True
            for file, events in by_file.items():
                name = Path(PureWindowsPath(file).as_posix())
                found.append(Labelled(name if name.suffix else Path(f"{name}.wav"), path, events))
        return found

    def named(self, labelled: Labelled, classes: Sequence[str] | None) -> Events:
        """The events, with class numbers named by `classes.txt`, and all spelt as in `classes`."""
        events = labelled.events
        for names, is_strict in ((self.classes, False), (classes, True)):
            if names:
                numbers = class_numbers(events.label, names)
                if is_strict and (numbers < 0).any():  # read it again, to point at the line
                    read_events_by_file(labelled.file, **self._reading, classes=names)
                    known_class_numbers(events.label, names)
                label = np.where(numbers < 0, events.label, np.array(names, str)[numbers])
                events = events.replace(label=label)
        return events


def _label_files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    if not source.exists():
        raise UserError(f"{source}: there is no such file or folder. Check the path.")
    # Audacity and Raven export text files, but beside tables those are only notes.
    return find(source, TABLE_SUFFIXES) or [
        each for each in find(source, {".txt"}) if each.name not in (CLASSES_FILE, TRAIN_ONLY_FILE)
    ]


def pair_up(reference: Side, predicted: Side) -> tuple[list[Labelled], list[Labelled]]:
    """Each reference, and the prediction of the same name; folders settle equal names."""
    references = reference.read(reference.paths)
    if not references:
        raise UserError(f"{reference.source}: it holds no .csv label files. Check the path.")
    wanted = {name_of(each.name) for each in references}
    paths = [path for path in predicted.paths if name_of(path) in wanted] or predicted.paths[:1]
    predictions = predicted.read(predicted.paths if len(predicted.paths) == 1 else paths)
    are_files = reference.source.is_file() and predicted.source.is_file()
    if are_files and not (reference.lists_files and predicted.lists_files):
        if len(references) == len(predictions) == 1:
            return references, predictions
        predicted.lists_files |= not any(len(each.events) for each in predictions)

    namesakes = defaultdict[str, list[Labelled]](list)
    for each in predictions:
        namesakes[name_of(each.name)].append(each)
    partners, taken = [], set()
    for own in references:
        partner = _partner(own, namesakes[name_of(own.name)], predicted)
        if id(partner) in taken:
            raise _several(own)
        taken.add(id(partner))
        partners.append(partner)
    spare = [each for each in predictions if id(each) not in taken and len(each.events)]
    if reference.lists_files and predicted.lists_files:  # a table has no row for a silent file
        silent = [Labelled(each.name, reference.source, Events()) for each in spare]
        return references + silent, partners + spare
    if unscored := len(spare) + len(predicted.paths) - len({each.file for each in predictions}):
        log.info(
            "%d files in %s have no reference, and are not scored.", unscored, predicted.source
        )
    return references, partners


def _partner(own: Labelled, found: list[Labelled], predicted: Side) -> Labelled:
    if not found and predicted.lists_files:
        return Labelled(own.name, predicted.source, Events())
    if not found:
        raise UserError(
            f"{_title(own)}: there is no prediction of that name in {predicted.source}. "
            "Add one; an empty file means silence."
        )
    found = [each for each in found if each.name.stem == own.name.stem] or found
    if len(found) > 1:
        found = [each for each in found if each.name.parent == own.name.parent]
    if len(found) != 1:
        raise _several(own)
    return found[0]


def _title(own: Labelled) -> str:
    return str(own.file) if own.file.name == own.name.name else f"{own.file}, {own.name}"


def _several(own: Labelled) -> UserError:
    return UserError(
        f"{_title(own)}: several files are called {own.name.stem}. "
        "Rename them, or lay out both folders alike."
    )


def add_durations(references: Sequence[Labelled], tables: Sequence[Events]) -> None:
    """Take each recording's length from the audio file beside its labels, if there is one."""
    from seldzoo.io.audio_files import AudioFile

    audio = {
        each.with_suffix(""): each
        for folder in {own.file.parent for own in references}
        for each in folder.iterdir()
        if each.suffix.lower() in AUDIO_SUFFIXES
    }
    for own, events in zip(references, tables, strict=True):
        if path := audio.get(own.file.with_name(own.name.name).with_suffix("")):
            events.duration_s = AudioFile(path).duration_s
