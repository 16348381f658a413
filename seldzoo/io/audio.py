"""Reading any stretch of a recording, at any rate, without holding the rest in memory."""

import hashlib
import math
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.io.files import digest

RESAMPLING_MARGIN_S = 0.05  # longer than soxr's filter, so that pieces join seamlessly
FINGERPRINT_SAMPLES = 1024


class Audio(ABC):
    """A recording of `channels` by `length` samples.

    Attributes:
        path: Its file, if it is one.
        declared_array: The ambisonic format that its file names, if any.
        is_surround: Whether a lossy codec took its channels for loudspeakers. It may then have
            reordered them, and kept only the bass of one.
    """

    name: str
    channels: int
    length: int
    sample_rate: int
    path: Path | None = None
    declared_array: str | None = None
    is_surround = False

    @property
    def duration_s(self) -> float:
        return self.length / self.sample_rate

    @abstractmethod
    def _read(self, start: int, stop: int) -> np.ndarray:
        """Float32 samples (channel, sample) that lie inside the recording."""

    @abstractmethod
    def key(self) -> str:
        """Differs whenever the samples do."""

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Float32 samples (channel, sample), with silence before the start and after the end."""
        return np.ascontiguousarray(self._padded(start, self.length if stop is None else stop))

    def _padded(self, start: int, stop: int) -> np.ndarray:
        """As `read`, in whichever layout is at hand."""
        first, last = max(start, 0), min(stop, self.length)
        if (first, last) == (start, stop) and stop > start:
            return self._read(start, stop)
        samples = np.zeros((self.channels, stop - start), np.float32)
        if last > first:
            samples[:, first - start : last - start] = self._read(first, last)
        return samples

    @cached_property
    def fingerprint(self) -> str:
        """The same for copies of a recording in any lossless format, and "" for silence.

        It comes from a few short pieces, since hashing a whole dataset is slow.
        """
        pieces = [self._first_sound(self.length * part // 4) for part in range(4)]
        return digest(self.length, pieces)[:16] if any(pieces) else ""

    def _first_sound(self, start: int) -> str:
        """A hash of the first piece from `start` on that is not digital silence."""
        size = FINGERPRINT_SAMPLES
        while start < self.length:
            sounding = np.flatnonzero(self.read(start, start + size).any(0))
            if len(sounding):
                start += int(sounding[0])
                shorts = np.floor(self.read(start, start + FINGERPRINT_SAMPLES) * 2**15)
                return hashlib.sha256((shorts + 0).tobytes()).hexdigest()
            start, size = start + size, min(8 * size, 2**18)
        return ""

    def at_rate(self, sample_rate: int) -> "Audio":
        return self if sample_rate == self.sample_rate else Resampled(self, sample_rate)

    def mixed(self, matrix: np.ndarray) -> "Audio":
        """The recording with channels `matrix` (new, old) times its own."""
        unchanged = np.array_equal(matrix, np.eye(self.channels))
        return self if unchanged else Mixed(self, matrix)

    def _check_finite(self, samples: np.ndarray, start: int) -> None:
        if not np.isfinite(samples.sum()):
            when_s = (start + np.argmin(np.isfinite(samples).all(0))) / self.sample_rate
            raise UserError(
                f"{self.name}: a sample at {when_s:.2f} s is NaN or infinite. Export it again."
            )


class Samples(Audio):
    """Samples (channel, sample) in memory. Integers count from their type's full scale."""

    def __init__(self, samples: np.ndarray, sample_rate: int, name: str = "the audio") -> None:
        if samples.ndim != 2 or samples.shape[0] > limits.CHANNELS:
            raise UserError(f"{name} must have the shape (channel, sample), not {samples.shape}.")
        limits.check_sample_rate(sample_rate)
        self.samples, self.sample_rate, self.name = samples, int(sample_rate), name
        self.channels, self.length = samples.shape

    def _read(self, start: int, stop: int) -> np.ndarray:
        samples = self.samples[:, start:stop].astype(np.float32)
        if self.samples.dtype.kind == "i":
            samples /= -np.iinfo(self.samples.dtype).min
        elif self.samples.dtype.kind == "u":
            samples /= np.iinfo(self.samples.dtype).max // 2 + 1
            samples -= 1
        self._check_finite(samples, start)
        return samples

    def key(self) -> str:
        content = hashlib.sha256(np.ascontiguousarray(self.samples).data).hexdigest()
        return digest(content, self.channels, self.sample_rate)


class Derived(Audio):
    """A recording computed from another as it is read."""

    def __init__(self, source: Audio) -> None:
        self.source, self.name, self.channels = source, source.name, source.channels
        self.length, self.sample_rate = source.length, source.sample_rate


class Resampled(Derived):
    def __init__(self, source: Audio, sample_rate: int) -> None:
        super().__init__(source)
        self.sample_rate = sample_rate
        self.length = round(source.duration_s * sample_rate)

    def _read(self, start: int, stop: int) -> np.ndarray:
        # Pieces start where the two sample clocks coincide, so that they agree with each other.
        ticks = math.gcd(self.sample_rate, self.source.sample_rate)
        new, old = self.sample_rate // ticks, self.source.sample_rate // ticks
        margin = math.ceil(RESAMPLING_MARGIN_S * ticks)
        first, last = start // new - margin, stop // new + 1 + margin
        piece = self.source._padded(first * old, last * old)
        resampled = soxr.resample(piece.T, self.source.sample_rate, self.sample_rate)
        return resampled[start - first * new : stop - first * new].T

    def key(self) -> str:
        return digest(self.source.key(), self.sample_rate)


class Fitted(Derived):
    """The first `channels` of a recording, cut or padded with silence to `duration_s`."""

    def __init__(self, source: Audio, channels: int, duration_s: float) -> None:
        super().__init__(source)
        self.channels = min(channels, source.channels)
        self.length = round(duration_s * source.sample_rate)

    def _read(self, start: int, stop: int) -> np.ndarray:
        return self.source.read(start, stop)[: self.channels]

    def key(self) -> str:
        return digest(self.source.key(), self.channels, self.length)


class Mixed(Derived):
    def __init__(self, source: Audio, matrix: np.ndarray) -> None:
        super().__init__(source)
        self.matrix, self.channels = matrix, len(matrix)

    def _read(self, start: int, stop: int) -> np.ndarray:
        return mix_channels(self.matrix, self.source.read(start, stop))

    def key(self) -> str:
        return digest(self.source.key(), self.matrix.tolist())


def mix_channels(matrix: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """`matrix` (new, old) times samples (old, sample)."""
    picked = matrix.argmax(1)
    if np.array_equal(matrix, np.eye(len(samples))[picked]):
        return samples[picked]
    # einsum, because BLAS's threads would fight torch's for the cores.
    return np.einsum("no,os->ns", matrix.astype(np.float32), samples)
