"""The features of the DCASE baselines and of SELDnet."""

import itertools
from collections.abc import Iterable
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from seldzoo.arrays.symmetry import to_ambix
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import SPEED_OF_SOUND
from seldzoo.features.base import Bands, Features, FeatureShape, Seconds
from seldzoo.features.spectra import (
    ShortTimeSpectra,
    cross,
    decibels,
    lag_basis,
    mel_filters,
    power,
)
from seldzoo.task import Task

DYNAMIC_RANGE_DB = 80


class LogMel(Features):
    """Log-mel power of each channel, in decibels.

    Args:
        bands: Mel bands.
        hop_s: Seconds between frames, which are twice as long.
        floor: Levels stop 80 dB below the peak of the `window` or, as in the official baseline,
            of the `recording`. That takes a second pass, so streams and exports use the window's.
    """

    is_local = True
    mel: Tensor

    def __init__(
        self,
        task: Task,
        bands: Bands = 64,
        hop_s: Seconds = 0.02,
        floor: Literal["window", "recording"] = "window",
    ) -> None:
        super().__init__()
        self.floor = floor
        hop, channels = round(hop_s * task.sample_rate), task.array.channels
        self.spectra = ShortTimeSpectra(2 * hop, hop)
        mel = mel_filters(self.spectra.bins, bands, task.sample_rate)
        self.register_buffer("mel", mel, persistent=False)
        total, spectral = self._set_up(task, bands)
        self.shape = FeatureShape(total, bands, hop / task.sample_rate, channels, spectral)

    def _set_up(self, task: Task, bands: int) -> tuple[int, int]:
        """Set up `_spatial`; return the number of channels, and of those along frequency."""
        return task.array.channels, task.array.channels

    def _spatial(self, real: Tensor, imag: Tensor, powers: Tensor) -> list[Tensor]:
        return []

    def _reduce(self, real: Tensor, imag: Tensor) -> Tensor:
        powers = power(real, imag)
        return torch.cat([decibels(powers @ self.mel), *self._spatial(real, imag, powers)], 1)

    def extract(self, audio: Tensor, peaks_db: Tensor | None = None) -> Tensor:
        extracted = self.spectra(audio, self._reduce)
        return self.finish(extracted, peaks_db) if self.floor == "recording" else extracted

    def finish(self, extracted: Tensor, peaks_db: Tensor | None = None) -> Tensor:
        levels, spatial = extracted[:, : self.shape.levels], extracted[:, self.shape.levels :]
        peaks_db = levels.amax((2, 3), keepdim=True) if peaks_db is None else peaks_db
        return torch.cat([torch.maximum(levels, peaks_db - DYNAMIC_RANGE_DB), spatial], 1)

    def statistics(self, pieces: Iterable[Tensor]) -> dict[str, Tensor]:
        def mel_power(real: Tensor, imag: Tensor) -> Tensor:
            return power(real, imag) @ self.mel

        # The frames at a piece's ends are cut off, and the neighbouring piece has them whole.
        peaks = [
            self.spectra(self.prepare(each), mel_power)[:, :, 2:-2].amax((0, 2, 3))
            for each in (pieces if self.floor == "recording" else ())
        ]
        return {"peaks_db": decibels(torch.stack(peaks).amax(0))[:, None, None]} if peaks else {}


class Intensity(LogMel):
    """Log-mels and the normalised intensity vector (y, z, x), for ambisonics."""

    to_ambix: Tensor

    def _set_up(self, task: Task, bands: int) -> tuple[int, int]:
        matrix = to_ambix(task.array)
        if matrix is None:
            raise UserError(f"Intensity needs ambisonics, not {task.array}. Use gcc-phat.")
        self.is_ambix = np.array_equal(matrix, np.eye(4))
        self.register_buffer("to_ambix", torch.tensor(matrix).float(), persistent=False)
        return 7, 7

    def prepare(self, audio: Tensor) -> Tensor:
        return audio if self.is_ambix else self.to_ambix @ audio

    def _spatial(self, real: Tensor, imag: Tensor, powers: Tensor) -> list[Tensor]:
        intensity = torch.addcmul(real[:, :1] * real[:, 1:], imag[:, :1], imag[:, 1:])
        energy = powers[:, :1] + powers[:, 1:].mean(1, keepdim=True) + 1e-8
        return [(intensity / energy) @ self.mel]


class GccPhat(LogMel):
    """Log-mels and the GCC-PHAT of every pair, with as many lags as there are bands."""

    basis: Tensor

    def _set_up(self, task: Task, bands: int) -> tuple[int, int]:
        lags = torch.arange(bands) - bands // 2
        self.register_buffer("basis", lag_basis(self.spectra.size, lags), persistent=False)
        channels = task.array.channels
        return channels + len(list(itertools.combinations(range(channels), 2))), channels

    def _spatial(self, real: Tensor, imag: Tensor, powers: Tensor) -> list[Tensor]:
        whitening = (powers + 1e-30).rsqrt()
        real, imag, correlations = real * whitening, imag * whitening, []
        for at in range(1, self.shape.levels):
            own = slice(at - 1, at)
            along, across = cross(real[:, own], imag[:, own], real[:, at:], imag[:, at:])
            correlations.append(along @ self.basis[0] + across @ self.basis[1])
        return correlations


