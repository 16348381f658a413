"""The power of every beam in every band, for a locator that decides on directions late."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.arrays.symmetry import practical_ambiguity
from seldzoo.features.beams import Beams, beam_tables
from seldzoo.features.directional import outer_products
from seldzoo.task import Task

ALL_MODES = 16  # of third-order ambisonics, whose beams are cheap


class BeamMaps(Beams):
    """`extract` gives (batch, channel, frame, band), with one band for each pair of mel bands.

    The channels are the log power of each of the frame's spectra, how much of the cell is an
    onset, and then the share of the cell that each beam explains. The last two beams are no
    directions: one is the same signal in all channels, and one each channel's own noise.
    """

    def __init__(self, task: Task, directions: int, loading: float, modes: int) -> None:
        super().__init__(
            task, directions=directions, loading=loading, modes=modes, sharpness=np.log(2)
        )

    def tables(self, array: Array) -> dict[str, Tensor]:
        return _map_tables(array, tuple(self.bins_by_band), *self._design)

    def _cells(
        self, tables: dict[str, Tensor], levels: Tensor, powers: Tensor, *more: Tensor
    ) -> Tensor:
        weights, energy = more
        onsets = (self.members @ weights.sum(1)) / (self.members @ energy.sqrt().sqrt().sum(1))
        levels = levels.unflatten(0, (-1, 2)).exp().mean(1).log()
        onsets = (onsets[..., None] + 1e-6).log()
        return torch.cat([levels.transpose(1, 2), onsets, powers], 2).transpose(1, 2)

    def _reduce(self, tables: dict[str, Tensor], cells: Tensor) -> Tensor:
        """Beams stay next to each other in memory, as they are made and used that way."""
        return super()._reduce(tables, cells).contiguous(memory_format=torch.channels_last)


@lru_cache(maxsize=4)
def _map_tables(
    array: Array,
    bins_by_band: tuple[int, ...],
    bins: int,
    rate: int,
    directions: int,
    modes: int,
    loading: float,
) -> dict[str, Tensor]:
    """Those of `beams`, and what a network cannot hear of an array.

    `places` are the directions as far apart as the array hears them. `overlap` is how alike each
    band's beams are. `traits` (trait, direction) are how like each direction is to the last two
    beams, how high it is, and how far it is from the array's plane or axis. `focus` sharpens
    the choice among directions.
    """
    blind = practical_ambiguity(array)
    modes = ALL_MODES if array.positions is None else modes
    tables = dict(beam_tables(array, blind, bins, rate, directions, modes, loading))
    real, imag = tables["whitening"][:, :, : array.channels].chunk(2, 1)
    channels = (real.numpy() + 1j * imag.numpy()).mT
    powers = np.square(np.abs(channels)).sum(2, keepdims=True)
    hiss = (outer_products(channels) * powers).sum(1) / (powers.sum(1) + 1e-20)
    noises = torch.from_numpy(np.stack([outer_products(channels.sum(1)), hiss], 2))
    beams = tables["beams"].unflatten(0, (-1, noises.shape[1]))
    noises, grid = noises[: len(beams)], tables["grid"]
    across = (torch.from_numpy(blind.normals).float() @ grid).norm(dim=0)
    shape = torch.stack([grid[2], grid[2].square(), across])

    def by_band(values: Tensor) -> Tensor:
        return torch.stack([each.mean() for each in values.expand(bins).split(bins_by_band)])

    return tables | {
        "beams": torch.cat([beams, noises], 2).flatten(0, 1),
        "metric": (metric := torch.from_numpy(blind.metric()).float()),
        "places": tables["grid"].T @ metric,
        # A line's directions are dense, and a mean of them would lean away from its ends.
        "focus": torch.tensor([8.0 if len(blind.normals) == 2 else 1.0]),
        "overlap": by_band(beams.mean(2).square().sum(1)),
        "traits": torch.cat([(noises.mT @ beams).mean(0), shape]),
    }
