"""From frame-by-frame detections to whole sounds."""

import math
from dataclasses import dataclass

import numpy as np

from seldzoo.core.geometry import to_angles
from seldzoo.events.table import Events

SAME_SOURCE = np.cos(np.radians(30))  # how far a source may seem to jump between frames
SMOOTHING = 0.3  # the weight of a new frame in a source's running direction
Vector = list[float]


@dataclass
class _Source:
    track: int
    direction: Vector
    end_s: float
    sound: int


def _closeness(first: Vector, second: Vector) -> float:
    cosine = first[0] * second[0] + first[1] * second[1] + first[2] * second[2]
    return 1.0 if cosine != cosine else cosine


class Tracker:
    """Follows sources through rows that come in time order.

    A source that returns where it stopped keeps its track; after `max_gap_s` it makes a new sound.
    """

    def __init__(self, max_gap_s: float = 0.3) -> None:
        self.max_gap_s, self._sounds, self._tracks = max_gap_s + 1e-6, 0, 0
        self._by_name: dict[str, list[_Source]] = {}

    def _follow(self, name: str, start: float, end: float, direction: Vector) -> tuple[int, int]:
        sources = self._by_name.setdefault(name, [])
        undirected = direction[0] != direction[0]
        fits = [
            (start - each.end_s <= self.max_gap_s, closeness, at)
            for at, each in enumerate(sources)
            if (undirected or each.end_s <= start + 1e-6)
            and (closeness := _closeness(each.direction, direction)) >= SAME_SOURCE
        ]
        if not fits:
            sources.append(_Source(self._tracks, direction, -np.inf, -1))
            self._tracks += not undirected
        source = sources[max(fits)[2] if fits else -1]
        if start - source.end_s > self.max_gap_s:
            source.sound, self._sounds = self._sounds, self._sounds + 1
        blend = [a + SMOOTHING * (b - a) for a, b in zip(source.direction, direction, strict=True)]
        length = math.hypot(*blend)
        source.direction = [value / length for value in blend]
        source.end_s = max(source.end_s, end)
        return source.sound, source.track

    def link(self, events: Events) -> np.ndarray:
        """Each row's sound, and its track: (2, row). Rows of different tracks are kept apart."""
        names = events.names + " " + events.track.astype(str)
        columns = (names, events.start, events.end, events.vectors)
        links = map(self._follow, *(column.tolist() for column in columns))
        return np.array([*links], int).reshape(-1, 2).T

    def number(self, events: Events) -> Events:
        """The same rows, with a track for each that has a direction."""
        return events.replace(
            track=np.where(np.isnan(events.azimuth), np.nan, self.link(events)[1])
        )


def merge_frames(events: Events, max_gap_s: float) -> Events:
    """Join rows of one class and place that are at most `max_gap_s` apart."""
    events = events[np.argsort(events.start, kind="stable")]
    if not len(events):
        return events
    sounds, tracks = Tracker(max_gap_s).link(events)
    tracks = np.where(events.track >= 0, events.track, tracks)
    weights = events.end - events.start

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(sounds, values * weights) / np.bincount(sounds, weights)

    first = np.unique(sounds, return_index=True)[1]
    end = np.zeros(len(first))
    np.maximum.at(end, sounds, events.end)
    azimuth, elevation = to_angles(np.stack([mean(axis) for axis in events.vectors.T], -1)).T
    return events[first].replace(
        end=end,
        azimuth=azimuth,
        elevation=np.where(np.isnan(events.elevation[first]), np.nan, elevation),
        distance=mean(events.distance),
        confidence=mean(events.confidence),
        track=np.where(np.isnan(azimuth), np.nan, tracks[first]),
    )
