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

# Our columns, and what typed tables, DCASE, Raven, Praat and ELAN call them.
ALIASES = {
    "start": "start_time onset begin begin_time tmin",
    "end": "end_time offset stop tmax",
    "label": "class event event_label sound_event_recording active_class_index class_index",
    "azimuth": "azi azim az azimuth_angle doa doa_azimuth",
    "elevation": "ele elev el elevation_angle doa_elevation",
    "distance": "dist",
    "track": "source source_number_index track_number_index track_index",
    "frame": "frame_number frame_index",
    "file": "filename file_name audio_file audio_filename begin_file",
    "file_offset": "",
    "selection": "",
    "duration": "",
}
NAMES = {name: name for name in (*COLUMNS, *ALIASES, "x", "y", "z")} | {
    alias: name for name, aliases in ALIASES.items() for alias in aliases.split()
}
# These stand in for a column only in a table that lacks it, and are else notes.
STAND_INS = {"label": ("annotation", "text", "species", "common_name")}
# A column with such a word holds a direction, in a convention that its name leaves open.
DIRECTION_WORDS = {
    "azimuth": {"azimuth", "azim", "azi", "doa", "angle", "direction", "bearing", "theta", "phi"},
    "elevation": {"elevation", "elev", "colatitude", "zenith", "inclination", "theta", "phi"},
}
UNITS = {
    **dict.fromkeys(["s", "sec", "seconds", "deg", "degrees", "°", "m", "metres", "meters"], 1.0),
    **dict.fromkeys(["ss.msec", "hh:mm:ss.ms"], 1.0),  # ELAN's
    **{"ms": 1e-3, "msec": 1e-3, "mm": 1e-3, "cm": 1e-2, "rad": 180 / np.pi},
}


def _name_and_unit(cell: str) -> tuple[str, str]:
    """`Start time (s)` gives `start_time` and `s`, and so does ELAN's `Start time - s`."""
    name, _, unit = re.sub(r"[\[(]| - ", "(", cell.lstrip("#")).partition("(")
    name = canonical(name)
    stem, _, suffix = name.rpartition("_")
    if not unit and stem in NAMES and suffix in UNITS:
        return stem, suffix
    return name, unit.rstrip("]) ").strip().lower()


@cache
def column_names(header: tuple[str, ...]) -> tuple[str, ...]:
    """What each cell of a header means, or "" for a column that is not read."""
    typed = [_name_and_unit(cell)[0] for cell in header]
    names = [NAMES.get(name, "") for name in typed]
    for name, others in STAND_INS.items():
        if name not in names and (present := [each for each in others if each in typed]):
            names[typed.index(present[0])] = name
    return tuple(names)


def is_header(cells: list[str]) -> bool:
    names = {*column_names(tuple(cells))} - {""}
    return len(cells) > 2 and (len(names) >= 3 or {"start", "end"} <= names)


def unit_of(sheet: Sheet, column: int, default: float = 1.0) -> float:
    unit = _name_and_unit(sheet.header[column])[1]
    if unit and unit not in UNITS:
        raise UserError(f"{sheet.path}: the unit of {sheet.header[column]!r} is unknown. "
                        "Use seconds, degrees and metres.")  # fmt: skip
    return UNITS.get(unit, default)


def scaled(sheet: Sheet, column: int, name: str, required: bool) -> np.ndarray:
    """A column in seconds, degrees or metres."""
    unit, cells = unit_of(sheet, column), sheet.cells[:, column]
    if cells.dtype.kind == "U":
        # Thousands of a small unit are usual, and a comma between cells is no decimal mark.
        marks = "," * (unit < 1 or sheet.separator == ",") + "." * (
            unit < 1 and sheet.separator == ";"
        )
        for mark in map(re.escape, marks):
            grouped = [re.fullmatch(rf"-?[1-9]\d?\d?({mark}\d{{3}})+", c) for c in cells.tolist()]
            decimal = rf"-?(0{mark}\d+|\d+{mark}(\d\d?|\d{{4,}}))"
            if any(grouped) and not any(re.fullmatch(decimal, c) for c in sheet.cells.flat):
                row = next(at for at, found in enumerate(grouped) if found)
                sheet.fail(
                    row,
                    f"{name} is {str(cells[row])!r}, which may be thousands or decimals. "
                    "Write numbers with no separator of thousands, as 1500 or 1.5.",
                )
    return sheet.numbers(column, name, required) * unit


def check_header(sheet: Sheet, names: tuple[str, ...]) -> None:
    for cell, name in zip(sheet.header, names, strict=True):
        for angle, words in DIRECTION_WORDS.items():
            is_placed = angle in names or "x" in names
            if not name and not is_placed and words & {*_name_and_unit(cell)[0].split("_")}:
                raise UserError(
                    f"{sheet.path}: the column {cell!r} may hold a direction. Rename it to azimuth "
                    "(degrees to the left of the front), elevation (degrees up), sector, or note."
                )
        if name in (*COLUMNS, "frame", "file", *"xyz") and names.count(name) > 1:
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
