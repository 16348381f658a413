"""First-order ambisonics as it is heard when looking in a few chosen directions."""

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.arrays.symmetry import to_ambix
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import sphere_grid
from seldzoo.features.base import FeatureShape
from seldzoo.features.directional import HISTORY, onset_weights
from seldzoo.features.spectra import SpectraByBin, mel_averages, powers_of_two
from seldzoo.task import Task

BANDS, HOP_S, DIRECTIONS, LATTICE = 64, 0.02, 1000, 9
PAIRS = [*itertools.combinations_with_replacement(range(4), 2)]
BLOCK_FRAMES, BLOCK_BANDS = 5, 8  # the cells that share a beamformer


class SoundField(NamedTuple):
    """Each cell of a mel spectrogram.

    Attributes:
        products: Of the `PAIRS` of W, X, Y and Z (batch, pair, frame, band), scaled as N3D.
        power: Of all four (batch, 1, frame, band).
        bearings: The unit vector of its intensity (batch, xyz, frame, band).
        votes: How far that is to be believed (batch, 1, frame, band).
    """

    products: Tensor
    power: Tensor
    bearings: Tensor
    votes: Tensor


def closeness(cosines: Tensor, width_deg: float) -> Tensor:
    """A bell over the angle, from 1 down, whose standard deviation is `width_deg`."""
    return powers_of_two((cosines - 1) / (math.radians(width_deg) ** 2 * math.log(2)))


def _inverse(matrices: Tensor) -> Tensor:
    """Of positive definite matrices (..., 4, 4), by Gauss-Jordan, since ONNX has no inverse."""
    for at, unit in enumerate(torch.eye(4, device=matrices.device)):
        pivot = matrices[..., at, at, None, None]
        column, row = matrices[..., at, None] - unit[:, None], matrices[..., at, None, :] + unit
        matrices = matrices - column * row / pivot
    return matrices


