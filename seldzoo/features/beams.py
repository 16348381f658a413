"""Directions as the best of many beams, which holds above aliasing and on flat arrays."""

from functools import partial
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.arrays.beams import beam_tables
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.features.base import Seconds
from seldzoo.features.directional import (
    HISTORY,
    SILENT,
    Directional,
    Shift,
    as_tensors,
    onset_weights,
)
from seldzoo.features.spectra import SpectraByBin, mel_averages, powers_of_two, whole_frames
from seldzoo.task import Task


class Beams(Directional):
    """Mel-band levels every 20 ms, and the strongest beam of each band every 100 ms.

    A cell's vector points along that beam. It is as long as the beam stands out, so 0 for a
    diffuse field, and shorter where other beams are as strong.

    Args:
        shift: In training, move all bands by up to this many.
        equalise: In training, tilt the levels by a smooth random curve of about this many dB.
        hop_s: Seconds between spectra, which are twice as long.
        spectra: How many make a frame.
        bands: Mel bands of levels. Each pair of them shares a direction.
        directions: Beams on the whole sphere; 600 are about 8 degrees apart.
        loading: The larger, the less the microphones are trusted.
        modes: A large array is reduced to this many strongest modes at each frequency.
        sharpness: Of the softmax over beams, whose powers are 0 to 1.
    """

    dominance = 2
    mel: Tensor
    members: Tensor

    def __init__(
        self,
        task: Task,
        shift: Shift = 3,
        equalise: NonNegativeFloat = 4.0,
        hop_s: Seconds = 0.02,
        spectra: Annotated[int, Field(ge=1, le=50)] = 5,
        bands: Annotated[int, Field(ge=8, le=512, multiple_of=2)] = 64,
        directions: Annotated[int, Field(ge=50, le=5000)] = 600,
        loading: PositiveFloat = 0.01,
        modes: Annotated[int, Field(ge=2, le=16)] = 8,
        sharpness: PositiveFloat = 120.0,
    ) -> None:
        hop = round(hop_s * task.sample_rate)
        super().__init__(spectra, bands, spectra * hop / task.sample_rate, shift, equalise)
        self.spectra, self.group = SpectraByBin(2 * hop, hop, 2 * hop), spectra
        self.bits, bins = sharpness / np.log(2), torch.arange(self.spectra.bins)
        self.design = (self.spectra.bins, task.sample_rate, directions, modes, loading)
        mel = mel_averages(self.spectra.bins, bands, task.sample_rate)
        centres = (mel.unflatten(0, (-1, 2)).mean(1) * bins).sum(1)
        members = functional.one_hot((bins[:, None] - centres).abs().argmin(1), bands // 2).T
        self.bins_by_band = members.sum(1).tolist()
        self._keep(mel=mel, members=members, **self.tables(task.array))

    def tables(self, array: Array) -> dict[str, Tensor]:
        return as_tensors(beam_tables(array, ambiguity(array), *self.design))

    def _reduce(self, tables: dict[str, Tensor], cells: Tensor) -> Tensor:
        batch, spectra = cells.shape[2:]

        def by_frame(values: Tensor) -> Tensor:
            """(..., batch, spectrum) as (..., spectrum of the frame, batch * frame)."""
            return values.flatten(-2).unflatten(-1, (-1, self.group)).transpose(-1, -2).contiguous()

        cells = cells.flatten(2)
        power = self.mel @ ((cells * cells).sum(1) * tables["flattening"])
        power = by_frame(power.unflatten(1, (batch, spectra))[..., HISTORY:])
        white = tables["whitening"] @ cells
        white, energy = (
            each.unflatten(-1, (batch, spectra)) for each in (white, (white * white).sum(1))
        )
        onsets, energy = onset_weights(energy), energy[..., HISTORY:] + 1e-20
        # Loudness counts for little and onsets for much, so that reflections are outvoted.
        weights = energy.sqrt().sqrt() * (onsets**3).square()
        weights = by_frame(weights)
        totals = self.members.T @ (self.members @ weights.sum(1))
        scales = (self.bits * weights / totals[:, None] / by_frame(energy)).sqrt()
        powers = self._powers(tables, by_frame(white[..., HISTORY:]) * scales[:, None])
        levels = (power + 1e-20).log().clamp(min=SILENT)
        cells = self._cells(tables, levels, powers, weights, by_frame(energy))
        return cells.unflatten(2, (batch, -1)).permute(2, 1, 3, 0)

    def _powers(self, tables: dict[str, Tensor], white: Tensor) -> Tensor:
        """(band, frame, beam), from weighted waves (bin, 2 * mode, spectrum, frame)."""
        real, imag = white.unflatten(1, (2, -1)).unbind(1)
        table: Tensor | list[Tensor] = tables["beams"]
        if torch.onnx.is_in_onnx_export():  # onnxruntime is quick at small products, and torch not
            other = torch.cat([real + imag, imag - real], 2).permute(0, 3, 2, 1)
            covariances = (torch.cat([real, imag], 2).permute(0, 3, 1, 2) @ other).flatten(2)
            covariances = covariances.transpose(1, 2)
        else:
            first = [*real.unbind(2), *imag.unbind(2)]
            second = [*(real + imag).unbind(2), *(imag - real).unbind(2)]
            covariances = first[0][:, :, None] * second[0][:, None]
            for left, right in zip(first[1:], second[1:], strict=True):
                covariances.addcmul_(left[:, :, None], right[:, None])
            covariances = covariances.flatten(1, 2)
        if isinstance(table, Tensor) and len(table) == 1:  # the same at every frequency
            by_band = (self.members @ covariances.flatten(1)).unflatten(1, covariances.shape[1:])
            return by_band.transpose(1, 2).contiguous() @ table[0]
        if isinstance(table, Tensor):  # a graph is given the pieces, as it would copy them
            table = [each.flatten(0, 1) for each in table.split(self.bins_by_band)]
        heard = covariances.split(self.bins_by_band)
        return torch.stack(
            [own.flatten(0, 1).T @ each for own, each in zip(heard, table, strict=True)]
        )

    def _cells(
        self, tables: dict[str, Tensor], levels: Tensor, powers: Tensor, *_: Tensor
    ) -> Tensor:
        """Each band's levels and its strongest beam's vector (band, channel, frame)."""
        top, mean = powers.amax(2, keepdim=True), powers.mean(2, keepdim=True)
        choice = powers_of_two(powers.sub_(top))
        lengths = (top - mean) / (1.05 * self.bits - mean) / choice.sum(2, keepdim=True)
        vectors = (tables["grid"] @ choice.flatten(0, 1).T).unflatten(1, (len(self.members), -1))
        vectors = (vectors * lengths[..., 0]).transpose(0, 1)
        return torch.cat([levels, vectors.repeat_interleave(2, 0)], 1)

    def extract(self, audio: Tensor, **tables: Tensor) -> Tensor:
        audio, _ = whole_frames(audio, self.group * self.spectra.hop)
        return self.spectra(
            audio, partial(self._reduce, tables or dict(self.named_buffers())), HISTORY, self.group
        )
