"""Prediction on audio as it arrives."""

import numpy as np
import soxr
import torch

from seldzoo.arrays import ArraySpec
from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.symmetry import heard_by
from seldzoo.core import limits
from seldzoo.events import Events, count_frames
from seldzoo.events.tracking import Tracker
from seldzoo.io.audio import Samples
from seldzoo.models import Model, Window
from seldzoo.models.windows import audible

RESAMPLING_S = 0.05  # the most that soxr holds back
CHECKED_S = 5  # of its start, for dead channels and the ambisonic convention


class Stream:
    """Takes blocks of any size, and gives each frame's events once they are known.

    Args:
        model: From `seldzoo.load`.
        sample_rate: Of the blocks, in hertz.
        array: What records them. By default the model's own array.
        latency_s: How long a frame may wait, from its start, for later audio.
        trust_array: Take the audio as the array's, even if it does not sound like it.

    Attributes:
        latency_s: The wait that was possible. It is at least one label frame or block.
    """

    def __init__(
        self,
        model: Model,
        sample_rate: int,
        array: ArraySpec | None = None,
        latency_s: float = 0.5,
        trust_array: bool = False,
    ) -> None:
        limits.check_sample_rate(sample_rate)
        self.array, self.sample_rate = model.recorder(array), int(sample_rate)
        self.model = model.for_array(self.array)
        task, unit, own = model.task, model.block_frames, model.window
        self._heard(np.zeros((self.array.file_channels, 0)))
        self._resampler, lag_s = None, 0.0
        if sample_rate != task.sample_rate:
            channels, lag_s = self.model.task.array.channels, RESAMPLING_S
            self._resampler = soxr.ResampleStream(sample_rate, task.sample_rate, channels)
        # Part of the wait fills a step, and the rest is heard after it.
        units = int((latency_s - lag_s) / (unit * task.frame_s) + 1e-6)
        step = max(1, int(units * model.step_share))
        frames, after = step * unit, max(min(own.after, unit), (units - step) * unit)
        past = count_frames(model.memory_s, unit * task.frame_s) * unit
        self.window = Window(frames, max(own.before, past), after)
        self.latency_s = (frames + after) * task.frame_s + lag_s
        self._buffer = np.zeros(
            (self.model.task.array.channels, self.window.before * task.frame_samples), np.float32
        )
        self._follow, self._waiting = self.model.follower(self.window), list[np.ndarray]()
        self._tracker, self._frame, self._received = Tracker(), 0, 0
        self._opening: list[np.ndarray] = []
        self._trust_array = trust_array

    def _heard(self, block: np.ndarray) -> np.ndarray:
        audio = Samples(block, self.sample_rate, "the stream")
        return heard_by(self.model.task.array, audio, self.array).read()

    def _check_opening(self, block: np.ndarray) -> None:
        if (lacking := CHECKED_S * self.sample_rate - self._received) <= 0:
            return
        self._opening.append(block[:, :lacking].copy())  # the caller may reuse its buffer
        if block.shape[1] >= lacking:
            self._check()

    def _check(self) -> None:
        if self._opening:
            opening, self._opening = np.hstack(self._opening), []
            audio = Samples(opening, self.sample_rate, "the stream")
            check_recording(audio, self.array, self._trust_array)

    def push(self, block: np.ndarray) -> Events:
        """The events of the frames that these samples (channel, sample) complete."""
        block = np.asarray(block)
        samples = self._heard(block)
        self._check_opening(block)
        self._received += samples.shape[1]
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples.T)).T
        return self._advance(samples)

    def close(self) -> Events:
        """The events of the frames that were still waiting."""
        self._check()
        task, channels = self.model.task, len(self._buffer)
        rest = [
            np.zeros(
                (channels, (self.window.frames + self.window.after) * task.frame_samples),
                np.float32,
            )
        ]
        if self._resampler:
            rest.insert(
                0, self._resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True).T
            )
        events = self._advance(np.hstack(rest))
        return events[events.start < self._received / self.sample_rate - 1e-6]

    def _advance(self, samples: np.ndarray) -> Events:
        model, window, tables = self.model, self.window, []
        length, step = (
            frames * model.task.frame_samples for frames in (window.length, window.frames)
        )
        self._waiting.append(samples)
        if sum(each.shape[1] for each in (self._buffer, *self._waiting)) < length:
            return Events()
        self._buffer, self._waiting = np.hstack([self._buffer, *self._waiting]), []
        while self._buffer.shape[1] >= length:
            windows = torch.from_numpy(self._buffer[None, :, :length]).to(model.device)
            with model.inference():
                found = audible(self._follow(windows), windows, window)
            tables.append(found.to_events(model.task, model.threshold, self._frame))
            self._buffer, self._frame = self._buffer[:, step:], self._frame + window.frames
        return self._tracker.number(Events.concatenate(tables))
