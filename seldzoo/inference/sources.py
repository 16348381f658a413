"""Locate, track, separate, name: the runner of a model that finds sources before it names them."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seldzoo.core.progress import Item, Result, Show
from seldzoo.events import Events
from seldzoo.events.activity import audible
from seldzoo.inference.detections import Detections
from seldzoo.inference.levels import LevelDetector
from seldzoo.inference.locating import Locating
from seldzoo.inference.runner import Detector, Follower, Runner
from seldzoo.inference.separation import Separator, Signals
from seldzoo.inference.spatial_filter import QUICK
from seldzoo.inference.tagging import Namer
from seldzoo.inference.tracking import FAINT, SourceTracker
from seldzoo.io.audio import Audio, Samples
from seldzoo.task import Task

PAUSE_S, LONGEST_S, LEAD_S, RINGS_S = 1.0, 5.0, 0.2, 0.4
ALONE = 0.15  # the share of a phrase that others may overlap, before a stream separates it
BATCH_S = 60
ECHO_FRAMES = 15  # the most that a phrase loses as echo
RECALL_S = 15.0  # over which the evidence fades that a track's other phrases lend
RENAMES_S, LISTENS_S = 1.5, 2.5  # in a stream


class Phrase(NamedTuple):
    """Rows of one track that follow closely on each other, and get one name."""

    track: int
    start_s: float
    end_s: float
    rows: np.ndarray


Heard = tuple[Phrase, np.ndarray]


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


def _without_echo(phrase: Phrase, frames: np.ndarray, signal: np.ndarray, size: int) -> Phrase:
    """The locator holds on to a source through the room's echo, which is no part of the sound.

    Args:
        frames: The frame of each of its rows, in the signal.
        size: Samples in a frame.
    """
    length = (frames[-1] + 1) * size
    power = np.square(np.pad(signal, (0, length))[:length]).reshape(-1, size).sum(1)
    is_own = np.isin(range(len(power)), frames)  # what lies between its rows is another's
    kept = audible(power * is_own)[frames]
    # More than an echo's worth is a quiet sound beside a loud one, such as speech around a clap.
    return phrase._replace(rows=phrase.rows[kept]) if (~kept).sum() <= ECHO_FRAMES else phrase


def _with_neighbours(
    own: Sequence[Phrase], evidence: np.ndarray, frame_s: float, lent_s: float
) -> np.ndarray:
    """The evidence (phrase, class) of one track's phrases, each helped by those around it."""
    seconds = np.array([len(each.rows) * frame_s for each in own])[:, None]
    weighted = np.c_[evidence, np.ones(len(own))] * seconds
    fading = np.exp(-np.diff([each.start_s for each in own]) / RECALL_S)
    before, after = np.zeros_like(weighted), np.zeros_like(weighted)
    for at, factor in enumerate(fading):
        before[at + 1] = factor * (before[at] + weighted[at])
        after[-at - 2] = fading[-at - 1] * (after[-at - 1] + weighted[-at - 1])
    total = weighted + (before + after) / np.maximum((before + after)[:, -1:] / lent_s, 1)
    return total[:, :-1] / total[:, -1:]


