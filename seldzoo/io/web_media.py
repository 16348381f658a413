"""Small media that every browser shows: Opus in WebM, and JPEG."""

import io
from fractions import Fraction

import av
import numpy as np


class OpusWriter:
    """Takes mono samples piece by piece, and keeps the file in memory."""

    def __init__(self, sample_rate: int, bits_a_second: int) -> None:
        self._file, self.sample_rate = io.BytesIO(), sample_rate
        self._container = av.open(self._file, "w", format="webm")
        options = {"compression_level": "0", "frame_duration": "60", "vbr": "constrained"}
        self._stream = self._container.add_stream("libopus", sample_rate, options, layout="mono")
        self._stream.codec_context.bit_rate = bits_a_second

    def write(self, samples: np.ndarray) -> None:
        samples = np.clip(samples, -1, 1).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = self.sample_rate
        self._container.mux(self._stream.encode(frame))

    def close(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._file.getvalue()


def to_jpeg(pixels: np.ndarray) -> bytes:
    """Of bytes (row, column, red green blue)."""
    coder = av.CodecContext.create("mjpeg", "w")
    coder.height, coder.width = pixels.shape[:2]
    coder.pix_fmt, coder.time_base, coder.qmin, coder.qmax = "yuvj420p", Fraction(1), 4, 4
    return bytes(coder.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))[0])
