"""Reading the event lists of TUT 2018 and TAU 2019."""

import re
from pathlib import PurePath

import numpy as np

from seldzoo.core.geometry import great_circle, to_vectors, wrap
from seldzoo.events.classes import URBAN_IDS, canonical
from seldzoo.events.columns import checked, column_names
from seldzoo.events.dialects import EARLY_FRAME_S
from seldzoo.events.sheet import Sheet, to_number
from seldzoo.events.table import Events

SOURCE_COLUMN = "sound_event_recording"


def is_event_list(sheet: Sheet) -> bool:
    """Whether the columns are to be read by position, since moving sources' have no fixed names."""
    if sheet.cells.dtype.kind != "U" or len(sheet.header) not in (6, 7, 9):
        return False
    names, (source, *numbers) = column_names(tuple(sheet.header)), sheet.cells[0].tolist()
    is_ours = "label" in names and canonical(sheet.header[0]) != SOURCE_COLUMN
    in_order = names[3:5] in (("elevation", "azimuth"), ("", "")) and names[5] != "distance"
    is_numeric = np.isfinite([*map(to_number, numbers)]).all()
    return bool(in_order and is_numeric and np.isnan(to_number(source)) and not is_ours)


def read_event_list(sheet: Sheet) -> Events:
    """TUT 2018 and TAU 2019: source, start, end, elevation, azimuth, [movement,] distance."""
    start, end, elevation, azimuth, *movement, distance = (
        sheet.numbers(column, sheet.header[column]) for column in range(1, sheet.cells.shape[1])
    )
    label = [class_of_source(name) for name in sheet.text(0).tolist()]
    events = checked(
        sheet, Events(start, end, label, azimuth=azimuth, elevation=elevation, distance=distance)
    )
    if not movement:
        return events
    rows, frames = events.frames(EARLY_FRAME_S)
    elapsed_s = (frames - frames[np.searchsorted(rows, rows)]) * EARLY_FRAME_S
    turned_deg = movement[-1][rows] * elapsed_s
    moving = events[rows].replace(start=frames * EARLY_FRAME_S, end=(frames + 1) * EARLY_FRAME_S)
    sheet.lines = np.asarray(sheet.lines)[rows]
    if len(movement) == 1:
        return moving.replace(azimuth=wrap(moving.azimuth + turned_deg))
    towards = to_vectors(movement[1], movement[0])
    paths = [
        great_circle(origin, towards[row], turned_deg[rows == row])
        for row, origin in enumerate(events.vectors)
    ]
    return moving.with_vectors(np.concatenate(paths))


def class_of_source(name: str) -> str:
    """TUT 2018 names the source file: `knock042.wav`, or UrbanSound8K's `1234-3-0-0.wav`."""
    stem = PurePath(name).stem if name.lower().endswith(".wav") else name
    if urban := re.match(r"\d+-(\d+)-", stem):
        return URBAN_IDS.get(urban[1], stem)
    return re.sub(r"(?<=\D)\d{3}$", "", stem)
