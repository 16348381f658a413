"""The label file that belongs to each recording in a folder."""

from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.events.reading import read_events
from seldzoo.events.table import Events
from seldzoo.io.audio import Audio
from seldzoo.io.channel_files import take_of
from seldzoo.io.files import AUDIO_SUFFIXES, TABLE_SUFFIXES, by_name, find, name_of

LABEL_OVERHANG_S = 1.0  # labels in whole seconds may end that much after the audio


def has_label_files(root: Path) -> bool:
    """Whether some audio under `root` has a table of its name, or Audacity's or Raven's text."""
    paths = find(root) if root.is_dir() else []
    names = {name_of(take_of(each)) for each in paths if each.suffix.lower() in AUDIO_SUFFIXES}
    tables = [each for each in paths if name_of(each) in names]
    return any(each.suffix.lower() in TABLE_SUFFIXES or _has_times(each) for each in tables)


def _has_times(path: Path) -> bool:
    """Text beside a clip is more often a note or a transcript."""
    try:
        return path.suffix.lower() == ".txt" and len(read_events(path)) > 0
    except UserError:
        return False


def label_files(root: Path, audio: list[Path]) -> list[Path]:
    """The table beside each audio file or, failing that, the only one of its name."""
    tables = by_name(find(root, {*TABLE_SUFFIXES, ".txt"}))
    partners: dict[Path, Path] = {}
    for path in map(take_of, audio):
        # Audacity and Raven export text files, but beside a table one is only a note.
        namesakes = tables[name_of(path)]
        namesakes = [each for each in namesakes if each.suffix.lower() != ".txt"] or namesakes
        found = [each for each in namesakes if each.parent == path.parent] or namesakes
        if len(found) != 1:
            raise UserError(
                f"{path}: it has {'several label files' if found else 'no label file'}. "
                f"Put one {path.stem}.csv beside it; an empty one means silence."
            )
        if found[0] in partners:
            raise UserError(
                f"{path}: it would share {found[0]} with {partners[found[0]]}. "
                "Give each recording a label file of its own, or remove the copy."
            )
        partners[found[0]] = path
    return list(partners)


def read_labels(path: Path, audio: Audio, format: str | None, classes: list[str] | None) -> Events:
    events = read_events(path, format=format, classes=classes, option="--data.label_format")
    if events.length_s > audio.duration_s + LABEL_OVERHANG_S:
        raise UserError(
            f"{path}: a label ends at {events.length_s:g} s, past the end of the audio at "
            f"{audio.duration_s:.1f} s. Check that times are in seconds, and that the files match."
        )
    return events
