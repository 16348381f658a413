"""The Muon optimiser (Jordan et al., 2024), for networks with convolutions.

torch's own takes two-dimensional weights alone, and needs a second optimiser for the others.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, ITERATIONS, QUINTIC = 0.95, 5, (3.4445, -4.7750, 2.0315)
ADAM_RMS = 0.2  # the size of AdamW's updates, so that both take one rate (Liu et al., 2025)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


class Muon(torch.optim.AdamW):
    """Steps each weight matrix equally far along all its directions, and the rest by AdamW.

    Attributes:
        dtype: In which updates are orthogonalised.
    """

    dtype = torch.float32

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim > 1 and weight.grad is not None:
                    self._step_matrix(weight, weight.grad, group["lr"], group["weight_decay"])
                    weight.grad = None  # so that AdamW passes it over
        super().step()
        return loss

    def _step_matrix(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:  # AdamW wants `step` in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        update = orthogonalised(ahead.flatten(1).to(self.dtype))
        size = ADAM_RMS * max(update.shape) ** 0.5
        weight.mul_(1 - rate * decay).sub_(update.reshape(weight.shape), alpha=rate * size)
