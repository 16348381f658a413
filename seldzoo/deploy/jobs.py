"""Which audio files to predict on, and where their results go."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.events.dialects import DIALECTS, SUBMISSIONS
from seldzoo.events.writing import check_format
from seldzoo.io.files import AUDIO_SUFFIXES, find, name_of

PREDICTED_HEADER = r"start,end,label,[a-z,]*confidence[a-z,]*"


@dataclass(frozen=True)
class Job:
    audio: Path
    table: Path | None
    picture: Path | None


def _own_line(format: str) -> str:
    """A pattern for a line that `predict` writes in this format."""
    if format == "audacity":
        return r"(\d+\.\d{4}00\t){2}.*"
    if dialect := DIALECTS.get(SUBMISSIONS.get(format, format)):
        return dialect.header or ",".join([r"-?[\d.]+"] * len(dialect.columns))
    return PREDICTED_HEADER


def _may_be_labels(table: Path, audio: Path, format: str) -> bool:
    """Labels lie beside the audio or in DCASE's metadata, or differ in form from predictions."""
    folder = table.parent.resolve()
    if folder == audio.parent.resolve() or "metadata" in (folder.parent.name + folder.name).lower():
        return True
    lines = table.read_text("utf-8", "replace").splitlines()
    if lines in ([], ["start,end,label"]) or re.fullmatch(PREDICTED_HEADER, lines[0]):
        return False
    checked = lines if format == "audacity" else lines[:1]  # any of them may have been moved
    return not all(re.fullmatch(_own_line(format), line) for line in checked)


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
