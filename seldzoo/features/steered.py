"""Directions as quadratic forms of the channels: the intensity vector, for any array."""

from functools import lru_cache, partial

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.arrays.beams import as_real, outer_products, whiten
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core.geometry import sphere_grid
from seldzoo.features.base import Bands, Seconds
from seldzoo.features.directional import (
    HISTORY,
    SILENT,
    Directional,
    Shift,
    as_tensors,
    onset_weights,
)
from seldzoo.features.spectra import SpectraByBin, mel_averages
from seldzoo.task import Task

LOADING = 0.003
RIDGE = 1e-4
MOST_MODES = 9


@lru_cache(maxsize=4)
def design(array: Array, bins: int, sample_rate: int) -> dict[str, Tensor]:
    """How to read a direction off the channels at each frequency.

    Returns:
        The whitening (f, mode, channel), three Hermitian forms (f, xyz, mode, mode) that take a
        whitened plane wave of unit length to its direction, and the flattening (f,).
    """
    modes = min(array.channels, MOST_MODES)
    grid = sphere_grid(max(200, 4 * modes**2))
    gains = array.steer(grid, np.linspace(0, sample_rate / 2, bins)).transpose(2, 1, 0)
    whitening, flattening = whiten(gains, modes, LOADING)
    inputs = outer_products(whitening @ gains).mT
    gram = inputs.mT @ inputs + RIDGE * len(grid) * np.eye(modes**2)
    weights = np.linalg.solve(gram, inputs.mT @ ambiguity(array).fold(grid))
    weights = weights.mT.reshape(-1, 3, modes, modes)
    forms = (weights + weights.mT) / 2 - 1j * (weights - weights.mT) / 2
    forms = as_real(forms).reshape(bins, -1, 2 * modes)
    return as_tensors(
        {"whitening": as_real(whitening), "forms": forms, "flattening": flattening[:, None]}
    )


class Steered(Directional):
    """Mel-band levels and direction vectors, from the array's own response.

    A cell's vector is the intensity vector for ambisonics. It is longer at onsets, and short where
    the array is ambiguous.

    Args:
        bands: Mel bands.
        hop_s: Seconds between frames, which are twice as long.
        shift: In training, move all bands by up to this many.
        equalise: In training, tilt the levels by a smooth random curve of about this many dB.
    """

    mel: Tensor

    def __init__(
        self,
        task: Task,
        bands: Bands = 64,
        hop_s: Seconds = 0.02,
        shift: Shift = 3,
        equalise: NonNegativeFloat = 4.0,
    ) -> None:
        hop = round(hop_s * task.sample_rate)
        super().__init__(1, bands, hop / task.sample_rate, shift, equalise)
        self.spectra = SpectraByBin(2 * hop, hop)
        self.sample_rate = task.sample_rate
        mel = mel_averages(self.spectra.bins, bands, task.sample_rate)
        self._keep(mel=mel, **self.tables(task.array))

    def tables(self, array: Array) -> dict[str, Tensor]:
        return design(array, self.spectra.bins, self.sample_rate)

    def _reduce(self, tables: dict[str, Tensor], spectra: Tensor) -> Tensor:
        frames, cells = spectra.shape[3], spectra.flatten(2)
        white = tables["whitening"] @ cells
        pulls = (tables["forms"] @ white).unflatten(1, (3, white.shape[1]))
        weight = white.square().sum(1, keepdim=True).unflatten(2, (-1, frames))
        power, vectors = (
            each.unflatten(2, (-1, frames))[..., HISTORY:]
            for each in (
                (cells.square().sum(1) * tables["flattening"])[:, None],
                (pulls * white[:, None]).sum(2),
            )
        )
        sums = torch.cat([power, weight[..., HISTORY:], vectors * onset_weights(weight)], 1)
        bands = (self.mel @ sums.flatten(1)).reshape(self.shape.bands, 5, -1, frames - HISTORY)
        power, weight, vectors = bands.permute(2, 1, 3, 0).split([1, 1, 3], 1)
        return torch.cat([(power + 1e-20).log().clamp(min=SILENT), vectors / (weight + 1e-10)], 1)

    def extract(self, audio: Tensor, **tables: Tensor) -> Tensor:
        return self.spectra(
            audio, partial(self._reduce, tables or dict(self.named_buffers())), HISTORY
        )
