"""The strongest peak of weighted directions, by mean shift on the sphere."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.features.spectra import powers_of_two

SHIFTS = 2  # steps before the one that is trained


class DoaPoints(NamedTuple):
    """For each cell, unit vectors (cell, xyz, point) and their weights (cell, 1, point)."""

    bearings: Tensor
    weights: Tensor

    def mean(self, shares: Tensor | float = 1.0) -> Tensor:
        """The mean direction (cell, 1, xyz) of these shares of the weights."""
        return functional.normalize((self.weights * shares) @ self.bearings.transpose(1, 2), dim=2)

    def closeness(self, peaks: Tensor, sharpness: Tensor) -> Tensor:
        """From 0 to 1 (cell, peak, point), for unit vectors (cell, peak, xyz)."""
        bits = sharpness / math.log(2)
        return powers_of_two(((peaks * bits) @ self.bearings).sub_(bits))

    def most_crowded(self, seeds: int, sharpness: Tensor) -> Tensor:
        """Of this many strongest points, the one (cell, 1, xyz) with most weight around it."""
        strongest = self.weights.topk(seeds, 2).indices
        points = self.bearings.gather(2, strongest.expand(-1, 3, -1)).transpose(1, 2)
        crowds = self.weights @ self.closeness(points, sharpness).transpose(1, 2)
        return points.gather(1, crowds.argmax(2, keepdim=True).expand(-1, 1, 3))

    def peak_shares(self, sharpness: Tensor, seeds: int) -> Tensor:
        """How much of each point (cell, 1, point) belongs to the strongest peak."""
        with torch.no_grad():
            peak = self.most_crowded(seeds, sharpness) if seeds else self.mean()
            for _ in range(SHIFTS):
                peak = self.mean(self.closeness(peak, sharpness))
        return self.closeness(peak, sharpness)
