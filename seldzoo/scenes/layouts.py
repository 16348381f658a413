"""Who sounds when and where: the plan of a scene, before any room is heard."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from seldzoo.core.geometry import to_vectors
from seldzoo.events.activity import audible
from seldzoo.events.classes import canonical
from seldzoo.scenes.banks import Clip
from seldzoo.scenes.rooms import Outdoors, Place, Room
from seldzoo.scenes.settings import Range, SceneSettings

FRAME_S = 0.1
WALL_GAP_M = 0.2


@dataclass(frozen=True)
class Zone:
    """Where a kind of source stands."""

    azimuth_deg: Range
    elevation_deg: Range
    distance_m: Range
    may_move: bool = True


HOLDER = Zone((155, 205), (-5, 30), (0.25, 0.5), may_move=False)
TALKER_AHEAD = Zone((-55, 55), (-20, 20), (1, 4))
TALKER_ANYWHERE = Zone((-180, 180), (-20, 20), (1, 4))


@dataclass(frozen=True)
class Source:
    """A dry sound at its level from 1 m, and its path (1 or frames + 1, xyz) in metres."""

    label: str | None
    track: int
    first_frame: int
    frames: int
    sound: np.ndarray
    path_m: np.ndarray


def draw_place(settings: SceneSettings, rng: Generator) -> Place:
    rt60_s, height_m = rng.uniform(*settings.rt60_s), rng.uniform(1.1, 1.6)
    if rt60_s < 0.05:
        return Outdoors()
    if rng.random() < settings.outdoor_share:
        return Outdoors(height_m, rng.uniform(0.2, 0.8))
    size_m = rng.uniform([4, 4, 2.6], [11, 9, 4]) * max(1, rt60_s)
    listener_m = np.append(size_m[:2] * rng.uniform(0.35, 0.65, 2), height_m)
    return Room(size_m, listener_m, rt60_s, rng.uniform(0, 0.25), rng.uniform(0, 360))


class Planner:
    """Draws the sources of one scene."""

    def __init__(
        self,
        settings: SceneSettings,
        sounds: dict[str, list[Clip]],
        noise: list[Clip],
        place: Place,
        sample_rate: int,
        rng: Generator,
    ) -> None:
        self.settings, self.place, self.sample_rate, self.rng = settings, place, sample_rate, rng
        self.sounds = {k: clips for k, clips in sounds.items() if k not in settings.unlabelled}
        self.interferers = [c for k in settings.unlabelled for c in sounds.get(k, [])] or noise
        self.speech = [
            name for name in self.sounds if canonical(name) == canonical(settings.talker)
        ]
        self.others = [name for name in self.sounds if name not in self.speech]
        self.frames = round(settings.duration_s / FRAME_S)
        self.anywhere = Zone(*settings.source_angles(), settings.distance_m)
        self.sources: list[Source] = []

    def plan(self) -> list[Source]:
        if self.settings.empty_share and self.rng.random() < self.settings.empty_share:
            return []
        if self.settings.layout == "handheld" and self.speech:
            self._handheld()
        else:
            self._surround()
        rate = self.settings.interferers_per_minute * self.settings.duration_s / 60
        for first in self.rng.integers(self.frames - 5, size=self.rng.poisson(rate)):
            self._add(None, -1, first, self.anywhere, (-15, -5))
        return self.sources

    def _onsets(self, mean_pause_s: float) -> Iterator[int]:
        """Frames at which a track's sounds start. The caller adds a source for each."""
        mean_pause = mean_pause_s / FRAME_S
        frame = int(self.rng.exponential(mean_pause)) // 2
        while frame < self.frames - 5:
            yield frame
            frame += self.sources[-1].frames + 1 + int(self.rng.exponential(mean_pause))

    def _surround(self) -> None:
        rng, settings = self.rng, self.settings
        is_crowded = settings.crowded_share and rng.random() < settings.crowded_share
        speech_share = 0.9 if is_crowded else settings.speech_share
        for track in range(settings.max_sources):
            for first in self._onsets(1.0 + track if is_crowded else min(1.5 * 3.5**track, 25)):
                is_speech = rng.random() < speech_share
                names = (self.speech if is_speech else self.others) or list(self.sounds)
                sounding = [s.label for s in self.sources if 0 <= first - s.first_frame < s.frames]
                if sounding and rng.random() < settings.same_class_share:
                    names = [name for name in sounding if name]
                self._add(names[rng.integers(len(names))], track, first, self.anywhere, (-5, 5))

    def _handheld(self) -> None:
        """Pauses and shares that give about the label mix of the paper's table II."""
        rng, tracks = self.rng, self.settings.max_sources
        zones = (HOLDER, TALKER_AHEAD, TALKER_ANYWHERE)
        for track, pause_s, shares in [(0, 4.7, (0.66, 0.24, 0.1)), (2, 50, (0.3, 0.7, 0))]:
            for first in self._onsets(pause_s) if track < tracks else ():
                zone = zones[rng.choice(3, p=shares)]
                self._add(
                    self.speech[0], track, first, zone, (-10, -2) if zone is HOLDER else (-4, 4)
                )
        for first in self._onsets(11) if self.others and tracks > 1 else ():
            self._add(self.others[rng.integers(len(self.others))], 1, first, self.anywhere, (-5, 5))

    def _add(self, label: str | None, track: int, first: int, zone: Zone, level_db: Range) -> None:
        rng, hop = self.rng, round(FRAME_S * self.sample_rate)
        clips = self.sounds[label] if label else self.interferers
        shortest, longest = (round(each / FRAME_S) for each in self.settings.event_s)
        frames = min(int(rng.integers(shortest, max(longest, shortest + 1))), self.frames - first)
        sound = self._excerpt(clips[rng.integers(len(clips))], frames * hop)
        if self.settings.looped_share and rng.random() < self.settings.looped_share:
            sound = np.resize(sound, int(rng.integers(frames, self.frames - first + 1)) * hop)
        sound = np.pad(sound, (0, -len(sound) % hop))
        power = np.square(sound).reshape(-1, hop).mean(1)
        level = 10 ** (rng.uniform(*level_db) / 20) / (power[audible(power)].mean() + 1e-20) ** 0.5
        path_m = self._path(zone, len(power))
        self.sources.append(Source(label, track, first, len(power), sound * float(level), path_m))

    def _excerpt(self, clip: Clip, length: int) -> np.ndarray:
        """At most `length` samples around a loud moment, at a slightly different speed."""
        samples, speed = clip.piece(self.rng, self.sample_rate), self.rng.uniform(0.92, 1.08)
        needed = int(length * speed)
        if len(samples) > needed:
            peaks = np.abs(samples[::7].astype(np.float32))
            loud = np.flatnonzero(peaks >= 0.5 * peaks.max())
            start = 7 * self.rng.choice(loud) - self.rng.integers(needed * 3 // 4)
            samples = samples[np.clip(start, 0, len(samples) - needed) :][:needed]
        sound = soxr.resample(samples.astype(np.float32), speed, 1, "LQ")[:length]
        ramp = np.linspace(0, 1, min(self.sample_rate // 100, len(sound) // 2), dtype=np.float32)
        sound[: len(ramp)] *= ramp
        sound[len(sound) - len(ramp) :] *= ramp[::-1]
        return sound

    def _path(self, zone: Zone, frames: int) -> np.ndarray:
        rng = self.rng
        azimuth, elevation = rng.uniform(*zone.azimuth_deg, 1), rng.uniform(*zone.elevation_deg, 1)
        if self.settings.level_share and rng.random() < self.settings.level_share:
            elevation /= 5
        if zone.may_move and rng.random() < self.settings.moving_share:
            turned = rng.uniform(*self.settings.speed_deg_s) * np.arange(frames + 1) * FRAME_S
            heading = rng.choice([0, np.pi]) + rng.uniform(-0.3, 0.3)
            elevation = (elevation + turned * np.sin(heading)).clip(*zone.elevation_deg)
            azimuth = azimuth + turned * np.cos(heading)
            low, high = zone.azimuth_deg
            if high == low:
                azimuth = np.full_like(azimuth, low)
            elif high - low < 360:  # turn back at the zone's edge
                azimuth = high - np.abs((azimuth - low) % (2 * (high - low)) - (high - low))
        vectors = to_vectors(azimuth, elevation)
        nearest, farthest = zone.distance_m
        farthest = min(farthest, self.place.reach_m(vectors) - WALL_GAP_M)
        return vectors * rng.uniform(min(nearest, farthest), farthest)
