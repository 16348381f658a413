"""What Audacity, ELAN, Raven and Praat export, brought into the form of an event table."""

import itertools
import re
from dataclasses import replace

import numpy as np

from seldzoo.events.columns import column_names
from seldzoo.events.sheet import Sheet, to_number

POINT_S = 0.001  # the length given to Audacity's labels that mark a moment
# As `--format audacity` writes them.
AUDACITY_PLACE = re.compile(r"(.*?)(?: az (-?\d+))?(?: el (-?\d+))?(?: track (\d+))?")


def headerless_export(path: str, text: str) -> Sheet | None:
    """An Audacity label track, or ELAN's export with a row for each annotation."""
    if "\t" not in text[:1000]:
        return None
    # A line that starts with a backslash has the frequencies of the label above it.
    numbered = [
        (number, [cell.strip(' "\0') for cell in re.sub(r"(?<=\D)\t+$", "", line).split("\t")])
        for number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1)
        if line.strip() and not line.startswith(("\\", "# ", "```"))
    ]
    numbered = [*itertools.dropwhile(lambda row: _is_title(row[1]), numbered)]
    lines, rows = [number for number, _ in numbered], [cells for _, cells in numbered]
    if _is_audacitys(rows):
        table = [_audacity_row(*cells[:3]) for cells in rows]
    elif rows and all(elan := [_elan_row(cells) for cells in rows]):
        table = elan
    else:
        return None
    header = ["start", "end", "label", "azimuth", "elevation", "track"][: len(table[0])]
    return Sheet(path, header, np.array(table, str), lines, "\t")


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and not _are_times(cells[:1])


def _is_audacitys(rows: list[list[str]]) -> bool:
    """Three columns and no header. A time that is no number is pointed at later."""
    has_three = all(len(cells) >= 3 and not any(cells[3:]) for cells in rows)
    return bool(rows) and has_three and any(_are_times([cell]) for cell in rows[0][:2])


def _are_times(cells: list[str]) -> bool:
    return bool(np.isfinite([*map(to_number, cells)]).all())


def _audacity_row(start: str, end: str, text: str) -> list[str]:
    if to_number(start) == to_number(end):
        end = str(to_number(start) + POINT_S)
    found = AUDACITY_PLACE.fullmatch(text)
    assert found
    return [start, end, *found.groups("")]


def _elan_row(cells: list[str]) -> list[str]:
    """From the tier, the participant, then begin, end and duration in each chosen format."""
    times = [cell for cell in cells[1:-1] if cell and _are_times([cell])]
    if len(cells) < 5 or _are_times(cells[:1]) or len(times) < 2 or len(times) < len(cells) - 3:
        return []
    if any(_are_times([cell]) for cell in cells[-1:] if cell):
        return []
    seconds = [to_number(cell) / (1000 if cell.isdecimal() else 1) for cell in times]
    end = next((each for each in seconds if each != seconds[0]), seconds[0])
    return [str(seconds[0]), str(end), cells[-1] or cells[0]]


def as_event_table(sheet: Sheet) -> Sheet:
    """A table with a header, with one row for each event."""
    names = column_names(tuple(sheet.header))
    if not {"start", "end"} <= {*names}:
        return sheet
    start = sheet.header[names.index("start")].lower()
    if "selection" in names:  # Raven repeats one in each of its views
        keys = np.stack([sheet.text(names.index(name)) for name in ("selection", "start")], 1)
        return sheet.rows(np.sort(np.unique(keys, return_index=True, axis=0)[1]))
    if start == "tmin" and "label" in names:  # Praat's pauses are intervals without text
        return sheet.rows(~np.isin(sheet.text(names.index("label")), ["", "?"]))
    if start.startswith("begin time - "):
        return _stacked_tiers(sheet, names)
    return sheet


def _stacked_tiers(sheet: Sheet, names: tuple[str, ...]) -> Sheet:
    """ELAN gives each tier a column, and may give each time in several formats."""
    kept = [names.index(name) for name in ("start", "end", "file") if name in names]
    tiers = [
        at
        for at, (name, cell) in enumerate(zip(names, sheet.header, strict=True))
        if name in ("", "label") and cell.lower() != "file path"
    ]
    others = [at for at, name in enumerate(names) if name in ("azimuth", "elevation", "distance")]
    labels = np.stack([sheet.text(at) for at in tiers], 1) if tiers else np.empty((0, 0), str)
    rows, tier = np.nonzero(labels != "")
    chosen = sheet.rows(rows)
    cells = np.column_stack([*map(chosen.text, kept + others), labels[rows, tier]])
    return replace(
        chosen, header=[*(sheet.header[at] for at in kept + others), "label"], cells=cells
    )
