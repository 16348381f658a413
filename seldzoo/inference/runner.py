"""The one runner: it cuts recordings into windows, and turns what a model says into events."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from seldzoo.arrays import Array, ArraySpec, load_array
from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.loading import array_of
from seldzoo.arrays.symmetry import converted
from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.core.progress import Item, Result, log
from seldzoo.events import Events, count_frames
from seldzoo.events.tracking import Tracker
from seldzoo.inference.detections import Detections
from seldzoo.inference.windows import Window, audible
from seldzoo.io.audio import Audio, Fitted, Samples
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.channel_files import open_recording
from seldzoo.task import Task

BATCHES_A_ROUND, MOST_WORKERS = 12, 4
Tables = dict[str, Any]


@contextmanager
def side_by_side(
    workers: int, start: Callable[[], None] | None = None
) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` on that many threads, each of which first calls `start`."""
    if workers < 2:
        yield map
        return
    pool = ThreadPoolExecutor(workers, "seldzoo", start)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


class Detector:
    """A model as the runner sees it. It holds nothing of any recording.

    Args:
        function: From audio (batch, channel, sample) to `Detections`. None if a subclass
            defines `detect`.
        window: How long audio is cut up. By default into pieces of 5 s.

    Attributes:
        hops: If `extract` gives features, how many frames of them make a label frame.
        any_array: Whether it serves every array, given that array's `tables`.
        tuned_array: If so, the one that it was last trained on, which it assumes.
        class_thresholds: Those of the labels that do not use `threshold`.
        batch_s: How much audio it is given at once.
        block_frames: The lengths in any window must be multiples of this.
        keeps_state: Whether its `step` remembers the past of a stream.
        memory_s: If not, how much of the past it is given again at each step.
        step_share: The share of a stream's latency between steps; it looks ahead by the rest.
    """

    hops, any_array, batch_s, keeps_state = 0, False, 60.0, False
    block_frames, memory_s, step_share = 1, 3.0, 0.5
    tuned_array: Array | None = None
    class_thresholds: Mapping[str, float] = {}

    def __init__(
        self,
        function: Callable[..., Detections] | None,
        task: Task,
        window: Window | None = None,
        threshold: float = 0.5,
    ) -> None:
        self.function, self.task, self.threshold = function, task, threshold
        self.window = window or Window(count_frames(5, task.frame_s))

    @property
    def thresholds(self) -> np.ndarray:
        """For each label (label, 1)."""
        own = [self.class_thresholds.get(label, self.threshold) for label in self.task.labels]
        return np.array(own, np.float32)[:, None]

    @property
    def margin(self) -> int:
        """One frame more at each end makes features those of the whole recording."""
        return int(self.hops > 0)

    @property
    def steps(self) -> int:
        """Of what `extract` gives, in a label frame."""
        return self.hops or self.task.frame_samples

    def window_for(self, frames: int) -> Window:
        """For a recording of this many label frames."""
        return self.window

    def tables(self, array: Array, pieces: Iterable[np.ndarray] = ()) -> Tables:
        """What it must know of an array, and of the `pieces` of a whole recording."""
        return {}

    def extract(self, audio: np.ndarray, tables: Tables) -> np.ndarray:
        """Features (channel, step, ...) of audio (channel, sample), which windows may share."""
        return audio

    def detect(self, windows: np.ndarray, reported: slice, tables: Tables) -> Detections:
        assert self.function
        return self.function(windows).map(lambda each: each[:, reported])

    def step(
        self, window: np.ndarray, reported: slice, tables: Tables, state: Any
    ) -> tuple[Detections, Any]:
        """`detect` in a stream, with the state that the last step gave, or at first None."""
        return self.detect(window, reported, tables), None

    def running(self, batches: int = 1) -> AbstractContextManager[Callable[..., Iterator[Any]]]:
        """The context in which it is called. It gives a `map` for that many batches."""
        return nullcontext(map)

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """`work` that calls this detector, on each item, side by side if it allows that."""
        for first in range(0, len(items), BATCHES_A_ROUND):
            turn = items[first : first + BATCHES_A_ROUND]
            with self.running(len(turn)) as map_over:
                done = list(map_over(work, turn))
            yield from done


class Follower:
    """What a stream runs, and what it remembers in order to give its rows their tracks.

    Attributes:
        listens_s: How much past audio it wants.
    """

    listens_s = 0.0

    def __init__(self, detector: Detector, task: Task) -> None:
        self.detector, self.task = detector, task
        self.threshold: Any = detector.thresholds
        self._tracker = Tracker()

    def __call__(self, events: Events, audio: np.ndarray, start_s: float) -> Events:
        """The finished rows of one step, given the audio around them and when that starts."""
        return self._tracker.number(events)


