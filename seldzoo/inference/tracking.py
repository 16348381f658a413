"""From located frames to sources: one number for each, whatever it is called."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import practical_ambiguity
from seldzoo.core.geometry import normalised, to_angles
from seldzoo.events import Events
from seldzoo.events.sources import rows_by_source

# Distances are chords between `places`. 0.17 is 10 degrees.
SAME_SOUND, SAME_TRACK, TWINS, STILL = 0.35, 0.33, 0.25, 0.22
# In hindsight, a track this near to one that is so many times longer is part of it.
JOINS, LONGER = 0.4, 3
BETWEEN, FAR_LONGER = 0.6, 10  # likewise near two, which at once can sound like one between them
BLIP_S, SURE = 0.5, 1.4  # amid other sources, a briefer track needs this many times the threshold
FAINT = 0.9  # of the threshold: enough for a sound to go on, though not to begin
GAP_S, SMOOTHING_S, RECENT_S, WALKS_ON_S = 0.3, 0.6, 0.5, 2.0
Place = list[float]


def places(vectors: np.ndarray, array: Array) -> np.ndarray:
    """Unit vectors (n, xyz) as points that are as far apart as the array can be sure of.

    A line knows the cosine of the angle from its axis. A flat array knows the azimuth, and little
    of the elevation, which reverberation raises.
    """
    normals = practical_ambiguity(array).normals
    across = vectors @ normals.T @ normals
    along = vectors - across
    if len(normals) == 1:
        along /= np.linalg.norm(along, axis=1, keepdims=True).clip(0.05) ** 0.6
    return along + 0.15 * across


def _towards(place: Place, target: Place, share: float) -> Place:
    return [own + share * (new - own) for own, new in zip(place, target, strict=True)]


@dataclass
class _Trail:
    """Where a sound or a track is lately, where it has been on average, and how it moves."""

    number: int
    place: Place
    home: Place
    frame: int
    velocity: Place
    frames: int = 0

    @classmethod
    def at(cls, number: int, place: Place, frame: int) -> "_Trail":
        return cls(number, place, place, frame, [0.0, 0.0, 0.0])

    def extend(self, place: Place, frame: int, share: float) -> None:
        self.frames += 1
        moved = _towards(self.place, place, max(share, 1 / self.frames))
        step = [new - old for new, old in zip(moved, self.place, strict=True)]
        self.velocity = _towards(self.velocity, step, share / 2)
        self.place, self.home = moved, _towards(self.home, place, 1 / self.frames)
        self.frame = frame


class SourceTracker:
    """Links rows into unbroken sounds, and sounds into tracks.

    Args:
        threshold: The confidence that a sound must reach. Give rows from `FAINT` times this.
    """

    def __init__(self, array: Array, frame_s: float, threshold: float) -> None:
        self.array, self.frame_s, self.threshold = array, frame_s, threshold
        self._gap, self._share = round(GAP_S / frame_s) + 1, min(1, frame_s / RECENT_S)
        self._sounds, self._tracks, self._count = list[_Trail](), list[_Trail](), 0
        self._track_of: dict[int, _Trail] = {}

    def _frames(self, events: Events) -> np.ndarray:
        return np.rint(events.start / self.frame_s).astype(int)

    def _link(self, events: Events, to_begin: float) -> np.ndarray:
        """Each row's sound, or -1 for a row that is too faint or the twin of a stronger one."""
        frames, numbers = self._frames(events), np.full(len(events), -1)
        order = np.lexsort((-events.confidence, frames))
        columns = (frames, places(events.vectors, self.array), events.confidence)
        for row, frame, place, confidence in zip(
            order, *(column[order].tolist() for column in columns), strict=True
        ):
            self._sounds = [each for each in self._sounds if frame - each.frame <= self._gap]
            apart = [(math.dist(place, each.place), each) for each in self._sounds]
            if any(each.frame == frame and distance < TWINS for distance, each in apart):
                continue
            free = [pair for pair in apart if pair[1].frame < frame and pair[0] < SAME_SOUND]
            if free:
                sound = min(free, key=lambda pair: pair[0])[1]
            elif confidence > to_begin:
                self._sounds.append(sound := _Trail.at(self._count, place, frame))
                self._count += 1
            else:
                continue
            sound.extend(place, frame, 2 * self._share)
            numbers[row] = sound.number
        return numbers

    def _track_for(self, place: Place, frame: int) -> _Trail:
        """The silent track that is nearest, with a lead for those heard longest, or a new one."""
        fits = []
        for track in self._tracks:
            pause = frame - track.frame
            walked = math.hypot(*track.velocity) * min(pause, WALKS_ON_S / self.frame_s)
            distance = min(math.dist(place, track.home), math.dist(place, track.place) - walked)
            if pause > 0 and distance < SAME_TRACK:
                fits.append((distance - 0.04 * math.log(track.frames), track.number))
        if not fits:
            self._tracks.append(_Trail.at(len(self._tracks), place, frame))
        return self._tracks[min(fits)[1] if fits else -1]

    def follow(self, events: Events) -> Events:
        """The rows that belong to a source, with its track. Calls come in time order."""
        sounds = self._link(events, self.threshold)
        events, sounds = events[sounds >= 0], sounds[sounds >= 0]
        located, tracks = places(events.vectors, self.array).tolist(), []
        for sound, place, frame in zip(sounds, located, self._frames(events), strict=True):
            track = self._track_of.get(sound)
            if track is None or track.frame == frame:
                track = self._track_of[sound] = self._track_for(place, frame)
            track.extend(place, frame, self._share)
            tracks.append(track.number)
        live = {each.number for each in self._sounds}
        self._track_of = {sound: each for sound, each in self._track_of.items() if sound in live}
        return events.replace(track=tracks)

    def in_hindsight(self, events: Events) -> Events:
        """As `follow` for a whole recording, with gaps filled and paths smoothed."""
        sounds, frames, vectors = self._link(events, 0), self._frames(events), events.vectors
        order, parts = np.argsort(sounds, kind="stable"), []
        for rows in np.split(order, np.flatnonzero(np.diff(sounds[order])) + 1):
            if not len(rows) or sounds[rows[0]] < 0:
                continue
            heard, sure = frames[rows], events.confidence[rows]
            if sure.max() <= self.threshold:
                continue
            whole = np.arange(heard[0], heard[-1] + 1)
            path = self._smoothed(heard - heard[0], vectors[rows], sure)
            located = places(path, self.array).tolist()
            track = self._track_for(located[0], int(whole[0]))
            for place, frame in zip(located, whole.tolist(), strict=True):
                track.extend(place, frame, self._share)
            numbers = np.full(len(whole), track.number)
            parts.append(np.c_[whole, numbers, np.interp(whole, heard, sure), to_angles(path)])
        table = np.concatenate([np.empty((0, 5)), *parts])
        frame, track_numbers, confidence, azimuth, elevation = table.T
        events = Events(
            frame * self.frame_s,
            (frame + 1) * self.frame_s,
            events.label[:1].repeat(len(frame)),
            duration_s=events.duration_s,
            **{"azimuth": azimuth, "elevation": elevation},
            **{"confidence": confidence, "track": track_numbers},
        )
        return self._without_strays(events)

    def _without_strays(self, events: Events) -> Events:
        """Reflections, and pairs of sources, make brief tracks beside the real ones."""
        located, frames = places(events.vectors, self.array), self._frames(events)
        owners, is_crowded = np.full(len(events), -1), np.bincount(frames)[frames] > 1
        groups, vectors = rows_by_source(events), events.vectors
        homes, sizes = np.empty((0, 2, 3)), list[int]()  # each as a place, and as a unit vector
        for rows in groups:
            some, crowded = rows[:: len(rows) // 200 + 1], is_crowded[rows].mean() > 0.7
            points = np.stack([located[some], vectors[some]], 1)
            apart, chords = np.quantile(np.linalg.norm(points - homes[:, None], axis=3), 0.8, 1).T
            is_part = apart < np.where(np.less(LONGER * len(rows), sizes), JOINS, TWINS)
            # The locator cannot tell sources apart that sound at once and are this close.
            near = np.flatnonzero(is_part | (crowded & (chords < JOINS)))
            flanking = np.flatnonzero((apart < BETWEEN) & np.less(FAR_LONGER * len(rows), sizes))
            near = flanking if len(flanking) > 1 else near
            is_blip = crowded and len(rows) * self.frame_s <= BLIP_S
            if len(near):
                owners[rows] = near[apart[near].argmin()]
            elif not is_blip or events.confidence[rows].max() > SURE * self.threshold:
                owners[rows], homes = len(homes), np.vstack([homes, np.median(points, 0)[None]])
                sizes.append(len(rows))
        # Of rows that now share a frame and a track, the longer track's stays.
        rows = np.concatenate([np.empty(0, int), *groups])
        rows = rows[owners[rows] >= 0]
        rows = rows[np.unique(frames[rows] * len(homes) + owners[rows], return_index=True)[1]]
        firsts = np.unique(owners[rows], return_index=True)[1]
        return events[rows].replace(track=firsts.argsort().argsort()[owners[rows]])

    def _smoothed(self, frames: np.ndarray, vectors: np.ndarray, sure: np.ndarray) -> np.ndarray:
        """A unit vector for every frame: one if the sound stays, or else a local linear fit."""
        time, sums = np.arange(frames[-1] + 1.0)[:, None], np.zeros((frames[-1] + 1, 4))
        sums[frames] = np.c_[vectors, np.ones(len(frames))] * sure[:, None] ** 3
        moments = np.hstack([sums, time * sums, time**2 * sums[:, 3:]])
        local = gaussian_filter1d(moments, SMOOTHING_S / self.frame_s, 0, mode="constant")
        local /= local[:, 3:4]
        mean, centre = local[:, :3], local[:, 7:8]
        slope = (local[:, 4:7] - centre * mean) / (local[:, 8:] - centre**2 + 2)
        path, overall = (
            normalised(mean + slope * (time - centre)),
            normalised(sums[:, :3].sum(0)[None]),
        )
        strays = np.linalg.norm(
            places(normalised(mean), self.array) - places(overall, self.array), axis=1
        )
        return overall.repeat(len(path), 0) if 2 * strays.max() < STILL else path
