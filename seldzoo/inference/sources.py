"""Locate, track, separate, name: the runner of a model that finds sources before it names them."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seldzoo.events import Events
from seldzoo.inference.detections import Detections
from seldzoo.inference.levels import LevelDetector
from seldzoo.inference.runner import BATCHES_A_ROUND, Detector, Follower, Runner
from seldzoo.inference.separation import Separator, Signals
from seldzoo.inference.spatial_filter import QUICK
from seldzoo.inference.tagging import Namer
from seldzoo.inference.tracking import FAINT, SourceTracker
from seldzoo.io.audio import Audio, Samples
from seldzoo.task import Task

PAUSE_S, LONGEST_S, LEAD_S, RINGS_S = 1.0, 5.0, 0.2, 0.4
ALONE = 0.15  # the share of a phrase that others may overlap, before it is separated
BATCH_S = 60
# A track's other phrases lend at most this many seconds of evidence, which fade over `RECALL_S`.
LENT_S, RECALL_S = 0.7, 15.0
RENAMES_S, LISTENS_S = 1.5, 2.5  # in a stream


class Phrase(NamedTuple):
    """Rows of one track that follow closely on each other, and get one name."""

    track: int
    start_s: float
    end_s: float
    rows: np.ndarray


def phrases(events: Events) -> list[Phrase]:
    """In the order of their starts."""
    order = np.lexsort((events.start, events.track))
    track, start, end = events.track[order], events.start[order], events.end[order]
    breaks = np.flatnonzero((np.diff(track) != 0) | (start[1:] - end[:-1] > PAUSE_S)) + 1
    found = []
    for run in np.split(np.arange(len(order)), breaks) if len(order) else ():
        count = math.ceil((end[run[-1]] - start[run[0]]) / LONGEST_S - 1e-6)
        cuts = np.searchsorted(start[run], np.linspace(start[run[0]], end[run[-1]], count + 1))
        for part in filter(len, np.split(run, cuts[1:-1])):
            found.append(Phrase(int(track[part[0]]), start[part[0]], end[part[-1]], order[part]))
    return sorted(found, key=lambda each: each.start_s)


def _touching(ordered: list[Phrase]) -> list[list[Phrase]]:
    """Runs of phrases with no pause between them."""
    runs, end_s = list[list[Phrase]](), -math.inf
    for phrase in ordered:
        if phrase.start_s > end_s + LEAD_S + RINGS_S:
            runs.append([])
        runs[-1].append(phrase)
        end_s = max(end_s, phrase.end_s)
    return runs


def _with_neighbours(own: list[Phrase], evidence: np.ndarray, frame_s: float) -> np.ndarray:
    """The evidence (phrase, class) of one track's phrases, each helped by those around it."""
    seconds = np.array([len(each.rows) * frame_s for each in own])[:, None]
    weighted = np.c_[evidence, np.ones(len(own))] * seconds
    fading = np.exp(-np.diff([each.start_s for each in own]) / RECALL_S)
    before, after = np.zeros_like(weighted), np.zeros_like(weighted)
    for at, factor in enumerate(fading):
        before[at + 1] = factor * (before[at] + weighted[at])
        after[-at - 2] = fading[-at - 1] * (after[-at - 1] + weighted[-at - 1])
    total = weighted + (before + after) / np.maximum((before + after)[:, -1:] / LENT_S, 1)
    return total[:, :-1] / total[:, -1:]