class Looks(nn.Module):
    """Finds the directions that sound comes from, and turns a beamformer on each.

    Args:
        width_deg: How widely the bearings of one source scatter.
        loading: Of the MVDR beamformer. The larger, the less it minds a direction that is off.
    """

    to_n3d: Tensor
    mel: Tensor
    grid: Tensor
    spread: Tensor
    square: Tensor

    def __init__(self, task: Task, width_deg: float, loading: float) -> None:
        super().__init__()
        if (ambix := to_ambix(task.array)) is None:
            raise UserError(
                f"This model needs first-order ambisonics, not {task.array}. Use swift."
            )
        hop, self.width_deg, self.loading = round(HOP_S * task.sample_rate), width_deg, loading
        self.spectra = SpectraByBin(2 * hop, hop, 2 * hop)
        self.shape = FeatureShape(4, BANDS, hop / task.sample_rate, levels=2, spectral=4)
        grid, steps = torch.from_numpy(sphere_grid(DIRECTIONS)), torch.arange(-LATTICE, LATTICE + 1)
        lattice = functional.normalize(torch.cartesian_prod(steps, steps, steps).double())
        tables = {
            "to_n3d": torch.tensor([1, *[3**0.5] * 3])[:, None] * torch.tensor(ambix[[0, 3, 1, 2]]),
            "mel": mel_averages(self.spectra.bins, BANDS, task.sample_rate),
            "grid": grid,
            "spread": closeness(grid @ grid.T, width_deg),
            "square": torch.tensor(
                [[sorted((i, j)) == [*pair] for pair in PAIRS] for i in range(4) for j in range(4)]
            ),
        }
        for name, table in tables.items():
            self.register_buffer(name, table.float(), persistent=False)
        self.register_buffer("nearest", (lattice @ grid.T).argmax(1), persistent=False)

    def _products(self, cells: Tensor) -> Tensor:
        real, imag = cells.chunk(2, 1)
        pairs = [torch.addcmul(real[:, i] * real[:, j], imag[:, i], imag[:, j]) for i, j in PAIRS]
        bands = self.mel @ torch.stack(pairs, 1).flatten(1)
        return bands.reshape(BANDS, len(PAIRS), cells.shape[2], -1).permute(2, 1, 3, 0)

    def field(self, audio: Tensor) -> SoundField:
        products = self.spectra(self.to_n3d @ audio, self._products)
        power = products[:, [PAIRS.index((at, at)) for at in range(4)]].sum(1, keepdim=True) + 1e-12
        length = products[:, 1:4].square().sum(1, keepdim=True).sqrt() + 1e-15
        past = functional.pad(power, (0, 0, HISTORY, 0), mode="replicate").transpose(2, 3)
        directness = (length / power * (4 / 3**0.5)).square().square()
        votes = directness.square() * onset_weights(past).transpose(2, 3)
        return SoundField(products, power, products[:, 1:4] / length, votes)

    def candidates(self, field: SoundField, count: int, frames: slice = slice(None)) -> Tensor:
        """The directions (batch, look, xyz) that have most votes in these frames."""
        bearings, votes = (each[:, :, frames].flatten(2) for each in field[2:])
        x, y, z = (bearings * LATTICE + LATTICE).round().long().unbind(1)
        side = 2 * LATTICE + 1
        places = self.get_buffer("nearest")[(x * side + y) * side + z]
        left = votes.new_zeros(len(votes), DIRECTIONS).scatter_add(1, places, votes[:, 0])
        peaks = []
        for _ in range(count):
            peaks.append((left @ self.spread).argmax(1))
            left = left * (1 - self.spread[peaks[-1]] ** 0.15).square()
        looks = self.grid[torch.stack(peaks, 1)]
        for _ in range(2):  # mean shift
            pulls = (closeness(looks @ bearings, self.width_deg) * votes) @ bearings.transpose(1, 2)
            looks = functional.normalize(pulls + 1e-6 * looks, dim=2)
        return looks

    def _mvdr(self, field: SoundField, waves: Tensor) -> Tensor:
        """The power (batch, look, frame, band) that is left when other directions are nulled."""
        frames, block = field.power.shape[2], (BLOCK_FRAMES, BLOCK_BANDS)
        # Loud cells count for more, but must not hide what else is there.
        blocks = functional.avg_pool2d(field.products * field.power.rsqrt(), block, ceil_mode=True)
        blocks = functional.avg_pool2d(blocks, 3, 1, 1) + 2 * blocks
        matrices = (blocks.permute(0, 2, 3, 1) @ self.square.T).unflatten(3, (4, 4))
        identity = torch.eye(4, device=waves.device)
        matrices = matrices / ((matrices * identity).sum((3, 4), keepdim=True) + 1e-12)
        waves = waves[:, None, None]
        weights = waves @ _inverse(matrices + self.loading * identity)
        weights = weights / (weights * waves).sum(4, keepdim=True)
        forms = (weights[..., None] * weights[..., None, :]).flatten(4) @ self.square
        cells = functional.pad(field.products, (0, 0, 0, -frames % BLOCK_FRAMES))
        cells = cells.unflatten(3, (-1, BLOCK_BANDS)).unflatten(2, (-1, BLOCK_FRAMES))
        power = (forms @ cells.permute(0, 2, 4, 1, 3, 5).flatten(4)).unflatten(4, block)
        return power.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)[:, :, :frames].clamp(min=0)

    def forward(self, field: SoundField, looks: Tensor) -> Tensor:
        """Features (batch, look, channel, frame, band) that do not depend on where a source is.

        They are the level of the MVDR beamformer, the level of everything, the share of the cell
        that a plain beam explains, and how near the cell's bearing is.
        """
        waves = functional.pad(looks * 3**0.5, (1, 0), value=1) / 2
        forms = (waves[..., None] * waves[..., None, :]).flatten(2) @ self.square
        shape, power = field.power.shape[2:], field.power
        share = (forms @ field.products.flatten(2)).unflatten(2, shape) / power
        near = closeness(
            (looks @ field.bearings.flatten(2)).unflatten(2, shape), 2 * self.width_deg
        )
        usual = power.mean((2, 3), keepdim=True)
        levels = [(each / usual + 1e-6).log() for each in (self._mvdr(field, waves), power)]
        return torch.stack([levels[0], levels[1].expand_as(share), share, near], 2)

    def followed(self, field: SoundField, looks: Tensor) -> Tensor:
        """The sum (batch, look, frame, xyz) of each frame's votes near each look."""
        bearings = field.bearings.transpose(1, 2)
        near = closeness(looks[:, None] @ bearings, 1.5 * self.width_deg)
        return ((near * field.votes.transpose(1, 2)) @ bearings.transpose(2, 3)).transpose(1, 2)