class Runner:
    """Serves files, streams, validation and test alike."""

    takes_mono = False

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def predict(
        self,
        audio: Any,
        sample_rate: int | None = None,
        array: ArraySpec | None = None,
        on_progress: Callable[[float], None] | None = None,
        trust_array: bool = False,
    ) -> Events:
        """What sounded, frame by frame; `.merged()` gives whole sounds.

        Args:
            audio: A file, or samples (channel, sample) as an array or a tensor.
            sample_rate: Of the samples, in hertz.
            array: What recorded them. By default an `array.yaml` beside the file, what the file
                says, or the model's own.
            on_progress: Called now and then with the share that is done.
            trust_array: Take the audio as the array's, even if it does not sound like it.
        """
        task, source = self.prepare(audio, sample_rate, array, trust_array)
        return self.events(task, source, on_progress or (lambda _: None))

    def events(self, task: Task, audio: Audio, on_progress: Callable[[float], None]) -> Events:
        """Of prepared audio."""
        return Tracker().number(self.rows(task, audio, self.detector.thresholds, on_progress))

    def rows(
        self,
        task: Task,
        audio: Audio,
        threshold: float | np.ndarray,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Events:
        """Every detection above the threshold, with no tracks yet."""
        tables = []
        for frames, found in self.scan(task, audio):
            tables.append(found.to_events(task, threshold, frames.start))
            on_progress(min(1, frames.stop * task.frame_s / audio.duration_s))
        return Events.concatenate(tables, audio.duration_s)

    def dense(self, task: Task, audio: Audio) -> tuple[Task, Detections]:
        """The task whose labels it gives, and the detections (frame, label, track) of the audio."""
        pieces = [
            found
            for _, found in self.scan(
                task, audio if audio.length else Fitted(audio, audio.channels, 1)
            )
        ]
        fields = (
            None if each[0] is None else np.concatenate(each, 1)[0]
            for each in zip(*pieces, strict=True)
        )
        frames = count_frames(audio.duration_s, task.frame_s)
        return task, Detections(*fields).map(lambda each: each[:frames])

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """`work` on each of several short recordings. One alone would leave cores idle."""
        return self.detector.each(work, items)

    def set_threshold(self, threshold: float) -> None:
        """For this runner alone."""
        self.detector.threshold, self.detector.class_thresholds = threshold, {}

    def follower(self, task: Task) -> Follower:
        return Follower(self.detector, task)

    def recorder(self, given: ArraySpec | None, audio: Audio | None = None) -> Array:
        """The array that made the audio, as far as anything says."""
        array = array_of(audio, given) if audio else given and load_array(given)
        detector = self.detector
        array = array or (detector.tuned_array if detector.any_array else detector.task.array)
        if not array:
            raise UserError(
                "This model takes any array, so it must be told which made the recording. "
                "Give --array a name from `seldzoo list arrays`, or an array file."
            )
        if array is not given and array.spec["name"] == "stereo":
            log.warning(
                "stereo is DCASE's mid-side pair, whose cardioids face hard left and right. "
                "For other stereo, give --array xy, ortf, ms or binaural."
            )
        if array.channels == 1 and detector.any_array and not self.takes_mono:
            raise UserError("This model finds sources by their direction. For mono, use any-array.")
        return array

    def task_on(self, recorder: Array) -> Task:
        task = self.detector.task
        return task.replace(array=recorder) if self.detector.any_array else task

    def prepare(
        self,
        audio: Any,
        sample_rate: int | None = None,
        array: ArraySpec | None = None,
        trust_array: bool = False,
    ) -> tuple[Task, Audio]:
        """The task on a recording's array, and the checked recording as that task takes it."""
        audio = as_audio(audio, sample_rate, array)
        recorder = self.recorder(array, audio)
        check_recording(audio, recorder, trust_array)
        task = self.task_on(recorder)
        return task, converted(audio, recorder, task.array).at_rate(task.sample_rate)

    def scan(self, task: Task, audio: Audio) -> Iterator[tuple[range, Detections]]:
        """Each stretch of frames of prepared audio, and its detections as one item."""
        detector, samples = self.detector, task.frame_samples
        window = detector.window_for(total := -(-audio.length // samples))
        heard, trim = window.widened(detector.margin), detector.margin * detector.steps
        step = window.frames * max(1, int(detector.batch_s / (window.frames * task.frame_s)))
        planned = [range(first, min(first + step, total)) for first in range(0, total, step)]

        def read(frames: range) -> np.ndarray:
            stop = frames.stop + -len(frames) % window.frames + heard.after
            return audio.read((frames.start - heard.before) * samples, stop * samples)

        def detect(frames: range) -> tuple[range, Detections]:
            features = detector.extract(stretch := read(frames), tables)
            windows = window.cut(features[:, trim : features.shape[1] - trim], detector.steps)
            found = detector.detect(windows, window.reported, tables).numpy().joined(1)
            reported = stretch[None, :, heard.before * samples :][..., : len(frames) * samples]
            return frames, audible(found.map(lambda each: each[:, : len(frames)]), reported)

        with detector.running():
            tables = detector.tables(task.array, map(read, planned if len(planned) > 1 else ()))
        yield from detector.each(detect, planned)


def as_audio(audio: Any, sample_rate: int | None = None, array: ArraySpec | None = None) -> Audio:
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | os.PathLike):
        is_mono = array is not None and load_array(array).file_channels == 1
        return AudioFile(audio) if is_mono else open_recording(audio)
    if sample_rate is None:
        raise UserError("Samples need their rate: predict(samples, sample_rate=...).")
    samples = audio.numpy(force=True) if hasattr(audio, "detach") else np.asarray(audio)
    samples = np.atleast_2d(samples)
    is_transposed = samples.ndim == 2 and len(samples) > limits.CHANNELS  # soundfile's way
    return Samples(samples.T if is_transposed else samples, sample_rate)
