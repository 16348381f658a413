"""Reading any stretch of a recording, at any rate, without holding the rest in memory."""

import hashlib
import io
import math
import os
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import soundfile
import soxr

from seldzoo.core import limits
from seldzoo.core.errors import UserError, concerning
from seldzoo.io.files import PathLike, digest, file_digest, write_bytes
from seldzoo.io.truncation import is_truncated

RESAMPLING_MARGIN_S = 0.05  # longer than soxr's filter, so that pieces join seamlessly


class Audio(ABC):
    """A recording of `channels` by `length` samples."""

    name: str
    channels: int
    length: int
    sample_rate: int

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
        stop = self.length if stop is None else stop
        first, last = max(start, 0), min(stop, self.length)
        if (first, last) == (start, stop) and stop > start:
            return self._read(start, stop)
        samples = np.zeros((self.channels, stop - start), np.float32)
        if last > first:
            samples[:, first - start : last - start] = self._read(first, last)
        return samples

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


class AudioFile(Audio):
    """A file in any format that libsndfile reads."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.name = Path(path), str(path)
        # As bytes, a name that is not UTF-8 opens too.
        self._address = os.fsencode(path) if os.name == "posix" else self.name
        if not self.path.is_file():
            raise UserError(f"{path}: there is no such file. Check the path.")
        if self.path.suffix.lower() == ".raw":
            raise UserError(
                f"{path}: raw samples state no rate or channels. Convert it to WAV, or pipe it to "
                "`seldzoo stream`."
            )
        try:
            info = soundfile.info(self._address)
        except soundfile.LibsndfileError as error:
            raise UserError(
                f"{path}: cannot be read as audio ({error.error_string.rstrip('.')}). "
                "Convert it to WAV, FLAC or Ogg."
            ) from None
        self.channels, self.length, self.sample_rate = info.channels, info.frames, info.samplerate
        self._floats = info.subtype in ("FLOAT", "DOUBLE")
        self._shorts = info.subtype == "PCM_16"
        with concerning(path):
            limits.check_sample_rate(self.sample_rate)
        if is_truncated(self.path, info.format, self.length, info.extra_info):
            raise self._truncated()
        if self.duration_s > limits.RECORDING_S:
            raise UserError(
                f"{path}: its header gives no length, or one of over {limits.RECORDING_S // 86400} "
                "days. Save it again with an audio editor."
            )

    def _truncated(self) -> UserError:
        return UserError(
            f"{self.path}: the file is truncated; its audio and its header do not agree. "
            "Copy it again, or save what is left with an audio editor."
        )

    def _read(self, start: int, stop: int) -> np.ndarray:
        dtype = "int16" if self._shorts else "float32"
        try:
            frames, _ = soundfile.read(
                self._address, stop - start, start, dtype=dtype, always_2d=True
            )
        except soundfile.LibsndfileError:
            raise self._truncated() from None
        if len(frames) < stop - start:
            raise self._truncated()
        samples = np.ascontiguousarray(frames.T, dtype=np.float32)
        if self._shorts:
            samples *= 2**-15
        if self._floats:
            self._check_finite(samples, start)
        return samples

    def key(self) -> str:
        return file_digest(self.path)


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
        piece = self.source.read(first * old, last * old)
        resampled = soxr.resample(piece.T, self.source.sample_rate, self.sample_rate)
        return np.ascontiguousarray(resampled[start - first * new : stop - first * new].T)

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


def write_audio(path: PathLike, samples: np.ndarray, sample_rate: int) -> None:
    """Write samples (channel, sample) within [-1, 1] as 16-bit WAV."""
    shorts = np.empty(samples.shape[::-1], np.int16)
    np.rint(samples.T * np.float32(32767), out=shorts, casting="unsafe")
    with io.BytesIO() as encoded:  # libsndfile would not say that a disk is full
        soundfile.write(encoded, shorts, sample_rate, "PCM_16", format="WAV")
        write_bytes(path, encoded.getvalue())
