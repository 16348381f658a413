"""Directions as the best of many beams, which holds above aliasing and on flat arrays."""

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core.geometry import sphere_grid
from seldzoo.features.directional import (
    HISTORY,
    SILENT,
    Directional,
    Shift,
    as_real,
    onset_weights,
    outer_products,
    whiten,
)
from seldzoo.features.spectra import SpectraByBin, mel_averages, powers_of_two, whole_frames
from seldzoo.task import Task

HOP_S = 0.02
SPECTRA = 5  # in a frame
BANDS = 64  # of levels; each pair of them shares a direction
DIRECTIONS = 600  # about 8 degrees apart
LOADING = 0.01
MOST_MODES = 8
SHARPNESS = 120 / np.log(2)  # in bits, of the softmax over beams, whose powers are 0 to 1


class Beams(Directional):
    """Mel-band levels every 20 ms, and the strongest beam of each band every 100 ms.

    A cell's vector points along that beam. It is as long as the beam stands out, so 0 for a
    diffuse field, and shorter where other beams are as strong.

    Args:
        shift: In training, move all bands by up to this many.
        equalise: In training, tilt the levels by a smooth random curve of about this many dB.
    """

    dominance = 2
    whitening: Tensor
    flattening: Tensor
    mel: Tensor
    members: Tensor
    beams: Tensor
    grid: Tensor

    def __init__(self, task: Task, shift: Shift = 3, equalise: NonNegativeFloat = 4.0) -> None:
        hop, array = round(HOP_S * task.sample_rate), task.array
        super().__init__(SPECTRA, BANDS, SPECTRA * hop / task.sample_rate, shift, equalise)
        self.spectra = SpectraByBin(2 * hop, hop, 2 * hop)
        hertz = self.spectra.frequencies_hz(task.sample_rate).double().numpy()
        grid = ambiguity(array).distinct(DIRECTIONS)
        sphere, gains = (
            array.steer(each, hertz).astype(np.complex64).transpose(2, 1, 0)
            for each in (sphere_grid(200), grid)
        )
        whitening, flattening = whiten(sphere, min(array.channels, MOST_MODES), LOADING)
        mel = mel_averages(self.spectra.bins, BANDS, task.sample_rate)
        centres = (mel.unflatten(0, (-1, 2)).mean(1) * torch.arange(len(hertz))).sum(1)
        nearest = (torch.arange(len(hertz))[:, None] - centres).abs().argmin(1)
        members = functional.one_hot(nearest).T
        self.sizes = (members.sum(1) * whitening.shape[1] ** 2).tolist()
        beams = torch.from_numpy(outer_products((whitening @ gains).mT)).mT
        # Coincident microphones have the same beams at every frequency, which saves most work.
        self.is_achromatic = bool((beams == beams[0]).all())
        self._keep(
            whitening=as_real(whitening),
            flattening=torch.from_numpy(flattening)[:, None],
            mel=mel,
            members=members,
            beams=beams[0] if self.is_achromatic else beams.flatten(0, 1),
            grid=torch.from_numpy(grid).T,
        )

    def _reduce(self, cells: Tensor) -> Tensor:
        batch, spectra = int(cells.shape[2]), int(cells.shape[3])

        def by_frame(values: Tensor) -> Tensor:
            """(..., batch, spectrum) as (..., spectrum of the frame, batch * frame)."""
            return values.flatten(-2).unflatten(-1, (-1, SPECTRA)).transpose(-1, -2).contiguous()

        cells = cells.flatten(2)
        power = self.mel @ ((cells * cells).sum(1) * self.flattening)
        power = by_frame(power.unflatten(1, (batch, spectra))[..., HISTORY:])
        white = self.whitening @ cells
        white, energy = (
            each.unflatten(-1, (batch, spectra)) for each in (white, (white * white).sum(1))
        )
        onsets, energy = onset_weights(energy), energy[..., HISTORY:] + 1e-20
        # Loudness counts for little and onsets for much, so that reflections are outvoted.
        weights = energy.sqrt().sqrt() * (onsets**3).square()
        weights = by_frame(weights)
        totals = self.members.T @ (self.members @ weights.sum(1))
        scales = (SHARPNESS * weights / totals[:, None] / by_frame(energy)).sqrt()
        vectors = self._strongest(by_frame(white[..., HISTORY:]) * scales[:, None])
        levels = (power + 1e-20).log().clamp(min=SILENT)
        cells = torch.cat([levels, vectors.repeat_interleave(2, 0)], 1)
        return cells.unflatten(2, (batch, -1)).permute(2, 1, 3, 0)

    def _strongest(self, white: Tensor) -> Tensor:
        """Vectors (band, xyz, frame) from weighted waves (bin, 2 * mode, spectrum, frame)."""
        real, imag = white.chunk(2, 1)
        first = [*real.unbind(2), *imag.unbind(2)]
        second = [*(real + imag).unbind(2), *(imag - real).unbind(2)]
        covariances = first[0][:, :, None] * second[0][:, None]
        for left, right in zip(first[1:], second[1:], strict=True):
            covariances.addcmul_(left[:, :, None], right[:, None])
        if self.is_achromatic:
            by_band = (self.members @ covariances.flatten(1)).unflatten(1, (len(self.beams), -1))
            powers = by_band.transpose(1, 2).contiguous() @ self.beams
        else:
            heard, beams = covariances.flatten(0, 2).split(self.sizes), self.beams.split(self.sizes)
            powers = torch.stack([own.T @ each for own, each in zip(heard, beams, strict=True)])
        top, mean = powers.amax(2, keepdim=True), powers.mean(2, keepdim=True)
        choice = powers_of_two(powers.sub_(top))
        lengths = (top - mean) / (1.05 * SHARPNESS - mean) / choice.sum(2, keepdim=True)
        vectors = (self.grid @ choice.flatten(0, 1).T).unflatten(1, (len(self.members), -1))
        return (vectors * lengths[..., 0]).transpose(0, 1)

    def extract(self, audio: Tensor) -> Tensor:
        audio, _ = whole_frames(audio, SPECTRA * self.spectra.hop)
        return self.spectra(audio, self._reduce, HISTORY, SPECTRA)
