"""What an architecture supplies, and prediction with it. Nothing here needs Lightning."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from seldzoo.arrays import Array, ArraySpec, load_array
from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.symmetry import heard_by
from seldzoo.batches import Batch
from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.core.progress import log
from seldzoo.events import Events
from seldzoo.events.tracking import Tracker
from seldzoo.heads import Detections
from seldzoo.io.audio import Audio, Samples
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.files import PathLike
from seldzoo.models.threads import side_by_side
from seldzoo.models.windows import (
    Window,
    as_windows,
    audible,
    plan_batches,
    read_stretch,
    windows_at_once,
)
from seldzoo.recipe import Demand, Recipe
from seldzoo.task import Task

BATCHES_A_ROUND = 12


class Predictor(nn.Module):
    """The half of `Model` that turns audio into events.

    Attributes:
        window: How `predict` cuts up long audio.
        trained_on: The fingerprints of the recordings and sounds that it has learnt from.
        block_frames: The lengths in any window must be multiples of this.
        only_active: Whether it trains, and is scored, only where a class sounds.
        fits_any_array: Whether its weights serve every array.
        memory_s: How much of the past a stream hears again at each step.
        step_share: The share of a stream's latency between steps; it looks ahead by the rest.
        is_thread_safe: Whether several threads may call `detect` at once.
    """

    spec: dict[str, Any]
    task: Task
    recipe: Recipe
    threshold: float
    frozen: bool
    window: Window
    trained_on: frozenset[str] = frozenset()
    block_frames = 1
    only_active = False
    fits_any_array = False
    memory_s = 3.0
    step_share = 0.5
    is_thread_safe = False

    @property
    def device(self) -> torch.device:
        tensors = itertools.chain(self.parameters(), self.buffers(), [torch.empty(0)])
        return next(tensors).device

    @property
    def batch_s(self) -> float:
        """How much audio `scan` reports on at a time."""
        window_s = self.window.frames * self.task.frame_s
        return window_s * windows_at_once(window_s, self.device)

    # What an architecture supplies

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def detect(self, windows: Tensor, window: Window) -> Detections:
        """Detections for the frames that each of `windows` (batch, channel, sample) reports."""
        return self(windows).map(lambda each: each[:, window.reported])

    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Fit whatever is not learnt by gradient, unless that has been done."""

    def demand(self) -> Demand:
        return Demand(self.task, self.recipe, self.only_active)

    def for_array(self, array: Array) -> Self:
        """The model to use on `array`: itself, unless its weights serve every array."""
        return self

    # Prediction

    def predict(
        self,
        audio: PathLike | np.ndarray | Tensor | Audio,
        sample_rate: int | None = None,
        array: ArraySpec | None = None,
        on_progress: Callable[[float], None] | None = None,
        trust_array: bool = False,
    ) -> Events:
        """What sounded, frame by frame; `.merged()` gives whole sounds.

        Args:
            audio: A file, or samples (channel, sample).
            sample_rate: Of the samples, in hertz.
            array: What recorded them. By default the array that the model was built for.
            on_progress: Called now and then with the share that is done.
            trust_array: Take the audio as the array's, even if it does not sound like it.
        """
        model, source = self.listen(audio, sample_rate, array, trust_array)
        tables = []
        for events in model.scan(source):
            tables.append(events)
            if on_progress:
                on_progress(min(1, len(tables) * self.batch_s / source.duration_s))
        return Tracker().number(Events.concatenate(tables, source.duration_s))

    def listen(
        self,
        audio: PathLike | np.ndarray | Tensor | Audio,
        sample_rate: int | None = None,
        array: ArraySpec | None = None,
        trust_array: bool = False,
    ) -> tuple[Self, Audio]:
        """The model for a recording's array, and the recording as that model takes it."""
        if isinstance(audio, str | os.PathLike):
            audio = AudioFile(audio)
        elif not isinstance(audio, Audio):
            if sample_rate is None:
                raise UserError("Samples need their rate: predict(samples, sample_rate=...).")
            samples = audio.numpy(force=True) if isinstance(audio, Tensor) else np.asarray(audio)
            is_transposed = samples.ndim == 2 and len(samples) > limits.CHANNELS  # soundfile's way
            audio = Samples(samples.T if is_transposed else samples, sample_rate)
        recorder = self.recorder(array or audio.declared_array)
        check_recording(audio, recorder, trust_array)
        model = self.for_array(recorder)
        return model, heard_by(model.task.array, audio, recorder).at_rate(self.task.sample_rate)

    def recorder(self, array: ArraySpec | None) -> Array:
        if array is None and self.fits_any_array:
            raise UserError(
                "This model takes any array, so it must be told which made the recording. "
                "Give --array a name from `seldzoo list arrays`, or an array file."
            )
        recorder = self.task.array if array is None else load_array(array)
        if recorder is not array and recorder.spec["name"] == "stereo":
            log.warning(
                "stereo is DCASE's mid-side pair, whose cardioids face hard left and right. "
                "It misplaces the sounds of XY, ORTF and spaced pairs."
            )
        return recorder

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Evaluation mode in float32, so that validation, test and prediction agree."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
                yield
        finally:
            self.train(was_training)

    def detect_along(self, stretch: Tensor, window: Window) -> Detections:
        """`detect` for the consecutive windows of one stretch of audio (channel, sample)."""
        return self.detect(as_windows(stretch, window, self.task.frame_samples), window)

    def follower(self, window: Window) -> Callable[[Tensor], Detections]:
        """`detect` for a stream: each window that it is given lies `window.frames` further on."""
        return partial(self.detect, window=window)

    def scan(self, audio: Audio, threshold: float | None = None) -> Iterator[Events]:
        """The events of each stretch of audio that already suits the task."""
        task, window = self.task, self.window
        threshold = self.threshold if threshold is None else threshold

        def events(frames: range) -> Events:
            stretch = read_stretch(audio, window, task.frame_samples, frames).to(self.device)
            with torch.no_grad():
                found = self.detect_along(stretch, window)
            found = audible(found, as_windows(stretch, window, task.frame_samples), window)
            found = found.joined(1).map(lambda each: each[:, : len(frames)])
            return found.to_events(task, threshold, frames.start)

        planned = plan_batches(audio, window, task.frame_samples, self.device)
        shares_cores = self.is_thread_safe and self.device.type == "cpu" and len(planned) > 1
        with side_by_side(shares_cores) as map_over:
            for first in range(0, len(planned), BATCHES_A_ROUND):
                with self.inference():
                    tables = list(map_over(events, planned[first : first + BATCHES_A_ROUND]))
                yield from tables
