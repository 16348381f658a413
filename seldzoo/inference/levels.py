"""When something sounds in a mono recording, which has no directions to find sources by."""

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from seldzoo.inference.detections import Detections
from seldzoo.inference.runner import Detector
from seldzoo.inference.windows import Window
from seldzoo.task import Task

EDGES_HZ = (100, 300, 700, 1500, 3500, 7500)
STANDS_OUT_DB = 9
# A frame is passed over this far below the last second's loudest, or the whole window's.
ECHO_DB, RANGE_DB = 30, 60
LOUDEST_BACKGROUND_DB = -50  # of a band; a lone, steady sound above this is a source


class LevelDetector(Detector):
    """A frame sounds if any band stands out of the background. Its direction is the front."""

    memory_s = 7.0

    def __init__(self, task: Task, threshold: float) -> None:
        super().__init__(self._detect, task, Window(50, 50, 20), threshold)

    def _detect(self, audio: np.ndarray) -> Detections:
        size = self.task.frame_samples
        frames = audio[:, 0].reshape(len(audio), -1, size)
        window = np.hanning(size).astype(np.float32) ** 0.5
        cells = fft.rfft((frames - frames.mean(2, keepdims=True)) * window) * (2 / size)
        edges = np.multiply(EDGES_HZ, self.task.frame_s).astype(int)
        levels = 10 * np.log10(np.add.reduceat(np.abs(cells) ** 2, edges, 2)[..., :-1] + 1e-20)
        is_silent = np.ptp(frames, axis=2, keepdims=True) == 0
        quiet = np.quantile(np.where(is_silent, levels.max(1, keepdims=True), levels), 0.05, 1)
        is_steady = (levels.max(1) - quiet).max(1, keepdims=True) < 2 * STANDS_OUT_DB
        quiet = np.where(is_steady, np.minimum(quiet, LOUDEST_BACKGROUND_DB), quiet)
        loudest = levels.max(2, keepdims=True)
        lately = maximum_filter1d(loudest, 13, 1, origin=4)  # ten frames back, and two ahead
        masked = np.maximum(lately - ECHO_DB, loudest.max(1, keepdims=True) - RANGE_DB)
        least = np.maximum(quiet[:, None] + STANDS_OUT_DB, masked)
        activity = expit((levels - least).max(2) / 2)[..., None, None]
        return Detections(activity, np.broadcast_to([1.0, 0, 0], (*activity.shape, 3)))
