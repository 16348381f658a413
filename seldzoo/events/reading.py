"""Label files of every dialect become `Events` here, in their own row order."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import to_angles
from seldzoo.events.annotations import as_event_table, headerless_export
from seldzoo.events.classes import canonical, class_numbers
from seldzoo.events.columns import check_header, checked, column_names, is_header, scaled, unit_of
from seldzoo.events.dialects import (
    SUBMISSIONS,
    Dialect,
    usual_dialect,
)
from seldzoo.events.event_lists import (
    SOURCE_COLUMN,
    class_of_source,
    is_event_list,
    read_event_list,
)
from seldzoo.events.frame_files import check_not_vectors, dialect_named, read_frames
from seldzoo.events.sheet import UNKNOWN_CELLS, Sheet, parse_sheet
from seldzoo.events.table import COLUMNS, Events
from seldzoo.io.files import PathLike, read_text


def read_events(
    path: PathLike,
    *,
    format: str | None = None,
    edition: str | None = None,
    predicted: bool = False,
    classes: Sequence[str] | None = None,
    option: str = "format",
) -> Events:
    """Read an event table or a DCASE label file. An empty file means silence.

    Args:
        path: A CSV file, or an export of Audacity, Raven, Praat or ELAN.
        format: The dialect of a file without a header, if it is not the usual one.
        edition: The challenge year, which settles the frame length and the usual dialect.
        predicted: Whether this is a system's output, which also bears on the usual dialect.
        classes: The names of numbered classes. Any other class is then an error.
        option: What the caller calls `format`, for error messages.
    """
    by_file = read_events_by_file(
        path, format=format, edition=edition, predicted=predicted, classes=classes, option=option
    )
    if len(by_file) > 1:
        raise UserError(
            f"{path}: it has the events of {len(by_file)} files, such as {next(iter(by_file))}. "
            "Give each recording a table of its own."
        )
    return next(iter(by_file.values()))


def read_events_by_file(path: PathLike, **options: Any) -> dict[str, Events]:
    """As `read_events`, by the names in a table's `filename` column, or else under ""."""
    text = read_text(path)
    sheet = headerless_export(str(path), text) or parse_sheet(str(path), text, is_header)
    sheet = as_event_table(sheet)
    names = column_names(tuple(sheet.header))
    if "file" not in names or not len(sheet.cells):
        return {"": _read_sheet(sheet, **options)}
    files = sheet.text(names.index("file"))
    sheet.require(files != "", lambda row: "the file is not named. Name it in every row.")
    # A file that is listed with nothing else is silent.
    told = [at for at, name in enumerate(names) if name in ("start", "end", "frame", "label")]
    has_event = (sheet.cells[:, told] != "").any(1) if sheet.cells.dtype.kind == "U" else None
    rows: dict[str, list[int]] = {}
    for row, file in enumerate(files.tolist()):
        rows.setdefault(file, []).extend([row] * bool(has_event is None or has_event[row]))
    if len(rows) > 1 and "selection" in names and "file_offset" not in names:
        raise UserError(
            f"{path}: Raven times these selections from the start of the first file. "
            "Export the table again with the measurement File Offset (s)."
        )
    return {
        file: _read_sheet(sheet.rows(np.array(at, int)), **options) for file, at in rows.items()
    }


