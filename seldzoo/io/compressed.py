"""MP3, Opus and the sound of MP4, M4A and MOV files, decoded by FFmpeg through PyAV."""

import collections
import os
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np

from seldzoo.core.progress import log

# FFmpeg would also follow playlists, to other files and to the network.
OPTIONS = {"format_whitelist": "mov,mp3,ogg,flac,aac,caf"}
RUN_UP_S = 0.3  # after a seek, a codec needs the packets before to decode one rightly
LAST_PACKETS = 32


class CompressedTrack:
    """A file's audio track with the most channels. `ValueError` means that it has none.

    Attributes:
        length: In samples, from the packets themselves. Headers often only estimate it.
        is_truncated: The header counts more audio than there is.
        is_for_loudspeakers: Whether a lossy codec took its channels for surround sound.
        array: The ambisonic format, if the header names one.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, path.stat().st_mtime_ns
        with path.open("rb") as file, _open(file) as container:
            tracks = [each for each in container.streams.audio if each.codec_context]
            stream = max(tracks, key=lambda each: each.codec_context.channels)
            self._index, coding = stream.index, stream.codec_context
            self.channels, self.sample_rate = coding.channels, coding.sample_rate
            packets = (packet for packet in container.demux(stream) if packet.size)
            opening = [packet for _, packet in zip(range(LAST_PACKETS), packets, strict=False)]
            if not (frames := [*_decoded(stream, opening)]):
                raise ValueError("no audio could be decoded")
            self._first_packet = opening[0].pts  # it may come before the start, to prime the codec
            self._origin = self._position(frames[0])
            last = collections.deque(packets, LAST_PACKETS)
            frames += _decoded(stream, [*last, None])
            self.length = self._position(frames[-1]) + frames[-1].samples - self._origin

            # Of MP3s, only one with a LAME header has a start time, and a length that was counted.
            is_counted = container.format.name.startswith("mov") or stream.start_time
            stated_s = float((stream.duration or 0) * stream.time_base) if is_counted else 0
            self.is_truncated = stated_s > self.length / self.sample_rate + 0.1
            self.array = "foa" if coding.layout.name == "ambisonic 1" else None
            is_named = not coding.layout.name.endswith("channels")
            self.is_for_loudspeakers = is_named and not coding.codec.lossless

    def _position(self, frame: Any) -> int:
        return round(frame.pts * frame.time_base * self.sample_rate)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Float32 samples (channel, sample)."""
        samples, reached = np.zeros((self.channels, stop - start), np.float32), start
        container, lock = _shared(self.path, self._stamp, os.getpid())
        with lock:
            stream = container.streams[self._index]
            from_s = (self._origin + start) / self.sample_rate - RUN_UP_S
            container.seek(max(self._first_packet, int(from_s / stream.time_base)), stream=stream)
            to_floats = av.AudioResampler("fltp")
            for frame in _decoded(stream, container.demux(stream)):
                first = self._position(frame) - self._origin
                if first > reached + frame.samples // 2 and reached < stop:
                    when_s = reached / self.sample_rate
                    log.warning("%s: a gap at %.1f s is read as silence.", self.path, when_s)
                if first >= stop:
                    break
                if first + frame.samples > start:
                    (floats,) = to_floats.resample(frame)
                    piece = floats.to_ndarray()[:, max(0, start - first) : stop - first]
                    samples[:, max(0, first - start) :][:, : piece.shape[1]] = piece
                    reached = first + frame.samples
        return samples


def _open(file: Any) -> Any:
    return av.open(file, "r", container_options=OPTIONS)


@lru_cache(maxsize=4)
def _shared(path: Path, stamp: int, process: int) -> tuple[Any, threading.Lock]:
    """An open file remembers where its packets are. A new one would search an MP3 again."""
    return _open(f"file:{path.resolve()}"), threading.Lock()


def _decoded(stream: Any, packets: Iterable[Any]) -> Iterator[Any]:
    for packet in packets:
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:  # such as a tag between two joined MP3s
            continue
