"""Reading label files with a row for each source in each frame."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import to_angles
from seldzoo.events.columns import check_header, check_places, unit_of
from seldzoo.events.dialects import (
    DIALECTS,
    SUBMISSIONS,
    Dialect,
    frame_length_s,
)
from seldzoo.events.sheet import Sheet
from seldzoo.events.table import COLUMNS, Events


def dialect_named(name: str, option: str) -> Dialect:
    dialect = DIALECTS.get(SUBMISSIONS.get(name, name))
    if dialect is None:
        raise UserError(f"{option} cannot be {name!r}. {suggest(name, [*DIALECTS, *SUBMISSIONS])}")
    return dialect


@cache
def _way_out(dialect: Dialect, option: str) -> str:
    others = [
        f"{name} ({other})"
        for name, other in DIALECTS.items()
        if len(other.columns) == len(dialect.columns) and other != dialect and not other.header
    ]
    choice = f" If that is wrong, set {option} to {' or '.join(others)}." if others else ""
    return f"The columns were read as {dialect}.{choice}"


def check_not_vectors(sheet: Sheet, dialect: Dialect, option: str) -> None:
    """Three last columns that all lie within about 1 are x, y and z, whatever the dialect says."""
    if "x" in dialect.columns or len(dialect.columns) < 5:
        return
    vectors = np.stack([sheet.numbers(at, dialect.columns[at]) for at in (-3, -2, -1)], 1)
    lengths = np.linalg.norm(vectors, axis=1)
    is_fractional = len(dialect.columns) == 6 or (vectors % 1).any()
    if is_fractional and 0.1 < lengths.min() <= lengths.max() < 2:
        sheet.fail(0, f"{vectors[0].tolist()} looks like x, y, z. {_way_out(dialect, option)}")


def read_frames(
    sheet: Sheet,
    dialect: Dialect,
    edition: str | None,
    option: str,
    classes: Sequence[str] | None = None,
) -> Events:
    way_out, frame_s = _way_out(dialect, option), frame_length_s(edition)
    if sheet.header and "" in dialect.columns:
        check_header(sheet, dialect.columns)
    read = {*COLUMNS, "frame", *"xyz"}
    known = {
        name: sheet.numbers(at, name) for at, name in enumerate(dialect.columns) if name in read
    }
    for name in known.keys() & {"azimuth", "elevation"} if sheet.header else ():
        known[name] = known[name] * unit_of(sheet, dialect.columns.index(name))
    frame, index = known.pop("frame"), known.pop("label")
    count = limits.CLASSES if classes is None else len(classes)
    last_frame = round(limits.RECORDING_S / frame_s)
    sheet.require(
        (frame % 1 == 0) & (frame >= 0) & (frame < last_frame),
        lambda row: (
            f"frame {frame[row]:g} is not a whole number from 0 to {last_frame}. "
            "A table in seconds needs the header start,end,label."
        ),
    )
    sheet.require(
        (index % 1 == 0) & (index >= 0) & (index < count),
        lambda row: (
            f"class {index[row]:g} is out of range: classes are 0 to {count - 1}. "
            "Check the edition and the number of classes."
        ),
    )
    if "track" in known:
        track = known["track"]
        sheet.require(
            (track % 1 == 0) & (track >= -1),
            lambda row: f"a track of {track[row]:g} is impossible. {way_out}",
        )
    if {"x", "y", "z"} <= known.keys():
        vectors = np.stack([known.pop(axis) for axis in "xyz"], -1)
        sheet.require(
            (np.abs(vectors) < 10).all(1),
            lambda row: f"{vectors[row].tolist()} is no direction vector. {way_out}",
        )
        known["azimuth"], known["elevation"] = to_angles(vectors).T
    if "distance" in known:
        known["distance"] = _metres(sheet, known["distance"], dialect, edition, way_out)
    label = _numbered(tuple(classes) if classes else None)[index.astype(int)]
    known = {name: column for name, column in known.items() if name in COLUMNS[3:]}
    events = Events(frame * frame_s, (frame + 1) * frame_s, label, **known)  # type: ignore[arg-type]
    check_places(sheet, events, way_out)
    return events


@cache
def _numbered(classes: tuple[str, ...] | None) -> np.ndarray:
    return np.array(classes or [str(index) for index in range(limits.CLASSES)])


def _metres(
    sheet: Sheet, values: np.ndarray, dialect: Dialect, edition: str | None, way_out: str
) -> np.ndarray:
    # Judged by the whole file, since a poor system may well predict one absurd distance.
    row = int(values.argmax())
    metres = values * dialect.distance_unit_m
    if not values.any():
        return metres if edition in ("2024", "2025") else np.full(len(values), np.nan)
    # A 2025 clip may hold a single poor prediction, and its header leaves no doubt.
    is_certain = "onscreen" in dialect.columns and not values[row] % 1
    if dialect.distance_unit_m < 1 and metres[row] < 0.2 and not is_certain:
        sheet.fail(row, f"a distance of {values[row]:g} cm is implausible. {way_out}")
    if dialect.distance_unit_m == 1 and values.min() > 30:
        sheet.fail(row, f"a distance of {values[row]:g} m is implausible. {way_out}")
    return metres
