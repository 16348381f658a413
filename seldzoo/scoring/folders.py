"""Finding and reading the label files of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.events import Events, read_events
from seldzoo.io.files import AUDIO_SUFFIXES, TABLE_SUFFIXES, by_name, find, name_of


@dataclass(frozen=True)
class LabelFiles:
    """One side of an evaluation."""

    paths: list[Path]
    predicted: bool
    format: str | None
    edition: str | None

    def read(self, classes: Sequence[str] | None = None) -> list[Events]:
        option = "--predicted-format" if self.predicted else "--reference-format"
        return [
            read_events(
                path,
                format=self.format,
                edition=self.edition,
                predicted=self.predicted,
                classes=classes,
                option=option,
            )
            for path in self.paths
        ]


def label_files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    if not source.exists():
        raise UserError(f"{source}: there is no such file or folder. Check the path.")
    return find(source, TABLE_SUFFIXES)


def pair_files(reference: Path, predicted: Path) -> tuple[list[Path], list[Path]]:
    """Each reference file, and the prediction of the same name; folders settle equal names."""
    references = label_files(reference)
    if not references:
        raise UserError(f"{reference}: it holds no .csv label files. Check the path.")
    if reference.is_file() and predicted.is_file():
        return references, [predicted]
    namesakes = by_name(label_files(predicted))
    partners: dict[Path, Path] = {}
    for path in references:
        found = namesakes[name_of(path)]
        if not found:
            raise UserError(
                f"{path}: there is no prediction of that name in {predicted}. "
                "Add one; an empty file means silence."
            )
        found = [each for each in found if each.stem == path.stem] or found
        if len(found) > 1:
            folder = path.parent.relative_to(reference) if reference.is_dir() else None
            found = [each for each in found if each.parent.relative_to(predicted) == folder]
        if len(found) != 1 or found[0] in partners:
            raise UserError(
                f"{path}: several files are called {path.stem}. "
                "Rename them, or lay out both folders alike."
            )
        partners[found[0]] = path
    if spare := sum(map(len, namesakes.values())) - len(partners):
        log.info("%d files in %s have no reference, and are not scored.", spare, predicted)
    return references, list(partners)


def add_durations(paths: Sequence[Path], tables: Sequence[Events]) -> None:
    """Take each recording's length from the audio file beside its labels, if there is one."""
    from seldzoo.io.audio import AudioFile

    audio = {
        each.with_suffix(""): each
        for folder in {path.parent for path in paths}
        for each in folder.iterdir()
        if each.suffix.lower() in AUDIO_SUFFIXES
    }
    for path, events in zip(paths, tables, strict=False):
        if path.with_suffix("") in audio:
            events.duration_s = AudioFile(audio[path.with_suffix("")]).duration_s
