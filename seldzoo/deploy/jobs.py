"""Which audio files to predict on, and where their results go."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seldzoo.errors import UserError
from seldzoo.events.columns import column_names, is_header
from seldzoo.events.writing import check_format
from seldzoo.files import AUDIO_SUFFIXES, find, name_of


@dataclass(frozen=True)
class Job:
    audio: Path
    table: Path | None
    picture: Path | None


def _may_be_labels(table: Path, audio: Path, format: str) -> bool:
    """Labels lie beside the audio or in DCASE's metadata, or have a header without confidence."""
    folder = table.parent.resolve()
    if folder == audio.parent.resolve() or "metadata" in (folder.parent.name + folder.name).lower():
        return True
    if format in ("audacity", "event-list"):  # our own have no confidence either
        return False
    rows = (
        re.split(r"[,;\t|]", line) for line in table.read_text("utf-8-sig", "replace").splitlines()
    )
    names = next((column_names(tuple(row)) for row in rows if is_header(row)), ())
    return "start" in names and "confidence" not in names and any(map(any, rows))


def plan_outputs(sources: Sequence[Path], out: Path | None, format: str, plot: bool) -> list[Job]:
    """A job for each audio file in `sources`. No two write the same file, and none a label file."""
    check_format(format)
    if out is None and format != "events":
        raise UserError(f"--format {format} is for files. Give --out a folder for them.")
    audio = []
    for source in sources:
        found = find(source, AUDIO_SUFFIXES) if source.is_dir() else [source]
        if not found:
            raise UserError(f"{source}: it holds no audio files. Check the path.")
        audio += found
    jobs, owners = [], dict[str, Path]()
    for path in dict.fromkeys(audio):
        table = out and out / (path.stem + (".txt" if format == "audacity" else ".csv"))
        picture = (out or Path()) / f"{path.stem}.png" if plot else None
        if (table or picture) and owners.setdefault(name_of(path), path) != path:
            raise UserError(
                f"{path} and {owners[name_of(path)]} would both be written to "
                f"{table or picture}. Rename one, or predict on them separately."
            )
        if table and table.exists() and _may_be_labels(table, path, format):
            raise UserError(
                f"{table}: this may be the labels of {path.name}. Choose another --out."
            )
        if picture and not out and picture.exists():
            raise UserError(f"{picture}: it exists already. Remove it, or give --out a folder.")
        jobs.append(Job(path, table, picture))
    return jobs