class SourceRunner(Runner):
    """Gives each source one track through a recording, and with a `namer` one name at a time.

    Args:
        detector: The whole model as one function, which is what an export holds.
        locator: Finds sources, under one label.
    """

    def __init__(self, detector: Detector, locator: Locating, namer: Namer | None = None) -> None:
        super().__init__(detector)
        self.locator, self.namer, self.takes_mono = locator, namer, namer is not None

    def _finder(self, task: Task) -> tuple[Detector, Task]:
        """What finds sources on the task's array, and its own task."""
        unnamed = self.locator.task.replace(array=task.array)
        is_mono = task.array.channels == 1
        return LevelDetector(unnamed, self.locator.threshold) if is_mono else self.locator, unnamed

    def events(self, task: Task, audio: Audio, on_progress: Show) -> Events:
        if not self.namer:
            return self.located(task, audio, on_progress)
        events = self.located(task, audio, lambda done: on_progress(done / 2))
        if not len(events):
            return events
        rate, hear = self.namer.tagger.sample_rate, self.namer.evidence
        heard = self.heard(task, audio, events, rate, hear, lambda at: on_progress((1 + at) / 2))
        return _as_known(self._named(events, self.namer, heard), task)

    def located(self, task: Task, audio: Audio, on_progress: Show = lambda _: None) -> Events:
        """The sources of prepared audio, with tracks and without names."""
        finder, unnamed = self._finder(task)
        rows = Runner(finder).rows(unnamed, audio, FAINT * finder.threshold, on_progress)
        return SourceTracker(task.array, task.frame_s, finder.threshold).in_hindsight(rows)

    def heard(
        self,
        task: Task,
        audio: Audio,
        events: Events,
        sample_rate: int,
        hear: Callable[[np.ndarray], np.ndarray],
        on_progress: Show = lambda _: None,
    ) -> list[Heard]:
        """The phrases of located events, and what `hear` makes of each one's own signal."""
        separator = Separator(audio, task.array, events, sample_rate, QUICK)

        def samples(time_s: float) -> int:
            return min(max(round(time_s * separator.rate), 0), separator.length)

        def span(phrase: Phrase) -> tuple[int, int]:
            return samples(phrase.start_s - LEAD_S), samples(phrase.end_s + RINGS_S)

        def result(phrase: Phrase, signal: np.ndarray) -> Heard:
            frames = np.rint((events.start[phrase.rows] - phrase.start_s) / frame_s).astype(int)
            onwards = signal[samples(phrase.start_s) - span(phrase)[0] :]
            size = round(frame_s * separator.rate)
            return _without_echo(phrase, frames, onwards, size), hear(signal)

        def listen(batch: list[Phrase]) -> list[Heard]:
            own = {}
            for run in _touching([each for each in batch if is_crowded[each.rows].any()]):
                first = span(run[0])[0]
                signals = separator.read(first, max(span(each)[1] for each in run))
                for each in run:
                    start, stop = span(each)
                    own[each[:2]] = signals[each.track][start - first : stop - first]
            return [
                result(p, own[p[:2]] if p[:2] in own else separator.unseparated(*span(p)))
                for p in batch
            ]

        frame_s, found, heard = self.locator.task.frame_s, phrases(events), list[Heard]()
        is_crowded = _crowded(events, frame_s)
        batches = [[*own] for _, own in itertools.groupby(found, lambda p: p.start_s // BATCH_S)]
        for done in self.each(listen, batches):
            heard += done
            on_progress(len(heard) / len(found))
        return heard

    def _named(self, events: Events, namer: Namer, heard: list[Heard]) -> Events:
        """The rows of these phrases."""
        by_track, labels = defaultdict(list), np.full(len(events), "", object)
        for each in heard:
            by_track[each[0].track].append(each)
        for own, evidence in (zip(*each, strict=True) for each in by_track.values()):
            helped = _with_neighbours(
                own, np.array(evidence), self.locator.task.frame_s, namer.tagger.lent_s
            )
            for phrase, each in zip(own, helped, strict=True):
                labels[phrase.rows] = namer.name(each)
        return events[labels != ""].replace(label=labels[labels != ""])

    def dense(self, task: Task, audio: Audio) -> tuple[Task, Detections]:
        """The locator's, since names are given to whole phrases."""
        finder, unnamed = self._finder(task)
        return Runner(finder).dense(unnamed, audio)

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        return self.locator.each(work, items)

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
            lent = min(
                voice.seconds * math.exp((voice.heard_s - voice.end_s) / RECALL_S),
                namer.tagger.lent_s,
            )
            voice.evidence = (seconds * evidence + lent * voice.evidence) / (seconds + lent)
            voice.heard_s, voice.seconds = voice.end_s, seconds + lent
            voice.name = namer.name(voice.evidence)