class SourceRunner(Runner):
    """Gives each source one track through a recording, and with a `namer` one name at a time.

    Args:
        detector: The whole model as one function, which is what an export holds.
        locator: Finds sources, under one label.
    """

    def __init__(self, detector: Detector, locator: Detector, namer: Namer | None = None) -> None:
        super().__init__(detector)
        self.locator, self.namer, self.takes_mono = locator, namer, namer is not None

    def _finder(self, task: Task) -> tuple[Detector, Task]:
        """What finds sources on the task's array, and its own task."""
        unnamed = self.locator.task.replace(array=task.array)
        is_mono = task.array.channels == 1
        return LevelDetector(unnamed, self.locator.threshold) if is_mono else self.locator, unnamed

    def events(self, task: Task, audio: Audio, on_progress: Callable[[float], None]) -> Events:
        (finder, unnamed), share = self._finder(task), 0.5 if self.namer else 1
        rows = Runner(finder).rows(
            unnamed, audio, FAINT * finder.threshold, lambda done: on_progress(share * done)
        )
        events = SourceTracker(task.array, task.frame_s, finder.threshold).in_hindsight(rows)
        if not self.namer or not len(events):
            return events
        separator = Separator(audio, task.array, events, self.namer.tagger.sample_rate, QUICK)
        events = self._named(events, separator, self.namer, lambda at: on_progress((1 + at) / 2))
        return _as_known(events, task)

    def _named(
        self, events: Events, separator: Separator, namer: Namer, show: Callable[[float], None]
    ) -> Events:
        def samples(time_s: float) -> int:
            return min(max(round(time_s * separator.rate), 0), separator.length)

        def span(phrase: Phrase) -> tuple[int, int]:
            return samples(phrase.start_s - LEAD_S), samples(phrase.end_s + RINGS_S)

        def listen(batch: list[Phrase]) -> list[np.ndarray]:
            """Each phrase's evidence."""
            heard = {}
            for run in _touching([each for each in batch if is_crowded[each.rows].mean() > ALONE]):
                first = span(run[0])[0]
                signals = separator.read(first, max(span(each)[1] for each in run))
                for each in run:
                    start, stop = span(each)
                    heard[each[:2]] = signals[each.track][start - first : stop - first]
            own = (
                heard[p[:2]] if p[:2] in heard else separator.unseparated(*span(p)) for p in batch
            )
            return [*map(namer.evidence, own)]

        is_crowded = _crowded(events, self.locator.task.frame_s)
        found, evidence = phrases(events), list[np.ndarray]()
        batches = [[*own] for _, own in itertools.groupby(found, lambda p: p.start_s // BATCH_S)]
        for first in range(0, len(batches), BATCHES_A_ROUND):
            turn = batches[first : first + BATCHES_A_ROUND]
            with self.locator.running(len(turn)) as map_over:
                evidence += itertools.chain(*map_over(listen, turn))
            show(len(evidence) / len(found))
        by_track, labels = defaultdict(list), np.empty(len(events), object)
        for at, phrase in enumerate(found):
            by_track[phrase.track].append(at)
        for places in by_track.values():
            own, heard = [found[at] for at in places], np.array([evidence[at] for at in places])
            helped = _with_neighbours(own, heard, self.detector.task.frame_s)
            for phrase, each in zip(own, helped, strict=True):
                labels[phrase.rows] = namer.name(each)
        return events.replace(label=labels)

    def dense(self, task: Task, audio: Audio) -> tuple[Task, Detections]:
        """The locator's, since names are given to whole phrases."""
        finder, unnamed = self._finder(task)
        return Runner(finder).dense(unnamed, audio)

    def set_threshold(self, threshold: float) -> None:
        self.locator.threshold = threshold

    def follower(self, task: Task) -> Follower:
        return SourceFollower(*self._finder(task), self.namer)


def _crowded(events: Events, frame_s: float) -> np.ndarray:
    """Whether each row, which lasts one frame, shares it."""
    frames = np.rint(events.start / frame_s).astype(int)
    return np.bincount(frames)[frames] > 1  # type: ignore[no-any-return]


def _as_known(events: Events, task: Task) -> Events:
    """One microphone knows no direction, and cannot tell sources apart."""
    unknown = dict.fromkeys(("azimuth", "elevation", "track"), np.nan)
    return events.replace(**unknown) if task.array.channels == 1 else events


@dataclass
class _Voice:
    """What a stream knows of a track: its present phrase, and when it last listened to it."""

    start_s: float
    end_s: float
    heard_s: float = -math.inf
    seconds: float = 0.0
    evidence: Any = 0.0
    name: str = ""

    def is_due(self) -> bool:
        """Whenever the phrase has grown to twice its length, and then at a steady pace."""
        return self.end_s - self.heard_s >= min(RENAMES_S, self.heard_s - self.start_s) - 1e-6


class SourceFollower(Follower):
    """In a stream, an active track is heard again now and then, and the evidence adds up."""

    listens_s = LISTENS_S

    def __init__(self, locator: Detector, task: Task, namer: Namer | None) -> None:
        super().__init__(locator, task)
        self.threshold, self.namer = FAINT * locator.threshold, namer
        self._sources = SourceTracker(task.array, task.frame_s, locator.threshold)
        self._recent, self._voices = deque[Events](), dict[int, _Voice]()

    def __call__(self, events: Events, audio: np.ndarray, start_s: float) -> Events:
        events = self._sources.follow(events) if len(events) else events
        if not self.namer or not len(events):
            return events
        self._recent.append(events)
        while self._recent[0].end[-1] <= start_s:
            self._recent.popleft()
        tracks = events.track.astype(int).tolist()
        for track, start, end in zip(
            tracks, events.start.tolist(), events.end.tolist(), strict=True
        ):
            voice = self._voices.setdefault(track, _Voice(start, end))
            voice.start_s, voice.end_s = (
                start if start > voice.end_s + PAUSE_S else voice.start_s,
                end,
            )
        if due := {track: self._voices[track] for track in tracks if self._voices[track].is_due()}:
            first_s = max(start_s, min(each.start_s for each in due.values()) - LEAD_S, 0)
            rate = self.task.sample_rate
            heard = Samples(audio[:, round((first_s - start_s) * rate) :], rate)
            self._listen(self.namer, due, heard, first_s)
        named = events.replace(label=[self._voices[track].name for track in tracks])
        return _as_known(named, self.task)

    def _listen(
        self, namer: Namer, voices: dict[int, _Voice], audio: Audio, first_s: float
    ) -> None:
        rate, frame_s = namer.tagger.sample_rate, self.task.frame_s
        recent = Events.concatenate([*self._recent]).crop(first_s, audio.duration_s)
        separator, is_crowded = (
            Separator(audio, self.task.array, recent, rate, QUICK),
            _crowded(recent, frame_s),
        )
        signals = Signals()
        for track, voice in voices.items():
            rows = (recent.track == track) & (recent.end > voice.start_s - first_s)
            if is_crowded[rows].mean() > ALONE:
                own = (signals := signals or separator.read())[track]
            else:
                own = separator.unseparated(0, separator.length)
            evidence = namer.evidence(
                own[max(0, round((voice.start_s - first_s - LEAD_S) * rate)) :]
            )
            seconds = int(rows.sum()) * frame_s
            lent = min(voice.seconds * math.exp((voice.heard_s - voice.end_s) / RECALL_S), LENT_S)
            voice.evidence = (seconds * evidence + lent * voice.evidence) / (seconds + lent)
            voice.heard_s, voice.seconds = voice.end_s, seconds + lent
            voice.name = namer.name(voice.evidence)
