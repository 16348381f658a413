"""Short-time spectra and mel filters.

Spectra are pairs of real tensors, not complex ones, so that the same code exports to ONNX.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.core.errors import UserError

MOST_LAG_WEIGHTS = 2**26
VALUES_AT_ONCE = 2**18  # on a CPU, pieces of this size stay in its cache


class ShortTimeSpectra(nn.Module):
    """Centred frames of `length` samples every `hop`, zero-padded to `size`."""

    window: Tensor

    def __init__(
        self,
        length: int,
        hop: int,
        size: int | None = None,
        window: Callable[[int], Tensor] = torch.hann_window,
    ) -> None:
        super().__init__()
        self.hop, self.size = hop, size or 1 << (length - 1).bit_length()
        self.bins, left = self.size // 2 + 1, (self.size - length) // 2
        padded = functional.pad(window(length), (left, self.size - length - left))
        self.support = range(left, left + length)
        self.register_buffer("window", padded, persistent=False)

    def frequencies_hz(self, sample_rate: int) -> Tensor:
        return torch.arange(self.bins) * (sample_rate / self.size)

    def forward(
        self,
        audio: Tensor,
        reduce: Callable[..., Tensor],
        history: int = 0,
        group: int = 1,
    ) -> Tensor:
        """`reduce` of the real and imaginary parts (batch, channel, frame, bin) of the spectra.

        It gets whole multiples of `group` frames, after `history` earlier ones that it must drop,
        and keeps the batch and frame axes.
        """
        if torch.onnx.is_in_onnx_export():
            return reduce(*self._arranged(self._by_product(audio, history)))
        padded = functional.pad(audio, (self.size // 2 + history * self.hop, (self.size - 1) // 2))
        frames = padded.unfold(-1, self.size, self.hop)
        batch, channels, count = *frames.shape[:2], frames.shape[2] - history
        in_cache = group * max(1, VALUES_AT_ONCE // channels // self.size)
        fitting = batch * count if audio.is_cuda else in_cache
        items, step = max(1, fitting // count), -(-count // max(1, round(count / fitting)))
        step += -step % group

        def piece(frames: Tensor) -> Tensor:
            return reduce(*self._arranged(torch.view_as_real(torch.fft.rfft(frames * self.window))))

        stretches = [slice(first, first + step + history) for first in range(0, count, step)]
        rows = [[piece(row[:, :, each]) for each in stretches] for row in frames.split(items)]
        return torch.cat([torch.cat(row, 2) for row in rows])

    def _arranged(self, spectra: Tensor) -> tuple[Tensor, ...]:
        """The arguments of `reduce`, from spectra (batch, channel, frame, bin, part)."""
        return spectra[..., 0].contiguous(), spectra[..., 1].contiguous()

    def _by_product(self, audio: Tensor, history: int) -> Tensor:
        """onnxruntime runs this faster and more exactly than its own STFT.

        The graph works out its basis as it is loaded, so the file need not hold it.
        """
        first, hop, pieces = self.support.start, self.hop, -(-len(self.support) // self.hop)
        times = torch.arange(first, first + pieces * hop)
        turns = (times[:, None] * torch.arange(self.bins) % self.size) * (-2 * math.pi / self.size)
        window = functional.pad(self.window, (0, hop))[first : first + pieces * hop, None]
        basis = torch.stack([turns.cos(), turns.sin()], 2).flatten(1) * window
        before = self.size // 2 + history * hop - first
        after = (pieces - 1 + history) * hop - before + -audio.shape[2] % hop
        hops = functional.pad(audio, (before, after)).unflatten(2, (-1, hop))
        frames = [hops[:, :, at : (at + 1 - pieces) or None] for at in range(pieces)]
        return (torch.cat(frames, 3) @ basis).unflatten(3, (self.bins, 2))


class SpectraByBin(ShortTimeSpectra):
    """Its `reduce` gets one tensor (bin, real then imaginary channel, batch, frame)."""

    def _arranged(self, spectra: Tensor) -> tuple[Tensor, ...]:
        batch, channels, frames = spectra.shape[:3]
        # Torch has a kernel for transposing a matrix, and none for permuting more axes.
        rows = spectra.transpose(0, 1).reshape(channels * batch * frames, 2 * self.bins)
        return (rows.T.contiguous().reshape(self.bins, 2 * channels, batch, frames),)


def mel_filters(bins: int, bands: int, sample_rate: int) -> Tensor:
    """Weights (bin, band) on the Slaney scale, each band of equal area."""
    # The scale is linear up to 15 mels at 1 kHz, and then gains 27 mels for each factor of 6.4.
    top_hz = sample_rate / 2
    mels = np.linspace(0, 15 + 27 * math.log(top_hz / 1000, 6.4), bands + 2)
    edges_hz = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.linspace(0, top_hz, bins)
    triangles = [np.interp(hertz, edges_hz[at : at + 3], [0, 1, 0]) for at in range(bands)]
    return torch.from_numpy(np.stack(triangles, 1) * 2 / (edges_hz[2:] - edges_hz[:-2])).float()


def mel_averages(bins: int, bands: int, sample_rate: int) -> Tensor:
    """Mel weights (band, bin) that sum to 1 in each band."""
    mel = mel_filters(bins, bands, sample_rate).T
    return mel / mel.sum(1, keepdim=True).clamp(min=1e-12)


def whole_frames(audio: Tensor, frame_samples: int) -> tuple[Tensor, int]:
    """Audio (batch, channel, sample) padded with silence to whole frames, and how many it has."""
    frames, lacking = -(-audio.shape[2] // frame_samples), -audio.shape[2] % frame_samples
    return functional.pad(audio, (0, lacking)) if lacking else audio, frames


def power(real: Tensor, imag: Tensor) -> Tensor:
    return torch.addcmul(real * real, imag, imag)


def cross(a_real: Tensor, a_imag: Tensor, b_real: Tensor, b_imag: Tensor) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of `conj(a) * b`."""
    real = torch.addcmul(a_real * b_real, a_imag, b_imag)
    return real, torch.addcmul(a_real * b_imag, a_imag, b_real, value=-1)


def powers_of_two(exponents: Tensor) -> Tensor:
    """In place. On a CPU it is faster than `exp`, but ONNX has only that."""
    exponents.clamp_(min=-43)  # clear of denormal numbers, which are slow
    if torch.onnx.is_in_onnx_export():
        return (exponents * math.log(2)).exp()
    return exponents.exp2_()


def decibels(power: Tensor) -> Tensor:
    return 10 * power.clamp(min=1e-10).log10()


def lag_basis(size: int, lags: Tensor) -> Tensor:
    """Weights (real or imaginary, bin, lag) that give an inverse FFT at `lags` samples alone."""
    if size * len(lags) > MOST_LAG_WEIGHTS:
        raise UserError(
            f"Frames of {size} samples with {len(lags)} lags are too many. "
            "Lower the sample rate, the frame length or the interpolation."
        )
    bins = torch.arange(size // 2 + 1, dtype=torch.float64)[:, None]
    phase = 2 * torch.pi * bins * lags / size
    weight = torch.where((bins == 0) | (bins == size / 2), 1, 2) / size
    return torch.stack([weight * phase.cos(), -weight * phase.sin()]).float()


def as_blocks(audio: Tensor, block_samples: int) -> Tensor:
    """Audio (batch, channel, sample) as (batch * block, channel, block_samples)."""
    return audio.unflatten(2, (-1, block_samples)).transpose(1, 2).flatten(0, 1)
