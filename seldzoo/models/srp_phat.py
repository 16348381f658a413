"""Steered response power with the phase transform: the classical way to locate sounds."""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import sphere_grid
from seldzoo.events import count_frames
from seldzoo.features.spectra import ShortTimeSpectra, power, whole_frames
from seldzoo.heads import Detections
from seldzoo.models.base import Model
from seldzoo.models.windows import Window
from seldzoo.task import Task

DIRECTIONS = 1500
MOST_CHANNELS = 8  # the work grows with the pairs, and more add little
HOPS_A_FRAME = 5
APART = np.cos(np.radians(30))  # how near to a stronger peak another may be
CLEAR_PEAK = 0.06  # a peak this far above the map's mean, of a possible 1, has an activity of 0.5


class SrpPhat(Model):
    """SRP-PHAT: says where sounds are and not what they are, on any array and with no weights.

    Args:
        band_hz: The frequencies that it listens to.
        smoothing_s: How long a stretch each frame's map is averaged over.
        tracks: The most sources at once.
    """

    task_defaults = {"sample_rate": 16000, "localize": {"sound": "continuous"}, "other": "sound"}
    fits_any_array = True
    grid: Tensor
    steering: Tensor

    def __init__(
        self,
        task: Task,
        band_hz: tuple[PositiveFloat, PositiveFloat] = (300.0, 6000.0),
        smoothing_s: Annotated[float, Field(ge=0, le=10)] = 0.5,
        tracks: Annotated[int, Field(ge=1, le=8)] = 3,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        self.tracks, self.reach = tracks, int(smoothing_s / task.frame_s / 2)
        self.window = Window(count_frames(5, task.frame_s), self.reach + 1, self.reach + 1)
        hop = task.frame_samples // HOPS_A_FRAME
        self.spectra = ShortTimeSpectra(512, hop)
        hertz = self.spectra.frequencies_hz(task.sample_rate).double().numpy()
        self.bins = slice(*np.searchsorted(hertz, band_hz).tolist())
        if not len(hertz[self.bins]):
            raise UserError(f"band_hz is {band_hz}. Give [low, high] below half the sample rate.")
        self.channels = (
            np.linspace(0, task.array.channels - 1, min(task.array.channels, MOST_CHANNELS))
            .round()
            .astype(int)
            .tolist()
        )
        self.is_spaced = task.array.positions is not None
        grid = ambiguity(task.array).fold(sphere_grid(DIRECTIONS))
        gains = torch.from_numpy(task.array.steer(grid, hertz[self.bins]))[:, self.channels, None]
        steering = self._pairs(gains.real.float(), gains.imag.float())[:, :, 0].flatten(1)
        self.register_buffer("grid", torch.from_numpy(grid).float(), persistent=False)
        self.register_buffer(
            "steering", steering.T / steering.square().sum(1).mean(), persistent=False
        )

    def _pairs(self, real: Tensor, imag: Tensor) -> Tensor:
        """Level-free cross-spectra (batch, pair, frame, bin), as real plus imaginary part."""
        powers = power(real, imag)
        # Coincident channels tell direction by their levels, so they share one weight.
        scale = ((powers if self.is_spaced else powers.sum(1, keepdim=True)) + 1e-20).rsqrt()
        real, imag = real * scale, imag * scale
        pairs = (
            real[:, :, None] * (real + imag)[:, None] + imag[:, :, None] * (imag - real)[:, None]
        )
        return pairs.flatten(1, 2)

    def forward(self, audio: Tensor) -> Detections:
        audio, frames = whole_frames(audio[:, self.channels], self.task.frame_samples)
        pairs = self.spectra(
            audio, lambda real, imag: self._pairs(real[..., self.bins], imag[..., self.bins])
        )
        pairs = functional.avg_pool2d(pairs, (HOPS_A_FRAME, 1))[:, :, :frames]
        maps = (pairs.transpose(1, 2).flatten(2) @ self.steering).transpose(1, 2)
        maps = functional.avg_pool1d(maps, 2 * self.reach + 1, 1, self.reach).transpose(1, 2)
        heights, directions = [], []
        for _ in range(self.tracks):
            height, peak = (maps - maps.mean(2, keepdim=True)).max(2)
            heights.append(height)
            directions.append(self.grid[peak])
            # Take away what a source there would give, so that its side lobes are no further peaks.
            own = self.steering.T[peak] @ self.steering
            own = own - own.mean(2, keepdim=True)
            maps = maps - own * (height[..., None] / own.amax(2, keepdim=True))
        direction, height = torch.stack(directions, 2), torch.stack(heights, 2)
        is_repeat = ((direction @ direction.transpose(2, 3) > APART).float().tril(-1)).amax(3)
        activity = height / (height + CLEAR_PEAK) * (1 - is_repeat)
        return Detections(activity[:, :, None], direction[:, :, None])

    def for_array(self, array: Array) -> "SrpPhat":
        return self if array == self.task.array else _rebuilt(self, array).to(self.device)


@lru_cache(maxsize=2)
def _rebuilt(model: SrpPhat, array: Array) -> SrpPhat:
    options = {key: value for key, value in model.spec.items() if key != "name"}
    return SrpPhat(model.task.replace(array=array), **options)


def ready_made() -> SrpPhat:
    """SRP-PHAT for any array: where sounds are, all under the label `sound`."""
    return SrpPhat(Task(["sound"], "foa", **SrpPhat.task_defaults))
