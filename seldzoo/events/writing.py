"""`Events` as an event table, a DCASE label file, or a file for Audacity, Raven or pyannote."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import fold_to_front
from seldzoo.events.classes import known_class_numbers
from seldzoo.events.dialects import DIALECTS, SUBMISSIONS, Dialect, frame_length_s
from seldzoo.events.table import COLUMNS, TEXT_COLUMNS, Events
from seldzoo.io.files import PathLike, write_text

SUFFIXES = {"audacity": ".txt", "raven": ".Table.1.selections.txt", "rttm": ".rttm"}  # else .csv
FORMATS = ("events", *SUFFIXES, "event-list", *SUBMISSIONS, *DIALECTS)
DECIMALS = {"start": 7, "end": 7, "azimuth": 4, "elevation": 4, "distance": 4, "confidence": 3}
HALF_VIEW_DEG = 50  # of the 2025 challenge's video


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise UserError(f"There is no format {format!r}. {suggest(format, FORMATS)}")


def write_events(
    events: Events, path: PathLike, format: str, classes: Sequence[str], sample_rate: int
) -> None:
    check_format(format := str(format))
    if format == "events":
        names = [name for name in COLUMNS if name in COLUMNS[:3] or events.has(name)]
        text = _table(events, names, names)
    elif format == "event-list":
        _require(events, format, ["azimuth", "elevation", "distance"])
        header = ["sound_event_recording", "start_time", "end_time", "ele", "azi", "dist"]
        text = _table(events, ["label", "start", "end", "elevation", "azimuth", "distance"], header)
    elif format == "audacity":
        text = _audacity(events.merged())
    elif format == "raven":
        text = _raven(events.merged(), sample_rate)
    elif format == "rttm":
        text = _rttm(events.merged(), Path(path).stem)
    else:
        text = _frames(events, format, DIALECTS[SUBMISSIONS.get(format, format)], classes)
    write_text(path, text)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "'")) else cell


def _table(events: Events, names: list[str], header: list[str]) -> str:
    def cells(name: str) -> list[str]:
        column = getattr(events, name)
        if name in TEXT_COLUMNS:
            return [as_text(cell) for cell in column.tolist()]
        values = (column.round(DECIMALS.get(name, 0)) + 0.0).tolist()
        return [f"{value:.14g}" if value == value else "" for value in values]

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *zip(*map(cells, names), strict=True)])
    return text.getvalue()


def _audacity(events: Events) -> str:
    def line(row: dict) -> str:
        words = [*row["label"].split(), row.get("sector", "")]
        words += [
            f"{name[:2]} {row[name]:z.0f}" for name in ("azimuth", "elevation") if name in row
        ]
        words += [f"track {row['track']}"] if row.get("track", -1) >= 0 else []
        return f"{row['start']:.6f}\t{row['end']:.6f}\t{' '.join(filter(None, words))}\n"

    return "".join(map(line, events))


def _raven(events: Events, sample_rate: int) -> str:
    extras = [name for name in ("azimuth", "elevation", "track", "confidence") if events.has(name)]
    header = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"]
    rows = [[*header, "High Freq (Hz)", "Annotation", *map(str.title, extras)]]
    for number, (row, name) in enumerate(zip(events, events.names.tolist(), strict=True), 1):
        times = (f"{row[edge]:.6f}" for edge in ("start", "end"))
        band, label = ("0", f"{sample_rate / 2:g}"), as_text(" ".join(name.split()))
        more = (f"{round(row[each], 2):zg}" if each in row else "" for each in extras)
        rows.append([str(number), "Spectrogram 1", "1", *times, *band, label, *more])
    return "".join("\t".join(cells) + "\n" for cells in rows)


def _rttm(events: Events, recording: str) -> str:
    """Each source is a speaker, called by its name and track. Fields hold no spaces."""

    def line(row: dict, name: str) -> str:
        speaker = "_".join([*name.split(), *([str(row["track"])] if "track" in row else [])])
        times = f"{row['start']:.3f} {row['end'] - row['start']:.3f}"
        return f"SPEAKER {'_'.join(recording.split())} 1 {times} <NA> <NA> {speaker} <NA> <NA>\n"

    return "".join(map(line, events, events.names.tolist()))


def _require(events: Events, format: str, names: Sequence[str]) -> None:
    for name in names:
        if np.isnan(getattr(events, name)).any():
            raise UserError(
                f"The format {format} needs every event's {name}, which these lack. "
                "Use a format without it, such as events, or a model that estimates it."
            )


def _class_numbers(events: Events, classes: Sequence[str]) -> np.ndarray:
    if len(classes):
        return known_class_numbers(events.label, classes)
    for name in events.label[~np.char.isdecimal(events.label)][:1].tolist():
        raise UserError(f"DCASE formats number the classes. Pass classes= with {name!r} in it.")
    return events.label.astype(int)


def _frames(events: Events, format: str, dialect: Dialect, classes: Sequence[str]) -> str:
    if format == "2023-baseline":  # which has a column for the distance, and does not read it
        events = events.replace(distance=0)
    _require(events, format, [name for name in ("azimuth", "distance")
                              if name == "azimuth" or name in dialect.columns])  # fmt: skip
    azimuth = fold_to_front(events.azimuth) if "onscreen" in dialect.columns else events.azimuth
    in_view = np.abs(azimuth) <= HALF_VIEW_DEG
    columns = {
        "label": _class_numbers(events, classes),
        "track": np.nan_to_num(events.track),
        "azimuth": azimuth,
        "elevation": np.nan_to_num(events.elevation),
        "distance": events.distance / dialect.distance_unit_m,
        "onscreen": np.where(np.isnan(events.onscreen), in_view, events.onscreen),
        **dict(zip("xyz", events.vectors.T, strict=True)),
    }
    rows, frames = events.frames(frame_length_s(format))
    table = np.column_stack([frames, *(columns[name][rows] for name in dialect.columns[1:])])
    table = table[np.argsort(frames, kind="stable")]
    fractional = {"x", "y", "z"} | ({"distance"} if dialect.distance_unit_m == 1 else set())
    whole = [name not in fractional for name in dialect.columns]
    text = io.StringIO()
    np.savetxt(
        text,
        np.where(whole, table.round(), table),
        fmt=["%d" if is_whole else "%.6f" for is_whole in whole],
        delimiter=",",
        header=dialect.header,
        comments="",
    )
    return text.getvalue()
