"""Prediction on audio as it arrives."""

import math
from typing import Any

import numpy as np
import soxr

from seldzoo.arrays import ArraySpec
from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.symmetry import converted
from seldzoo.core import limits
from seldzoo.events import Events, count_frames
from seldzoo.events.changes import OpenSounds
from seldzoo.inference.runner import Runner
from seldzoo.inference.separation import Signals, StreamSeparator, joined
from seldzoo.inference.windows import Window, audible
from seldzoo.io.audio import Samples

RESAMPLING_S = 0.05  # the most that soxr holds back
CHECKED_S = 5  # of its start, for dead channels and the ambisonic format


class RunnerStream:
    """Takes blocks of any size, and gives each frame's events once they are known.

    Args:
        sample_rate: Of the blocks, in hertz.
        array: What records them. By default the model's own array.
        latency_s: How long a frame may wait, from its start, for later audio.
        trust_array: Take the audio as the array's, even if it does not sound like it.
        separate: Also work out `signals`.

    Attributes:
        latency_s: The wait that was possible. It is at least one label frame or block.
        reported_s: Up to when its events have been given.
        block_s: Blocks of this length, or of a whole fraction of it, add nothing to the wait.
        changes: The sounds that began or ended in the frames of the last `push` or `close`. Each is
            a dictionary whose `event` is `start` or `end`.
        signals: With `separate`, those same frames of each track that sounds in them, as channel 0
            heard it. They are at the model's rate, `task.sample_rate`.
    """

    def __init__(
        self,
        runner: Runner,
        sample_rate: int,
        array: ArraySpec | None,
        latency_s: float,
        trust_array: bool,
        separate: bool,
    ) -> None:
        limits.check_sample_rate(sample_rate)
        self.array, self.sample_rate = runner.recorder(array), int(sample_rate)
        self._follower = runner.follower(runner.task_on(self.array))
        self.detector, self.task = detector, task = self._follower.detector, self._follower.task
        self._converted(np.zeros((self.array.file_channels, 0)))
        self._resampler, lag_s = None, 0.0
        if sample_rate != task.sample_rate:
            lag_s = RESAMPLING_S
            self._resampler = soxr.ResampleStream(
                sample_rate, task.sample_rate, task.array.channels
            )
        # Part of the wait fills a step, and the rest is heard after it.
        unit, own = detector.block_frames, detector.window.widened(detector.margin)
        units = int((latency_s - lag_s) / (unit * task.frame_s) + 1e-6)
        step = max(1, int(units * detector.step_share))
        frames, after = step * unit, max(min(own.after, unit), (units - step) * unit)
        past = count_frames(detector.memory_s, unit * task.frame_s) * unit
        self.window = Window(frames, 0 if detector.keeps_state else max(own.before, past), after)
        self.latency_s = (frames + after) * task.frame_s + lag_s
        self.block_s = math.gcd(round(1000 * task.frame_s), round(1000 * lag_s), 100) / 1000
        self._separator = StreamSeparator(task) if separate else None
        wanted_s = max(self._follower.listens_s, StreamSeparator.listens_s * separate)
        self._before = max(
            self.window.before, count_frames(wanted_s, task.frame_s), detector.margin
        )
        silence = (task.array.channels, self._before * task.frame_samples)
        self._waiting, self._opening = [np.zeros(silence, np.float32)], list[np.ndarray]()
        self._features: np.ndarray | None = None
        self._tables, self._trust_array = detector.tables(task.array), trust_array
        self._frame, self._received, self._state, self._sounds = 0, 0, None, OpenSounds()
        self.changes, self.signals, self.reported_s = list[dict[str, Any]](), Signals(), 0.0

    def _converted(self, block: np.ndarray) -> np.ndarray:
        audio = Samples(block, self.sample_rate, "the stream")
        return converted(audio, self.array, self.task.array).read()

    def _check_opening(self) -> None:
        if self._opening:
            opening, self._opening = np.hstack(self._opening), []
            audio = Samples(opening, self.sample_rate, "the stream")
            check_recording(audio, self.array, self._trust_array)

    def push(self, block: np.ndarray) -> Events:
        """The events of the frames that these samples (channel, sample) complete."""
        samples = self._converted(block := np.asarray(block))
        if (lacking := CHECKED_S * self.sample_rate - self._received) > 0:
            self._opening.append(block[:, :lacking].copy())  # the caller may reuse its buffer
        if block.shape[1] >= lacking:
            self._check_opening()
        self._received += samples.shape[1]
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples.T)).T
        return self._advance(samples)

    def close(self) -> Events:
        """The events of the frames that were still waiting."""
        self._check_opening()
        length = (self.window.frames + self.window.after) * self.task.frame_samples
        rest = np.zeros((self.task.array.channels, length), np.float32)
        if self._resampler:
            rest = np.hstack([self._resampler.resample_chunk(rest.T[:0], last=True).T, rest])
        return self._advance(rest, self._received / self.sample_rate)

    def _advance(self, samples: np.ndarray, end_s: float = math.inf) -> Events:
        window, frame, tables, pieces = self.window, self.task.frame_samples, [], []
        needed = (self._before + window.frames + window.after) * frame
        self._waiting.append(samples)
        self.changes, self.signals = [], {}
        if sum(each.shape[1] for each in self._waiting) < needed:
            return Events()
        audio = np.concatenate(self._waiting, 1)
        with self.detector.running():
            while audio.shape[1] >= needed:
                heard, start_s = audio[:, :needed], (self._frame - self._before) * self.task.frame_s
                tables.append(self._follower(self._step(heard), heard, start_s))
                if self._separator:
                    span = (self._before * frame, (self._before + window.frames) * frame)
                    pieces.append(self._separator(tables[-1], heard, start_s, *span))
                audio, self._frame = audio[:, window.frames * frame :], self._frame + window.frames
        self._waiting, events = [audio], Events.concatenate(tables) if tables[1:] else tables[0]
        first_s, self.reported_s = self.reported_s, min(self._frame * self.task.frame_s, end_s)
        if end_s < math.inf:
            events = events[events.start < end_s - 1e-6]
        self.changes = self._sounds.changes(
            events, self.reported_s if end_s == math.inf else math.inf
        )
        length = round((self.reported_s - first_s) * self.task.sample_rate)
        self.signals = {track: each[:length] for track, each in joined(pieces).items()}
        return events

    def _step(self, audio: np.ndarray) -> Events:
        detector, window, frame = self.detector, self.window, self.task.frame_samples
        if not detector.hops:
            self._features = audio[:, -window.length * frame :]
        elif self._features is None:
            heard = detector.extract(audio[:, -(window.length + 1) * frame :], self._tables)
            self._features = heard[:, -window.length * detector.hops :]
        else:
            # The frame before gives its past, and one that lacked its future is made again.
            again = int(not detector.keeps_state)
            fresh = detector.extract(audio[:, -(window.frames + 1 + again) * frame :], self._tables)
            kept = self._features[
                :, window.frames * detector.hops : (window.length - again) * detector.hops
            ]
            self._features = np.concatenate([kept, fresh[:, detector.hops :]], 1)
        found, self._state = detector.step(
            self._features[None], window.reported, self._tables, self._state
        )
        reported = audio[None, :, self._before * frame :][..., : window.frames * frame]
        found = audible(found.numpy(), reported)
        return found.to_events(self.task, self._follower.threshold, self._frame)