def _read_sheet(
    sheet: Sheet,
    format: str | None = None,
    edition: str | None = None,
    predicted: bool = False,
    classes: Sequence[str] | None = None,
    option: str = "format",
) -> Events:
    path = sheet.path
    if not len(sheet.cells):
        return Events()
    edition = format[:4] if format in SUBMISSIONS else edition
    names = column_names(tuple(sheet.header))
    if is_event_list(sheet):
        events = read_event_list(sheet)
    elif {"start", "end", "label"} <= {*names}:
        events = read_table(sheet, names)
    elif {"frame", "label"} <= {*names}:
        unit_m = unit_of(sheet, names.index("distance"), 0.01) if "distance" in names else 0.01
        dialect = dialect_named(format, option) if format else Dialect(names, unit_m)
        events = read_frames(sheet, Dialect(names, dialect.distance_unit_m), edition, option)
    elif sheet.header:
        missing = next(name for name in ("start", "end", "label") if name not in names)
        present = ", ".join(sheet.header)
        raise UserError(
            f"{path}: the header has no column {missing!r}, only {present}. "
            "An event table needs start, end and label."
        )
    else:
        width = sheet.cells.shape[1]
        name = format or usual_dialect(width, edition, predicted)
        if not format and name == "track-polar-cm" and _is_spatial_scapers(sheet):
            name = "track-polar-m"
        if name is None or len(dialect_named(name, option).columns) != width:
            wanted = (
                f"{name} is {dialect_named(name, option)}" if name else "DCASE labels have 4 to 7"
            )
            sheet.fail(0, f"there are {width} columns and no header, but {wanted}.")
        if not format:
            check_not_vectors(sheet, dialect_named(name, option), option)
        return read_frames(sheet, dialect_named(name, option), edition, option, classes)
    return events if classes is None else _in_classes(sheet, events, classes)


def _is_spatial_scapers(sheet: Sheet) -> bool:
    """It writes to a folder `labels`, with distances in metres. Centimetres are whole numbers."""
    if PurePath(sheet.path).parent.name != "labels":
        return False
    distances = sheet.numbers(5, "distance")
    return bool((distances % 1).any() and distances.max() < 20)


def read_table(sheet: Sheet, names: tuple[str, ...]) -> Events:
    # A `source` is DCASE's word for a track, but in a typed table it may be who spoke.
    names = tuple(
        "" if canonical(cell) == "source" and not sheet.holds_numbers(column) else name
        for column, (cell, name) in enumerate(zip(sheet.header, names, strict=True))
    )
    check_header(sheet, names)
    columns = {}
    for column, name in enumerate(names):
        if name == "label":
            cells = [" ".join(cell.split()) for cell in sheet.text(column).tolist()]
            printable = np.array([not re.search(r"[\x00-\x1f]", cell) for cell in cells])
            sheet.require(printable, lambda _: "the label has control characters. Remove them.")
            if canonical(sheet.header[column]) == SOURCE_COLUMN:
                cells = [*map(class_of_source, cells)]
            columns[name] = np.array([re.sub(r"^'(?=[=+\-@'])", "", cell) for cell in cells])
        elif name == "sector":
            cells = [canonical(cell) for cell in sheet.text(column).tolist()]
            columns[name] = np.array(["" if cell in UNKNOWN_CELLS else cell for cell in cells])
        elif name in (*COLUMNS, "x", "y", "z", "file_offset"):
            columns[name] = scaled(sheet, column, name, name in ("start", "end", "file_offset"))
    if (offset := columns.pop("file_offset", None)) is not None:
        columns["start"], columns["end"] = offset, offset + columns["end"] - columns["start"]
    if axes := [columns.pop(axis) for axis in "xyz" if axis in columns]:
        if len(axes) < 3 and "azimuth" not in columns:
            raise UserError(f"{sheet.path}: a direction needs all of x, y and z, or an azimuth.")
        if "azimuth" not in columns:
            columns["azimuth"], columns["elevation"] = to_angles(np.stack(axes, 1)).T
    return checked(sheet, Events(**columns))  # type: ignore[arg-type]


def _in_classes(sheet: Sheet, events: Events, classes: Sequence[str]) -> Events:
    numbers = class_numbers(events.label, classes)
    sheet.require(
        numbers >= 0,
        lambda row: (
            f"class {str(events.label[row])!r} is out of range. "
            f"{suggest(events.label[row], classes)}"
        ),
    )
    return events.replace(label=np.array(classes, str)[numbers])
