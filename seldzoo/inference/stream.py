"""Prediction on audio as it arrives."""

import numpy as np
import soxr

from seldzoo.arrays import ArraySpec
from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.symmetry import converted
from seldzoo.core import limits
from seldzoo.events import Events, count_frames
from seldzoo.inference.runner import Runner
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

    Attributes:
        latency_s: The wait that was possible. It is at least one label frame or block.
    """

    def __init__(
        self,
        runner: Runner,
        sample_rate: int,
        array: ArraySpec | None = None,
        latency_s: float = 0.5,
        trust_array: bool = False,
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
        self.window = Window(frames, max(own.before, past), after)
        self.latency_s = (frames + after) * task.frame_s + lag_s
        silence = (task.array.channels, self.window.before * task.frame_samples)
        self._waiting, self._opening = [np.zeros(silence, np.float32)], list[np.ndarray]()
        self._features: np.ndarray | None = None
        self._tables, self._trust_array = detector.tables(task.array), trust_array
        self._frame, self._received = 0, 0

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
        events = self._advance(rest)
        return events[events.start < self._received / self.sample_rate - 1e-6]

    def _advance(self, samples: np.ndarray) -> Events:
        window, frame, tables = self.window, self.task.frame_samples, []
        self._waiting.append(samples)
        if sum(each.shape[1] for each in self._waiting) < window.length * frame:
            return Events()
        audio = np.hstack(self._waiting)
        with self.detector.running():
            while audio.shape[1] >= window.length * frame:
                tables.append(self._step(audio[:, : window.length * frame]))
                audio, self._frame = audio[:, window.frames * frame :], self._frame + window.frames
        self._waiting = [audio]
        return Events.concatenate(tables)

    def _step(self, audio: np.ndarray) -> Events:
        detector, window, frame = self.detector, self.window, self.task.frame_samples
        if self._features is None or not detector.hops:
            self._features = detector.extract(audio, self._tables)
        else:
            # The frame that was last lacked its future, and the one before gives its past.
            fresh = detector.extract(audio[:, -(window.frames + 2) * frame :], self._tables)
            kept = self._features[:, window.frames * detector.hops : -detector.hops]
            self._features = np.concatenate([kept, fresh[:, detector.hops :]], 1)
        found = detector.detect(self._features[None], window.reported, self._tables).numpy()
        found = audible(
            found, audio[None, :, window.before * frame :][..., : window.frames * frame]
        )
        events = found.to_events(self.task, self._follower.threshold, self._frame)
        return self._follower(events, audio, (self._frame - window.before) * self.task.frame_s)
