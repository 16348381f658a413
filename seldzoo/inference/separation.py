"""Each track's own signal through a whole recording, a few seconds at a time."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from seldzoo.arrays import Array
from seldzoo.core.errors import UserError
from seldzoo.core.progress import in_parallel
from seldzoo.events import Events
from seldzoo.inference.spatial_filter import CAREFUL, QUICK, Effort, SpatialFilter
from seldzoo.inference.tracking import places
from seldzoo.io.audio import Audio, Samples
from seldzoo.task import Task

BLOCK_S, SHORTEST_BLOCK_S, FADE_S, STEP_S = 6.0, 1.0, 0.2, 0.1
LEAD_S, RINGS_S, OPEN_BEFORE_S, OPEN_AFTER_S = 0.1, 0.4, 0.5, 1.0
STATION = 0.35  # a source that has moved this far, as a chord, is modelled anew
Signals = dict[int, np.ndarray]


def _held(active: np.ndarray, before_s: float, after_s: float) -> np.ndarray:
    """Activity (source, step) that begins earlier and ends later."""
    before, after = round(before_s / STEP_S), round(after_s / STEP_S)
    size = before + after + 1
    return maximum_filter1d(active, size, 1, mode="constant", origin=after - size // 2)


def _even(start: int, stop: int, longest: float) -> list[int]:
    """The edges of equal pieces."""
    return np.linspace(start, stop, math.ceil((stop - start) / longest) + 1).astype(int).tolist()


def joined(blocks: list[Signals]) -> Signals:
    """Consecutive pieces, each with silence of its length as its item -1."""
    return {
        track: np.concatenate([block.get(track, block[-1]) for block in blocks])
        for track in sorted({track for block in blocks for track in block} - {-1})
    }


class Separator:
    """Gives the tracks of `events` as channel 0 heard them. Nothing runs where nothing sounds.

    Args:
        audio: The microphones of `array`.
        sample_rate: Of the signals.
    """

    def __init__(
        self, audio: Audio, array: Array, events: Events, sample_rate: int, effort: Effort = CAREFUL
    ) -> None:
        self.array, self.filter = array, SpatialFilter(array, sample_rate, effort)
        self._first, self._all = (
            audio.mixed(np.eye(audio.channels)[channels]).at_rate(sample_rate)
            for channels in ([0], self.filter.channels)
        )
        self.rate, self.length = sample_rate, self._all.length
        events = events[~np.isnan(events.track + events.azimuth)]
        rows, steps = events.frames(STEP_S)
        rows, self._steps = rows[np.argsort(steps, kind="stable")], np.sort(steps)
        self._tracks, self._vectors = events.track[rows].astype(int), events.vectors[rows]
        self.tracks: list[int] = np.unique(self._tracks).tolist()

    def blocks(self, start: int, stop: int) -> Iterator[Signals]:
        """The samples from `start` to `stop` in pieces. A piece lacks the tracks that are silent.

        Its item -1 is silence of the piece's length.
        """
        fade, edges = round(FADE_S * self.rate), [start]
        for first, last in itertools.pairwise(_even(start, stop, BLOCK_S * self.rate)):
            # One filter serves a whole block, so a block is short while a source moves.
            steps = range(*(round(each / self.rate / STEP_S) for each in (first, last)))
            stations = max(Counter(self._stations(steps)[0]).values(), default=1)
            longest = max((last - first) / stations, SHORTEST_BLOCK_S * self.rate)
            edges += _even(first, last, longest if stations > 2 else last - first)[1:]
        spans = [(first, min(last + fade, stop)) for first, last in itertools.pairwise(edges)]
        rising, tails = np.linspace(0, 1, fade, dtype=np.float32), None
        # Quick separation serves naming and streams, which have their own use for the cores.
        is_spread = len(spans) > 1 and self.filter.effort == CAREFUL
        made = in_parallel(self._block, spans) if is_spread else map(self._block, spans)
        for size, block in zip(np.diff(edges), made, strict=True):
            silence = block[-1]
            if tails is not None:
                for track in block.keys() | tails.keys():
                    block[track] = own = block.get(track, silence).copy()
                    own[:fade] = own[:fade] * rising + tails.get(track, 0) * (1 - rising)
            tails = {track: each[size:] for track, each in block.items() if each[size:].any()}
            yield {track: each[:size] for track, each in block.items()}

    def read(self, start: int = 0, stop: int | None = None) -> Signals:
        """The samples of each track that sounds from `start` to `stop`."""
        return joined([*self.blocks(start, self.length if stop is None else stop)])

    def unseparated(self, start: int, stop: int) -> np.ndarray:
        """Channel 0 as it is."""
        return self._first.read(start, stop)[0]

    def _block(self, span: tuple[int, int]) -> Signals:
        step, (start, stop) = STEP_S * self.rate, span
        signals = {-1: np.zeros(stop - start, np.float32)}
        first, last = int(start / step + 1e-6), math.ceil(stop / step - 1e-6)
        before, after = round(OPEN_AFTER_S / STEP_S), round(OPEN_BEFORE_S / STEP_S)
        owners, vectors, active = self._stations(range(first - before, last + after))
        if not owners:
            return signals
        inside = slice(before, before + last - first)
        tracks = sorted(set(owners))
        members = np.equal.outer(tracks, owners)
        if len(tracks) == 1:
            heard = self._first.read(start, stop).copy()
        else:
            sounding = _held(active, LEAD_S, RINGS_S)[:, inside]
            heard = self.filter(self._all.read(start, stop), vectors, sounding, members)
        is_open = _held(active, OPEN_BEFORE_S, OPEN_AFTER_S)[:, inside]
        time = np.arange(start, stop) / step - first - 0.5
        for track, own, signal in zip(tracks, members, heard, strict=True):
            gate = uniform_filter1d(is_open[own].max(0), 3)
            signals[track] = signal
            if gate.min() < 1:
                signals[track] *= np.interp(time, np.arange(len(gate)), gate)
        return signals

    def _stations(self, steps: range) -> tuple[list[int], np.ndarray, np.ndarray]:
        """For each place that a track sounds from: the track, its direction and its activity."""
        rows = slice(*np.searchsorted(self._steps, [steps.start, steps.stop]))
        tracks, vectors = self._tracks[rows], self._vectors[rows]
        located, left = places(vectors, self.array), np.ones(len(tracks), bool)
        owners, directions, activities = [], [], []
        while left.any():
            seed = left.argmax()
            is_near = np.linalg.norm(located - located[seed], axis=1) < STATION
            own = left & is_near & (tracks == tracks[seed])
            owners.append(int(tracks[seed]))
            directions.append((total := vectors[own].sum(0)) / np.linalg.norm(total))
            activities.append(np.isin(steps, self._steps[rows][own]))
            left &= ~own
        return owners, np.array(directions), np.array(activities, np.float32)


class StreamSeparator:
    """Separates each step of a stream by the seconds before it, and fades from step to step."""

    listens_s, fade_s = 2.0, 0.02

    def __init__(self, task: Task) -> None:
        if not task.is_continuous or task.array.channels == 1:
            raise UserError("Separation needs directions: use any-array, and several microphones.")
        self.task, self._recent, self._tails = task, Events(), Signals()

    def __call__(
        self, events: Events, audio: np.ndarray, start_s: float, first: int, stop: int
    ) -> Signals:
        """The samples from `first` to `stop` of audio that begins at `start_s`, for these rows."""
        heard = Samples(audio, rate := self.task.sample_rate)
        self._recent = Events.concatenate([self._recent[self._recent.end > start_s], events])
        recent = self._recent.crop(start_s, heard.duration_s)
        whole = Separator(heard, self.task.array, recent, rate, QUICK).read()
        piece, tails = {-1: np.zeros(stop - first, np.float32)}, self._tails
        for track in whole.keys() | tails.keys():
            own = whole[track][first:stop] if track in whole else piece[-1].copy()
            tail = tails.get(track, piece[-1][: round(self.fade_s * rate)])
            own[: len(tail)] += (tail - own[: len(tail)]) * np.linspace(1, 0, len(tail))
            piece |= {track: own} if own.any() else {}
        self._tails = {
            track: each[stop:][: round(self.fade_s * rate)] for track, each in whole.items()
        }
        return piece
