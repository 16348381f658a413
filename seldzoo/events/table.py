"""`Events`: one table for labels and for predictions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import to_angles, to_vectors
from seldzoo.io.files import PathLike

COLUMNS = (
    "start",
    "end",
    "label",
    "azimuth",
    "elevation",
    "distance",
    "sector",
    "confidence",
    "track",
    "onscreen",
)
TEXT_COLUMNS = ("label", "sector")
SLACK = 1e-6  # of a frame; without it, 0.3 s would fall in frame 2 of 0.1 s
NO_SPANS = np.empty((0, 2))


def count_frames(duration_s: float, frame_s: float) -> int:
    """How many frames a recording touches."""
    return math.ceil(duration_s / frame_s - SLACK)


def frame_spans(start_s: np.ndarray, end_s: np.ndarray, frame_s: float) -> tuple[np.ndarray, ...]:
    """The first frame that each interval overlaps, and the one after its last."""
    first = np.floor(start_s / frame_s + SLACK).astype(np.int64)
    return first, np.maximum(np.ceil(end_s / frame_s - SLACK).astype(np.int64), first + 1)


def expand(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the value of every whole number in the ranges `first` up to `stop`."""
    lengths = np.maximum(stop - first, 0)
    if lengths.sum() > limits.LABEL_FRAMES:
        raise UserError(
            f"the labels cover more than {limits.LABEL_FRAMES:,} frames. "
            "Check that times are in seconds, or split the recording."
        )
    rows = np.repeat(np.arange(len(first)), lengths)
    return rows, np.arange(len(rows)) + (first - np.cumsum(lengths) + lengths)[rows]


class Events:
    """What sounded in one recording, as columns of equal length. NaN and "" mean unknown.

    Args:
        start: Seconds. A row covers `[start, end)`, and every frame that this overlaps.
        end: Seconds.
        label: Class names.
        duration_s: The recording's length, if known.
        ignore: Spans (n, 2) in seconds that are neither trained on nor scored.
        **known: Any of `azimuth` and `elevation` (degrees), `distance` (metres), `sector`,
            `confidence`, `track` and `onscreen`.
    """

    start: np.ndarray
    end: np.ndarray
    label: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray
    distance: np.ndarray
    sector: np.ndarray
    confidence: np.ndarray
    track: np.ndarray
    onscreen: np.ndarray

    def __init__(
        self,
        start: ArrayLike = (),
        end: ArrayLike = (),
        label: ArrayLike = (),
        *,
        duration_s: float | None = None,
        ignore: ArrayLike = NO_SPANS,
        **known: ArrayLike,
    ) -> None:
        given = {"start": start, "end": end, "label": label, **known}
        if unknown := given.keys() - COLUMNS:
            raise TypeError(f"Events has no column {unknown.pop()!r}")
        count = np.size(start)
        blank = {float: np.full(count, np.nan), str: np.zeros(count, "U1")}
        for name in COLUMNS:
            dtype = str if name in TEXT_COLUMNS else float
            column = np.asarray(given[name], dtype) if name in given else blank[dtype].copy()
            setattr(self, name, column if column.shape == (count,) else np.full(count, column))
        self.duration_s = duration_s
        self.ignore = np.asarray(ignore, float).reshape(-1, 2)

    @classmethod
    def concatenate(cls, tables: Sequence["Events"], duration_s: float | None = None) -> "Events":
        tables = tables or [cls()]
        columns = {name: np.concatenate([vars(each)[name] for each in tables]) for name in COLUMNS}
        ignore = np.concatenate([each.ignore for each in tables])
        return cls(**columns, duration_s=duration_s, ignore=ignore)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray | slice) -> "Events":
        return self.replace(**{name: vars(self)[name][rows] for name in COLUMNS})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row's known cells."""
        for cells in zip(*(vars(self)[name].tolist() for name in COLUMNS), strict=True):
            named = zip(COLUMNS, cells, strict=True)
            row = {name: cell for name, cell in named if cell == cell and cell != ""}
            yield row | {"track": int(row["track"])} if "track" in row else row

    def __repr__(self) -> str:
        shown = "".join(f"\n  {row}" for row in self[:10])
        return f"Events({len(self)} rows){shown}" + ("\n  ..." if len(self) > 10 else "")

    def replace(self, **changes: Any) -> "Events":
        return Events(**vars(self) | changes)

    def has(self, column: str) -> bool:
        """Whether any cell of the column is known."""
        cells = vars(self)[column]
        return bool((cells != "").any() if column in TEXT_COLUMNS else not np.isnan(cells).all())

    @property
    def length_s(self) -> float:
        """The recording's length, or else the end of its last event."""
        return float(self.end.max(initial=0)) if self.duration_s is None else self.duration_s

    @property
    def vectors(self) -> np.ndarray:
        """Unit vectors (row, xyz); NaN without an azimuth, and level without an elevation."""
        level = np.isnan(self.elevation) & ~np.isnan(self.azimuth)
        return to_vectors(self.azimuth, np.where(level, 0, self.elevation))

    def with_vectors(self, vectors: np.ndarray) -> "Events":
        azimuth, elevation = to_angles(vectors).T
        return self.replace(
            azimuth=azimuth, elevation=np.where(np.isnan(self.elevation), np.nan, elevation)
        )

    @property
    def names(self) -> np.ndarray:
        """Each row's label, joined with its sector if it has one: `speech_front`."""
        if not self.has("sector"):
            return self.label
        return np.where(self.sector == "", self.label, self.label + "_" + self.sector)

    def frames(self, frame_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The row and the frame of every source-frame, in row order."""
        return expand(*frame_spans(self.start, self.end, frame_s))

    def ignored_frames(self, frame_s: float) -> np.ndarray:
        return expand(*frame_spans(self.ignore[:, 0], self.ignore[:, 1], frame_s))[1]

    def crop(self, start_s: float, duration_s: float) -> "Events":
        """The events of a stretch of the recording, timed from its start."""

        def within(start: np.ndarray, end: np.ndarray) -> np.ndarray:
            return (end > start_s + SLACK) & (start < start_s + duration_s - SLACK)

        rows = within(self.start, self.end)
        columns = {name: vars(self)[name][rows] for name in COLUMNS}
        for name in ("start", "end"):
            columns[name] = np.clip(columns[name] - start_s, 0, duration_s)
        ignore = np.clip(self.ignore[within(*self.ignore.T)] - start_s, 0, duration_s)
        return Events(**columns, duration_s=duration_s, ignore=ignore)

    def merged(self, max_gap_s: float = 0.3) -> "Events":
        """One row for each unbroken sound, with its mean direction and a stable track."""
        from seldzoo.events.tracking import merge_frames

        return merge_frames(self, max_gap_s)

    def sources(self) -> list[dict[str, Any]]:
        """One dictionary for each source, the longest first.

        It has the `track`, the `label` that it had longest, its mean `azimuth` and `elevation`,
        whether it `moves`, its `active_s`, their `share` of the recording, and the seconds of each
        of its `labels`. Without directions, each name is a source.
        """
        from seldzoo.events.sources import summarise

        return summarise(self)

    def write(
        self,
        path: PathLike,
        format: str = "events",
        classes: Sequence[str] = (),
        sample_rate: int = 16000,
    ) -> None:
        """Write an event table, or another format of `seldzoo.events.writing.FORMATS`.

        DCASE formats number the classes, in the order of `classes`. Raven's selections reach up
        to half the recording's `sample_rate`.
        """
        from seldzoo.events.writing import write_events

        write_events(self, path, format, classes, sample_rate)
