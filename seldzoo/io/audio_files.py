"""Audio files of every format: finding them, and reading any stretch of one."""

import io
import os
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from seldzoo.core import limits
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import log
from seldzoo.io.audio import Audio
from seldzoo.io.files import (
    AUDIO_SUFFIXES,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    PathLike,
    file_digest,
    find,
    write_bytes,
)
from seldzoo.io.headers import Header, ogg_fault, read_header

if TYPE_CHECKING:
    from seldzoo.io.compressed import CompressedTrack

FOR_FFMPEG = {".mp3", ".opus", ".m4a", ".aac", *VIDEO_SUFFIXES}
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3}
SAMPLE_BYTES |= {"PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
SURROUND = {3, 5, 6, 7, 8}  # channel counts that some programs reorder, and others do not
COMPANIONS = {*TABLE_SUFFIXES, ".txt", ".yaml"}  # labels and array files belong beside audio


class AudioFile(Audio):
    """A file that libsndfile reads, or an MP3, Opus, MP4, M4A or MOV file."""

    path: Path

    def __init__(self, path: PathLike) -> None:
        self.path, self.name = Path(path), str(path)
        # As bytes, a name that is not UTF-8 opens too.
        self._address = os.fsencode(path) if os.name == "posix" else self.name
        suffix = self.path.suffix.lower()
        if not self.path.is_file():
            raise UserError(f"{path}: there is no such file. Check the path.")
        if suffix == ".raw":
            raise UserError(
                f"{path}: raw samples state no rate or channels. Convert it to WAV, or pipe it to "
                "`seldzoo stream`."
            )
        self._header, fault = read_header(self.path), ogg_fault(self.path)
        if self._header.is_truncated or fault == "truncated":
            raise self._truncated()
        if fault:
            raise UserError(f"{path}: it holds several Ogg streams. Convert it to WAV or FLAC.")
        self.declared_array = self._header.array or ("foa-fuma" if suffix == ".amb" else None)
        self._track: CompressedTrack | None = None
        if suffix in FOR_FFMPEG or not self._open_plain(self._header):
            self._open_compressed()
        with concerning(path):
            limits.check_sample_rate(self.sample_rate)
        if self.duration_s > limits.RECORDING_S:
            raise UserError(f"{path}: it lasts over {limits.RECORDING_S // 86400} days. Split it.")

    def _open_plain(self, header: Header) -> bool:
        """Whether libsndfile can read it whole."""
        try:
            info = soundfile.info(self._address)
        except soundfile.LibsndfileError:
            return False
        self.channels, self.length, self.sample_rate = info.channels, info.frames, info.samplerate
        self._subtype = info.subtype
        self._endian = "BIG" if header.is_big_endian and info.endian != "LITTLE" else "LITTLE"
        self.is_surround = info.subtype == "VORBIS" and self.channels in SURROUND
        if header.unfinished_from is not None:
            if info.subtype not in SAMPLE_BYTES:
                raise self._truncated()
            size = self.path.stat().st_size - header.unfinished_from
            self.length = max(0, size) // (self.channels * SAMPLE_BYTES[info.subtype])
            log.warning(
                "%s: its header was never finished. It is read to its last whole frame, at %.1f s.",
                *(self.path, self.duration_s),
            )
        has_length = self.length < 2**62  # FLAC that was written to a pipe has none
        if info.subtype == "OPUS":  # it opens short clips sooner, but miscounts what FFmpeg writes
            with self.path.open("rb") as file:
                return self.channels <= 2 and bool(
                    re.search(rb"OpusTags....libopus", file.read(512), re.S)
                )
        return has_length and info.format != "MP3"

    def _open_compressed(self) -> None:
        import av

        from seldzoo.io.compressed import CompressedTrack

        try:
            self._track = track = CompressedTrack(self.path)
        except (av.FFmpegError, ValueError):
            raise UserError(
                f"{self.path}: cannot be read as audio. It has no sound, is damaged or was not "
                "finished, or its format is unknown. Convert it to WAV or FLAC."
            ) from None
        if track.is_truncated:
            raise self._truncated()
        self.channels, self.length = track.channels, track.length
        self.sample_rate, self.declared_array = track.sample_rate, track.array
        self.is_surround = track.is_for_loudspeakers and self.channels in SURROUND

    def _truncated(self) -> UserError:
        return UserError(
            f"{self.path}: the file is truncated; it ends before its audio does. "
            "Copy it again, or save what is left with an audio editor."
        )

    def _read(self, start: int, stop: int) -> np.ndarray:
        if self._track:
            return self._track.read(start, stop)
        is_short = self._subtype == "PCM_16"  # which is quicker to scale here
        try:
            frames = self._frames(start, stop - start, "int16" if is_short else "float32")
        except soundfile.LibsndfileError:
            raise self._truncated() from None
        if len(frames) < stop - start:
            raise self._truncated()
        samples = frames.astype(np.float32, copy=False).T
        if is_short:
            samples *= 2**-15
        if self._subtype in ("FLOAT", "DOUBLE"):
            self._check_finite(samples, start)
        return samples

    def _frames(self, start: int, count: int, dtype: str) -> np.ndarray:
        if self._header.unfinished_from is None:
            return soundfile.read(self._address, count, start, dtype=dtype, always_2d=True)[0]
        width = self.channels * SAMPLE_BYTES[self._subtype]
        offset = self._header.unfinished_from + start * width
        raw = io.BytesIO(np.fromfile(self.path, np.uint8, count * width, offset=offset).data)
        layout = (self.sample_rate, self.channels, self._subtype, self._endian, "RAW")
        with soundfile.SoundFile(raw, "r", *layout) as file:
            return file.read(count, dtype, always_2d=True)

    def key(self) -> str:
        return file_digest(self.path)


def find_audio(folder: Path) -> list[Path]:
    """The audio files anywhere under `folder`. It says how many other files it skips."""
    paths = find(folder)
    sounds = {path.with_suffix("") for path in paths if path.suffix.lower() in AUDIO_SUFFIXES}

    def is_audio(path: Path) -> bool:
        # A video beside a sound file of its name is the same recording.
        is_lone_video = path.suffix.lower() in VIDEO_SUFFIXES and path.with_suffix("") not in sounds
        return is_lone_video or path.suffix.lower() in AUDIO_SUFFIXES

    skipped = Counter(path.suffix.lower() for path in paths if not is_audio(path))
    if kinds := {suffix: n for suffix, n in skipped.items() if suffix not in COMPANIONS}:
        listed = ", ".join(f"{n} {suffix or 'without a suffix'}" for suffix, n in kinds.items())
        log.warning("%s: files skipped: %d (%s).", folder, sum(kinds.values()), listed)
    return [path for path in paths if is_audio(path)]


def write_audio(path: PathLike, samples: np.ndarray, sample_rate: int) -> None:
    """Write samples (channel, sample) within [-1, 1] as 16-bit WAV."""
    shorts = np.empty(samples.shape[::-1], np.int16)
    np.rint(samples.T * np.float32(32767), out=shorts, casting="unsafe")
    with io.BytesIO() as encoded:  # libsndfile would not say that a disk is full
        soundfile.write(encoded, shorts, sample_rate, "PCM_16", format="WAV")
        write_bytes(path, encoded.getvalue())
