"""Features on disk, keyed by the audio's content and the features' settings and code."""

from pathlib import Path

import numpy as np

from seldzoo.arrays import Array
from seldzoo.batches.recipe import FeatureCache
from seldzoo.io import cache
from seldzoo.io.audio import Audio
from seldzoo.io.files import atomic, digest

FRAMES_AT_ONCE = 3000
MARGIN_FRAMES = 8
DTYPE = np.dtype("<f2")


class CachedFeatures:
    """Reads like audio, by samples, but gives features (channel, frame, band).

    The file holds the shape of a frame, the frame for silence, and then the recording's frames.
    """

    def __init__(self, path: Path, hop: int) -> None:
        self.path, self.hop = path, hop
        self.shape = tuple(np.fromfile(path, "<i4", 2).tolist())

    def holds(self, frames: int) -> bool:
        size = self.shape[0] * self.shape[-1] * DTYPE.itemsize
        return self.path.stat().st_size == 8 + (1 + frames) * size

    def _frames(self, first: int, count: int) -> np.ndarray:
        size = self.shape[0] * self.shape[1]
        values = np.fromfile(
            self.path, DTYPE, count * size, offset=8 + first * size * DTYPE.itemsize
        )
        return values.reshape(-1, *self.shape)

    def read(self, start: int, stop: int) -> np.ndarray:
        count = (stop - start) // self.hop
        frames = self._frames(1 + start // self.hop, count)
        if len(frames) < count:
            frames = np.concatenate([frames, self._frames(0, 1).repeat(count - len(frames), 0)])
        return frames.swapaxes(0, 1)


def _write(path: Path, audio: Audio, array: Array, encoder: FeatureCache) -> None:
    hop, frames = encoder.hop, -(-audio.length // encoder.hop)
    silence = encoder.encode(array, np.zeros((audio.channels, hop), np.float32))[0]
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(np.array(silence.shape, "<i4").tobytes() + silence.astype(DTYPE).tobytes())
        for first in range(0, frames, FRAMES_AT_ONCE):
            stop = min(first + FRAMES_AT_ONCE, frames)
            piece = audio.read((first - MARGIN_FRAMES) * hop, (stop + MARGIN_FRAMES) * hop)
            file.write(encoder.encode(array, piece)[MARGIN_FRAMES:-MARGIN_FRAMES].tobytes())


def cached_features(audio: Audio, array: Array, encoder: FeatureCache) -> CachedFeatures:
    key = digest(encoder.key, array.key, audio.key())
    path = cache.entry("features", key)
    frames = -(-audio.length // encoder.hop)
    if not (cache.is_intact(path) and CachedFeatures(path, encoder.hop).holds(frames)):
        _write(path, audio, array, encoder)
        cache.added(path)
    return CachedFeatures(path, encoder.hop)
