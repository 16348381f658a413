"""The features of the hierarchical paper's two stages."""

import math
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from seldzoo.arrays.pairs import facing_pairs, largest_delay_s, leading_phase
from seldzoo.arrays.symmetry import ambiguity, to_ambix
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import to_vectors
from seldzoo.features.augmentation import smooth_curves
from seldzoo.features.base import Bands, Features, FeatureShape, Seconds
from seldzoo.features.spectra import ShortTimeSpectra, cross, lag_basis, mel_filters, power
from seldzoo.task import Task

# Added noise: its lowest band's log power (a loud sound has 1), and its fall to the highest.
BACKGROUND = ((-12, -3), (4, 11))


class MonoLogMel(Features):
    """Log-mel bands of the channel mean, normalised to its peak in the window.

    Args:
        bands: Mel bands.
        frame_s: The frame length. Frames overlap by half.
    """

    is_array_free = True
    mel: Tensor
    downmix: Tensor

    def __init__(self, task: Task, bands: Bands = 40, frame_s: Seconds = 0.02) -> None:
        super().__init__()
        hop = round(frame_s * task.sample_rate / 2)
        self.spectra = ShortTimeSpectra(2 * hop, hop)
        self.shape = FeatureShape(1, bands, hop / task.sample_rate, levels=1, spectral=1)
        # The mean of ambisonic channels would be a beam; W is what microphones would average to.
        ambisonic = to_ambix(task.array)
        mean = np.full(task.array.channels, 1 / task.array.channels)
        downmix = torch.tensor(mean if ambisonic is None else ambisonic[0]).float()
        self.register_buffer("downmix", downmix[None], persistent=False)
        mel = mel_filters(self.spectra.bins, bands, task.sample_rate)
        self.register_buffer("mel", mel, persistent=False)

    def prepare(self, audio: Tensor) -> Tensor:
        mono = self.downmix @ audio
        return mono / mono.abs().amax(2, keepdim=True).clamp(min=1e-9)

    def extract(self, audio: Tensor) -> Tensor:
        return self.spectra(audio, lambda real, imag: (power(real, imag) @ self.mel + 1e-7).log())

    def vary(self, extracted: Tensor) -> Tensor:
        """Add faint noise of a random colour, since a dataset has few backgrounds."""
        count, _, _, bands = extracted.shape
        level, fall = (extracted.new_empty(count, 1, 1, 1).uniform_(*each) for each in BACKGROUND)
        colour = smooth_curves(count, bands, extracted.device) - fall * torch.linspace(
            0, 1, bands
        ).to(fall)
        return torch.logaddexp(extracted, level + colour + 0.6 * torch.randn_like(extracted))


class PairDifferences(Features):
    """Delay and level differences between facing microphones, averaged over the pairs.

    Each axis that the sectors need has two channels: the differences of log mel magnitudes, and
    the peak of the interpolated GCC-PHAT, repeated in every band so that all filters see it.

    Args:
        pairs: Channel pairs, each with the front (or left) microphone first. By default they are
            derived from the array.
        bands: Mel bands.
        frame_s: The frame length. Frames overlap by half.
        interpolation: Lags of the GCC for each sample.
        by_band: Also give each band's own level, and which microphone its phase says is nearer.
            The paper has neither, and without them an overlapping sound decides the direction.
    """

    mel: Tensor
    selection: Tensor
    averaging: Tensor
    lags: Tensor
    basis: Tensor
    leading: Tensor

    def __init__(
        self,
        task: Task,
        pairs: list[tuple[int, int]] | None = None,
        bands: Bands = 40,
        frame_s: Seconds = 0.085,
        interpolation: Annotated[int, Field(ge=1, le=32)] = 5,
        by_band: bool = False,
    ) -> None:
        super().__init__()
        groups = [_named(task, pairs)] if pairs else _derived(task)
        weights, self.by_band = np.concatenate(groups), by_band
        hop = round(frame_s * task.sample_rate / 2)
        self.spectra = ShortTimeSpectra(2 * hop, hop)
        channels = 3 * len(groups) + 1 if by_band else 2 * len(groups)
        self.shape = FeatureShape(channels, bands, hop / task.sample_rate, levels=int(by_band))
        longest = largest_delay_s(task.array, weights) * task.sample_rate
        reach = interpolation * math.ceil(1.25 * longest + 0.5)
        lags = torch.arange(-reach, reach + 1) / interpolation
        lags = lags[lags.abs().argsort(stable=True)]  # so that silence peaks at no delay
        owners = np.repeat(np.eye(len(groups)), [len(group) for group in groups], 1)
        hertz = self.spectra.frequencies_hz(task.sample_rate).numpy()
        buffers = {
            "selection": torch.tensor(weights.swapaxes(0, 1)).flatten(0, 1),
            "averaging": torch.tensor(owners / owners.sum(1, keepdims=True)),
            "lags": lags,
            "basis": lag_basis(self.spectra.size, lags),
            "leading": torch.tensor(leading_phase(task.array, weights, hertz))[:, None],
            "mel": mel_filters(self.spectra.bins, bands, task.sample_rate),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer.float(), persistent=False)

    def extract(self, audio: Tensor) -> Tensor:
        return self.spectra(self.selection @ audio, self._differences)

    def finish(self, extracted: Tensor) -> Tensor:
        if not self.by_band:
            return extracted
        level = extracted[:, :1] - extracted[:, :1].amax((2, 3), keepdim=True)
        return torch.cat([level.clamp(min=-8), extracted[:, 1:]], 1)

    def _differences(self, real: Tensor, imag: Tensor) -> Tensor:
        (a_real, b_real), (a_imag, b_imag) = real.chunk(2, 1), imag.chunk(2, 1)
        magnitude = power(real, imag).sqrt()
        whitening = 1 / (torch.mul(*magnitude.chunk(2, 1)) + 1e-12)
        along, across = (each * whitening for each in cross(a_real, a_imag, b_real, b_imag))
        gcc = along @ self.basis[0] + across @ self.basis[1]
        first, second = (magnitude @ self.mel + 1e-8).log().chunk(2, 1)
        by_pair = [first - second, self.lags[gcc.argmax(3, keepdim=True)].expand_as(first)]
        if self.by_band:
            by_pair.append((across * self.leading) @ self.mel)
        channels = [torch.einsum("ap,bptf->batf", self.averaging, each) for each in by_pair]
        return torch.cat([(first + second).mean(1, keepdim=True) / 2] * self.by_band + channels, 1)


def _named(task: Task, pairs: list[tuple[int, int]]) -> np.ndarray:
    channels = task.array.channels
    if any(a == b or not {a, b} <= set(range(channels)) for a, b in pairs):
        raise UserError(f"pairs is {pairs}. Pair different channels from 0 to {channels - 1}.")
    return np.eye(channels)[np.array(pairs)]


def _derived(task: Task) -> list[np.ndarray]:
    centres = [centre for sectors in task.sectors.values() for centre in sectors.centres_deg]
    needed = np.abs(to_vectors(centres, 0)).max(0) > 0.1 if centres else [True, True, False]
    blind = np.abs(ambiguity(task.array).normals).max(0, initial=0) > 0.99
    return [facing_pairs(task.array, axis) for axis in np.eye(3)[needed & ~blind]]
