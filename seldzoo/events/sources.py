"""A recording in a few lines: each source, where it was and for how long it sounded."""

from typing import Any

import numpy as np

from seldzoo.core.geometry import to_angles
from seldzoo.events.table import Events
from seldzoo.events.tracking import Tracker

STEADY = 0.94  # the length of the mean of directions that stray by about 20 degrees


def rows_by_source(events: Events) -> list[np.ndarray]:
    """The rows of each track, and of each name that has no track, the longest first."""
    names = np.unique(events.names, return_inverse=True)[1]
    keys = np.where(events.track >= 0, events.track, -1 - names)
    order = np.lexsort((events.start, keys))
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
    return sorted(groups, key=lambda rows: -_covered_s(events.start[rows], events.end[rows]))


def _covered_s(start: np.ndarray, end: np.ndarray) -> float:
    """The time that spans cover, which come in the order of their starts."""
    reached = np.maximum.accumulate(np.r_[0, end[:-1]])
    return round(float((end - np.maximum(start, reached)).clip(0).sum()), 6)


def summarise(events: Events) -> list[dict[str, Any]]:
    if not events.has("track"):
        events = Tracker().number(events[np.argsort(events.start, kind="stable")])
    return [_source(events[rows], events.length_s) for rows in rows_by_source(events)]


def _source(own: Events, length_s: float) -> dict[str, Any]:
    start, end, names = own.start, own.end.clip(max=length_s), own.names
    seconds = {str(n): _covered_s(start[names == n], end[names == n]) for n in np.unique(names)}
    labels = dict(sorted(seconds.items(), key=lambda pair: -pair[1]))
    source: dict[str, Any] = {"track": int(own.track[0])} if own.track[0] >= 0 else {}
    source["label"] = next(iter(labels))
    if (is_placed := ~np.isnan(own.azimuth)).any():
        mean = np.average(own.vectors[is_placed], 0, (own.end - start)[is_placed])
        angles = dict(zip(("azimuth", "elevation"), to_angles(mean).tolist(), strict=True))
        source |= {name: angle for name, angle in angles.items() if own.has(name)}
        source["moves"] = bool(np.linalg.norm(mean) < STEADY)
    active_s = _covered_s(start, end)
    return source | {"active_s": active_s, "share": active_s / length_s, "labels": labels}
