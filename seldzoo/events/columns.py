"""What the cells of a header mean, and what values their columns may hold."""

import difflib
import re
from functools import cache

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.events.classes import canonical
from seldzoo.events.sheet import Sheet
from seldzoo.events.table import COLUMNS, Events

ALIASES = {
    "start": "start_time onset begin",
    "end": "end_time offset stop",
    "label": "class event event_label sound_event_recording",
    "azimuth": "azi az",
    "elevation": "ele el",
    "distance": "dist",
    "track": "source",
}


NAMES = {name: name for name in (*COLUMNS, "frame", "x", "y", "z")} | {
    alias: name for name, aliases in ALIASES.items() for alias in aliases.split()
}


UNITS = {
    **dict.fromkeys(["s", "sec", "seconds", "deg", "degrees", "°", "m", "metres", "meters"], 1.0),
    **{"ms": 1e-3, "mm": 1e-3, "cm": 1e-2, "rad": 180 / np.pi},
}


def _name_and_unit(cell: str) -> tuple[str, str]:
    """`Start time (s)` gives `start_time` and `s`."""
    name, _, unit = re.sub(r"[\[(]", "(", cell.lstrip("#")).partition("(")
    name = canonical(name)
    stem, _, suffix = name.rpartition("_")
    if not unit and stem in NAMES and suffix in UNITS:
        return stem, suffix
    return name, unit.rstrip("]) ").strip().lower()


@cache
def column_names(header: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(NAMES.get(_name_and_unit(cell)[0], "") for cell in header)


def is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and len({*column_names(tuple(cells))} - {""}) >= 3


def unit_of(sheet: Sheet, column: int, default: float = 1.0) -> float:
    unit = _name_and_unit(sheet.header[column])[1]
    if unit and unit not in UNITS:
        raise UserError(f"{sheet.path}: the unit of {sheet.header[column]!r} is unknown. "
                        "Use seconds, degrees and metres.")  # fmt: skip
    return UNITS.get(unit, default)


def check_header(sheet: Sheet, names: tuple[str, ...]) -> None:
    for cell, name in zip(sheet.header, names, strict=True):
        if name and names.count(name) > 1:
            raise UserError(f"{sheet.path}: two columns mean {name!r}. Rename or remove one.")
        if not name and (near := difflib.get_close_matches(canonical(cell), COLUMNS, 1, 0.8)):
            raise UserError(f"{sheet.path}: {cell!r} is no column. Did you mean {near[0]!r}?")


def checked(sheet: Sheet, events: Events) -> Events:
    start, end = events.start, events.end
    sheet.require(events.label != "", lambda row: "the label is empty. Name the class.")
    if events.label[-1].lower().rstrip(":") in ("total", "sum"):
        sheet.fail(-1, "this looks like a spreadsheet's row of totals. Remove it.")
    sheet.require(start >= 0, lambda row: f"the start is {start[row]:g}. Times count from 0.")
    sheet.require(end > start, lambda row: f"the end ({end[row]:g}) must be after the start.")
    sheet.require(
        end <= limits.RECORDING_S,
        lambda row: f"{end[row]:g} s is past the limit of {limits.RECORDING_S} s. Use seconds.",
    )
    check_places(sheet, events, "Angles are in degrees and distances in metres.")
    return events


def check_places(sheet: Sheet, events: Events, way_out: str) -> None:
    azimuth, elevation, distance = events.azimuth, events.elevation, events.distance
    wrong = (np.abs(azimuth) > 360) | (np.abs(elevation) > 90) | (distance < 0)

    def problem(row: int) -> str:
        if abs(azimuth[row]) > 360:
            return f"an azimuth of {azimuth[row]:g} is impossible. {way_out}"
        if abs(elevation[row]) > 90:
            return f"an elevation of {elevation[row]:g} is impossible. {way_out}"
        return f"a distance cannot be negative. {way_out}"

    sheet.require(~wrong, problem)
