"""The counts that every edition's figures follow from. They add up over recordings."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.scoring.editions import Edition
from seldzoo.scoring.matching import group, match
from seldzoo.scoring.rows import Rows, angles_deg, scored_frames, to_rows

FIELDS = (
    *("references", "predictions", "hits", "too_far", "false_alarms", "misses"),
    *("angle_sum", "angles", "distance_sum", "relative_sum", "distances"),
    *("onscreen_right", "onscreen_hits"),
    *("errors", "frames", "frames_right"),  # these belong to no class, and are kept under the first
)


def check_paired(references: Sequence[Events], predictions: Sequence[Events]) -> None:
    if len(references) != len(predictions):
        raise UserError(
            f"There are {len(predictions)} predictions for {len(references)} references."
        )


def count(
    references: Sequence[Events],
    predictions: Sequence[Events],
    classes: Sequence[str],
    edition: Edition,
    threshold_deg: float = 20.0,
) -> np.ndarray:
    """Counts (recording, class, field), with the fields of `FIELDS`."""
    check_paired(references, predictions)
    reference = to_rows(references, classes, edition, is_reference=True)
    predicted = to_rows(predictions, classes, edition, is_reference=False)
    if (
        edition.needs_distance
        and np.isnan([reference.distance.sum(), predicted.distance.sum()]).any()
    ):
        raise UserError(
            f"Edition {edition.name} needs a distance for every event. "
            "Score without an edition, or with 2023."
        )
    frames = scored_frames(references, reference, predicted, edition)
    tally = _Tally(frames, len(classes), edition)
    ignored = np.concatenate(
        [np.empty(0, np.int64)]
        + [
            tally.offsets[file] + np.unique(skipped[skipped < frames[file]])
            for file, events in enumerate(references)
            if len(events.ignore)
            for skipped in [events.ignored_frames(edition.frame_s)]
        ]
    )

    def scored(rows: Rows) -> Rows:
        moments = tally.offsets[rows.file] + rows.frame
        rows = rows[(rows.frame < frames[rows.file]) & ~np.isin(moments, ignored)]
        rows.frame = rows.frame + tally.offsets[rows.file]
        return rows

    reference, predicted = scored(reference), scored(predicted)
    if edition.counts == "presence":
        tally.add_presence(reference, predicted)
        tally.add_directions(reference, predicted, ignored)
    else:
        tally.add_located(reference, predicted, threshold_deg)
    return tally.counts


class _Tally:
    """Counts all recordings at once, laid end to end on one line of frames.

    A cell is a class in a frame, and a unit is a class in a segment; both are single integers.
    """

    def __init__(self, frames: np.ndarray, classes: int, edition: Edition) -> None:
        self.frames, self.classes, self.edition = frames, classes, edition
        padded = (frames // edition.segment_frames + 1) * edition.segment_frames
        self.offsets = np.cumsum(padded) - padded
        self.counts = np.zeros((len(frames), classes, len(FIELDS)))

    def add(self, frame: np.ndarray, label: np.ndarray | int, **fields: np.ndarray) -> None:
        slots = (np.searchsorted(self.offsets, frame, "right") - 1) * self.classes + label
        for name, values in fields.items():
            sums = np.bincount(slots, values, self.counts[..., 0].size)
            self.counts[..., FIELDS.index(name)] += sums.reshape(-1, self.classes)

    def add_units(self, units: np.ndarray, **fields: np.ndarray) -> None:
        segment, label = np.divmod(units, self.classes)
        self.add(segment * self.edition.segment_frames, label, **fields)

    def add_errors(self, units: np.ndarray, false_alarms: np.ndarray, misses: np.ndarray) -> None:
        """A false alarm and a miss in one segment make one substitution, whatever their classes."""
        segments, within = np.unique(units // self.classes, return_inverse=True)
        errors = np.maximum(np.bincount(within, false_alarms), np.bincount(within, misses))
        self.add_units(segments * self.classes, errors=errors)

    def unit_of(self, cells: np.ndarray) -> np.ndarray:
        frame, label = np.divmod(cells, self.classes)
        return frame // self.edition.segment_frames * self.classes + label

    def by_cell(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        cells = rows.frame * self.classes + rows.label
        order = np.argsort(cells, kind="stable")
        return rows[order], cells[order]

    def sizes(self, *sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The units that occur, and each side's most sources (side, unit) in one frame."""
        groups = [group(cells) for cells in sides]
        units = group(np.sort(np.concatenate([self.unit_of(each[0]) for each in groups])))[0]
        sizes = np.zeros((len(sides), len(units)), np.int64)
        for most, (cells, _, sources) in zip(sizes, groups, strict=True):
            np.maximum.at(most, np.searchsorted(units, self.unit_of(cells)), sources)
        return units, sizes if self.edition.counts == "sources" else sizes.clip(max=1)

    def add_located(self, reference: Rows, predicted: Rows, threshold_deg: float) -> None:
        (reference, cells), (predicted, other_cells) = map(self.by_cell, (reference, predicted))
        units, (references, predictions) = self.sizes(cells, other_cells)
        rows, columns, positions = match(
            cells, other_cells, partial(angles_deg, reference, predicted)
        )
        own, other = reference[rows], predicted[columns]

        # A track is a row position within a unit, judged by its mean error over matched frames.
        weights = np.ones(len(rows))
        if self.edition.counts == "classes":  # one track, whose errors in a frame add up
            _, cell, pairs = np.unique(cells[rows], return_inverse=True, return_counts=True)
            weights, positions = 1 / pairs[cell], 0 * positions
        width = int(positions.max(initial=0)) + 1
        unit = np.searchsorted(units, self.unit_of(cells[rows]))
        tracks, track_of = np.unique(unit * width + positions, return_inverse=True)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(track_of, values) / np.bincount(track_of, weights)

        def per_unit(values: np.ndarray) -> np.ndarray:
            return np.bincount(tracks // width, np.nan_to_num(values), len(units))

        angle = mean(angles_deg(reference, predicted, rows, columns))
        gap = np.abs(own.distance - other.distance)
        zero_m = np.finfo(float).eps if self.edition.needs_distance else np.nan
        relative = mean(gap / np.where(own.distance == 0, zero_m, own.distance))
        wrong = (angle > threshold_deg + 1e-11) | (self.edition.needs_distance & (relative > 1))
        onscreen = mean(own.onscreen == other.onscreen)
        hits, too_far = per_unit(~wrong), per_unit(wrong)

        # Where both sides hear a class but never in one frame, the scorers count only misses.
        passing = (references > 0) & (predictions > 0) & (hits + too_far == 0)
        false_alarms = np.where(passing, 0, (predictions - references).clip(0))
        misses = np.where(passing, predictions, (references - predictions).clip(0))
        self.add_units(
            units,
            references=references,
            predictions=predictions,
            hits=hits,
            too_far=too_far,
            false_alarms=false_alarms,
            misses=misses,
            angle_sum=per_unit(angle),
            angles=per_unit(mean(~np.isnan(own.place[:, 0])) > 0),
            distance_sum=per_unit(mean(gap) * ~np.isnan(relative)),
            relative_sum=per_unit(relative),
            distances=per_unit(~np.isnan(relative)),
            onscreen_right=per_unit(onscreen),
            onscreen_hits=per_unit(onscreen * ~wrong),
        )
        if self.edition.counts == "classes":
            self.add_errors(units, false_alarms, misses + too_far)
        else:
            self.add_errors(units, false_alarms + too_far, misses)

    def add_presence(self, reference: Rows, predicted: Rows) -> None:
        last = self.edition.segment_frames - 1  # which the 2019 scorer leaves out of a segment
        sides = (rows[rows.frame % (last + 1) != last] for rows in (reference, predicted))
        units, (references, predictions) = self.sizes(*(self.by_cell(rows)[1] for rows in sides))
        hits = references & predictions
        self.add_units(
            units,
            references=references,
            predictions=predictions,
            hits=hits,
            false_alarms=predictions - hits,
            misses=references - hits,
        )
        self.add_errors(units, predictions - hits, references - hits)

    def add_directions(self, reference: Rows, predicted: Rows, ignored: np.ndarray) -> None:
        """Class-blind localization: the error per prediction, and frames with the right count."""
        own, other = (
            rows[np.argsort(rows.frame, kind="stable")] for rows in (reference, predicted)
        )
        rows, columns, _ = match(own.frame, other.frame, partial(angles_deg, own, other))
        errors = angles_deg(own, other, rows, columns)
        self.add(other.frame[columns], other.label[columns], angle_sum=errors)
        self.add(other.frame, other.label, angles=np.ones(len(other.frame)))

        busy, within = np.unique(np.concatenate([own.frame, other.frame]), return_inverse=True)
        surplus = np.bincount(within, np.repeat([-1, 1], [len(own.frame), len(other.frame)]))
        self.add(self.offsets, 0, frames=self.frames, frames_right=self.frames)
        self.add(ignored, 0, frames=-np.ones(len(ignored)), frames_right=-np.ones(len(ignored)))
        self.add(busy, 0, frames_right=-1.0 * (surplus != 0))
