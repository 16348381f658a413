"""Many recordings' events as one table with a row for each source in each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seldzoo.core.geometry import angle_between, fold_to_front, to_angles, to_vectors, wrap
from seldzoo.events import Events, count_frames
from seldzoo.events.classes import known_class_numbers
from seldzoo.events.table import expand, frame_spans
from seldzoo.scoring.editions import Edition

GRID_AZIMUTHS, GRID_ELEVATIONS = (-180, 170), (-40, 40)


@dataclass
class Rows:
    file: np.ndarray
    frame: np.ndarray
    label: np.ndarray  # class index
    place: np.ndarray  # (row, xyz), or (row, 1) degrees where only the azimuth counts
    distance: np.ndarray
    onscreen: np.ndarray
    lacks_elevation: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(*(column[rows] for column in vars(self).values()))


def to_rows(
    tables: Sequence[Events], classes: Sequence[str], edition: Edition, is_reference: bool
) -> Rows:
    events = Events.concatenate(tables)
    file = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    first, stop = frame_spans(events.start, events.end, edition.frame_s)
    place = events.vectors / np.sqrt(1 + edition.vector_bias)
    if edition.frontal:
        place = fold_to_front(events.azimuth)[:, None]
    if edition.gridded:
        angles = (
            (events.azimuth, GRID_AZIMUTHS),
            (np.nan_to_num(events.elevation), GRID_ELEVATIONS),
        )
        place = to_vectors(*((angle.round(9).clip(*ends) // 10) * 10 for angle, ends in angles))
    if edition.gridded and is_reference:
        # The 2019 scorer rounds a whole event outwards, and then includes its end frame.
        whole, rate = stop - first > 1, round(1 / edition.frame_s)
        first = np.where(whole, np.floor(events.start * rate), first).astype(np.int64)
        stop = np.where(whole, np.ceil(events.end * rate) + 1, stop).astype(np.int64)
    rows, frame = expand(first, stop)
    label = known_class_numbers(events.names, classes)
    table = Rows(
        file, first, label, place, events.distance, events.onscreen, np.isnan(events.elevation)
    )[rows]
    table.frame = frame
    return _without_repeats(table, edition)


def _without_repeats(rows: Rows, edition: Edition) -> Rows:
    """A class counts once in a frame if it has no direction, and once in a cell of 2019's grid."""
    alike = np.flatnonzero(np.isnan(rows.place[:, 0]) | edition.gridded)
    if not len(alike):
        return rows
    keys = [rows.file, rows.frame, rows.label, *np.nan_to_num(rows.place).T]
    alike = alike[np.lexsort([key[alike] for key in keys])]
    repeated = np.all([np.diff(key[alike]) == 0 for key in keys], 0)
    return rows[np.delete(np.arange(len(rows.file)), alike[1:][repeated])]


def scored_frames(
    references: Sequence[Events], reference: Rows, predicted: Rows, edition: Edition
) -> np.ndarray:
    """How many frames of each recording count."""
    if isinstance(edition.extent, int):
        return np.full(len(references), edition.extent)
    frames = np.zeros(len(references), np.int64)
    if edition.extent == "before_last":
        np.maximum.at(frames, reference.file, reference.frame)
        return -(-frames // edition.segment_frames) * edition.segment_frames
    for rows in (reference, predicted):
        np.maximum.at(frames, rows.file, rows.frame + 1)
    for file, events in enumerate(references):
        if events.duration_s is not None:
            frames[file] = count_frames(events.duration_s, edition.frame_s)
    return frames


def angles_deg(reference: Rows, predicted: Rows, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Between the reference rows `own` and the predicted rows `other`, which broadcast.

    A reference without an elevation is judged by its azimuth, and one with no direction is
    matched from anywhere.
    """
    true, found = reference.place[own], predicted.place[other]
    if true.shape[-1] == 1:
        apart = np.abs(true - found)[..., 0]
    else:
        apart = angle_between(true, found)
        if (lacks_elevation := reference.lacks_elevation[own]).any():
            around = np.abs(wrap(to_angles(true)[..., 0] - to_angles(found)[..., 0]))
            apart = np.where(lacks_elevation, around, apart)
    return np.where(np.isnan(true[..., 0]), 0, np.where(np.isnan(apart), 180, apart))