class StereoMel(LogMel):
    """Log-mels of left, right, mid and side, and the mid-side intensity."""

    def _set_up(self, task: Task, bands: int) -> tuple[int, int]:
        if task.array.channels != 2:
            raise UserError(f"Stereo features need two channels, not {task.array}.")
        return 5, 5

    def _spatial(self, real: Tensor, imag: Tensor, powers: Tensor) -> list[Tensor]:
        total = powers.sum(1, keepdim=True)
        shared = 2 * torch.addcmul(real[:, :1] * real[:, 1:], imag[:, :1], imag[:, 1:])
        mid_side = torch.cat([total + shared, total - shared], 1) / 4
        intensity = (powers[:, :1] - powers[:, 1:]) / (total + 1e-8)
        return [decibels(mid_side @ self.mel), intensity @ self.mel]


class SalsaLite(Features):
    """Log power spectra, and each channel's path difference from the first, in metres.

    Args:
        top_hz: The highest frequency of the spectra.
        phase_top_hz: Above this the path differences are zero. By default 2 kHz, or less where
            the array's phase would wrap.
        hop_s: Seconds between frames, which are twice as long.
    """

    is_local = True
    metres_per_radian: Tensor

    def __init__(
        self,
        task: Task,
        top_hz: PositiveFloat = 9000.0,
        phase_top_hz: PositiveFloat | None = None,
        hop_s: Seconds = 0.02,
    ) -> None:
        super().__init__()
        hop, channels = round(hop_s * task.sample_rate), task.array.channels
        self.spectra = ShortTimeSpectra(2 * hop, hop)
        bin_hz = task.sample_rate / self.spectra.size
        self.kept = slice(max(1, int(50 / bin_hz)), min(int(top_hz / bin_hz), self.spectra.bins))
        positions = np.zeros((1, 3)) if task.array.positions is None else task.array.positions
        span_m = np.linalg.norm(positions - positions[0], axis=1).max()
        phase_top_hz = phase_top_hz or min(2000, SPEED_OF_SOUND / (2 * span_m + 1e-9))
        scale = SPEED_OF_SOUND / (2 * torch.pi * self.spectra.frequencies_hz(task.sample_rate))
        scale = scale[self.kept]
        scale[int(phase_top_hz / bin_hz) :] = 0
        self.register_buffer("metres_per_radian", scale, persistent=False)
        total = 2 * channels - 1
        self.shape = FeatureShape(total, len(scale), hop / task.sample_rate, channels, total)

    def _reduce(self, real: Tensor, imag: Tensor) -> Tensor:
        real, imag = real[..., self.kept], imag[..., self.kept]
        along, across = cross(real[:, :1], imag[:, :1], real[:, 1:], imag[:, 1:])
        paths_m = torch.atan2(across, along + 1e-30) * self.metres_per_radian
        return torch.cat([decibels(power(real, imag)), paths_m], 1)

    def extract(self, audio: Tensor) -> Tensor:
        return self.spectra(audio, self._reduce)


class MagnitudePhase(Features):
    """Magnitude and phase of each channel, from Hamming frames that overlap by half.

    Args:
        size: Samples a frame. There are half as many bands, the constant one being dropped.
        log: Give the magnitude's logarithm, from which quiet sounds are learnt far sooner.
    """

    is_local = True

    def __init__(
        self,
        task: Task,
        size: Annotated[int, Field(ge=64, le=8192)] = 512,
        log: bool = False,
    ) -> None:
        super().__init__()
        self.spectra = ShortTimeSpectra(size, size // 2, size, torch.hamming_window)
        self.log = log
        channels, hop_s = task.array.channels, size // 2 / task.sample_rate
        self.shape = FeatureShape(2 * channels, size // 2, hop_s, channels * log, 2 * channels)

    def _reduce(self, real: Tensor, imag: Tensor) -> Tensor:
        real, imag = real[..., 1:], imag[..., 1:]
        squared = power(real, imag)
        magnitude = (squared + 1e-7).log() if self.log else squared.sqrt()
        # The offsets give silence and the real last bin one phase on every runtime.
        return torch.cat([magnitude, torch.atan2(imag + 1e-20, real + 1e-20)], 1)

    def extract(self, audio: Tensor) -> Tensor:
        return self.spectra(audio, self._reduce)


def for_array(task: Task) -> Features:
    """Picks the usual DCASE features for the array: intensity, stereo, GCC-PHAT or SALSA-Lite."""
    if to_ambix(task.array) is not None:
        return Intensity(task)
    if task.array.positions is None and task.array.channels == 2:
        return StereoMel(task)
    return GccPhat(task) if task.array.channels <= 6 else SalsaLite(task)
