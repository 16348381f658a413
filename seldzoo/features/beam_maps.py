"""The power of every beam in every band, for a locator that decides on directions late."""

import numpy as np
import torch
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.arrays.beams import map_tables
from seldzoo.features.beams import Beams
from seldzoo.features.directional import as_tensors
from seldzoo.task import Task


class BeamMaps(Beams):
    """`extract` gives (batch, channel, frame, band), with one band for each pair of mel bands.

    The channels are the log power of each of the frame's spectra, how much of the cell is an
    onset, and then the share of the cell that each beam of `map_tables` explains.
    """

    def __init__(self, task: Task, directions: int, loading: float, modes: int) -> None:
        super().__init__(
            task, directions=directions, loading=loading, modes=modes, sharpness=np.log(2)
        )

    def tables(self, array: Array) -> dict[str, Tensor]:
        return as_tensors(map_tables(array, tuple(self.bins_by_band), *self.design))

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
