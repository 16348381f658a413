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
from seldzoo.inference.windows import Window
from seldzoo.models.base import Model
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
    any_array = True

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
        self.hertz = tuple(hertz[self.bins].tolist())

    def tables(self, array: Array) -> dict[str, Tensor]:
        return _tables(array, self.hertz)

    def forward(self, audio: Tensor, **tables: Tensor) -> Detections:
        tables = tables or {k: v.to(audio.device) for k, v in self.tables(self.task.array).items()}
        grid, steering, sharing = (tables[name] for name in ("grid", "steering", "sharing"))
        audio, frames = whole_frames(audio[:, tables["channels"]], self.task.frame_samples)
        pairs = self.spectra(
            audio, lambda real, imag: _pairs(real[..., self.bins], imag[..., self.bins], sharing)
        )
        pairs = functional.avg_pool2d(pairs, (HOPS_A_FRAME, 1))[:, :, :frames]
        maps = (pairs.transpose(1, 2).flatten(2) @ steering).transpose(1, 2)
        maps = functional.avg_pool1d(maps, 2 * self.reach + 1, 1, self.reach).transpose(1, 2)
        heights, directions = [], []
        for _ in range(self.tracks):
            height, peak = (maps - maps.mean(2, keepdim=True)).max(2)
            heights.append(height)
            directions.append(grid[peak])
            # Take away what a source there would give, so that its side lobes are no further peaks.
            own = steering.T[peak] @ steering
            own = own - own.mean(2, keepdim=True)
            maps = maps - own * (height[..., None] / own.amax(2, keepdim=True))
        direction, height = torch.stack(directions, 2), torch.stack(heights, 2)
        is_repeat = ((direction @ direction.transpose(2, 3) > APART).float().tril(-1)).amax(3)
        activity = height / (height + CLEAR_PEAK) * (1 - is_repeat)
        return Detections(activity[:, :, None], direction[:, :, None])


def _pairs(real: Tensor, imag: Tensor, sharing: Tensor) -> Tensor:
    """Level-free cross-spectra (batch, pair, frame, bin), as real plus imaginary part."""
    scale = (torch.einsum("dc,bctf->bdtf", sharing, power(real, imag)) + 1e-20).rsqrt()
    real, imag = real * scale, imag * scale
    pairs = real[:, :, None] * (real + imag)[:, None] + imag[:, :, None] * (imag - real)[:, None]
    return pairs.flatten(1, 2)


@lru_cache(maxsize=2)
def _tables(array: Array, hertz: tuple[float, ...]) -> dict[str, Tensor]:
    count = min(array.channels, MOST_CHANNELS)
    channels = torch.linspace(0, array.channels - 1, count).round().long()
    # Coincident channels tell direction by their levels, so they share one weight.
    sharing = torch.ones(1, count) if array.positions is None else torch.eye(count)
    grid = ambiguity(array).fold(sphere_grid(DIRECTIONS))
    gains = torch.from_numpy(array.steer(grid, np.array(hertz)))[:, channels, None]
    steering = _pairs(gains.real.float(), gains.imag.float(), sharing)[:, :, 0].flatten(1)
    steering = steering.T / steering.square().sum(1).mean()
    tables = {"grid": torch.from_numpy(grid).float(), "steering": steering}
    return tables | {"channels": channels, "sharing": sharing}


def ready_made() -> SrpPhat:
    """SRP-PHAT for any array: where sounds are, all under the label `sound`."""
    return SrpPhat(Task(["sound"], "foa", **SrpPhat.task_defaults))
