import copy

import pytest
import torch

from seldzoo.models.muon import Muon


def steps(optimizer, weight, gradients):
    for gradient in gradients:
        weight.grad = gradient.reshape(weight.shape).clone()
        optimizer.step()
    return weight.detach().flatten()


@pytest.mark.parametrize("shape", [(12, 5, 3, 3), (40, 6, 2), (8, 8)])
def test_a_convolution_moves_as_torchs_muon_moves_its_matrix(shape):
    ours = torch.nn.Parameter(torch.randn(shape))
    theirs, start = torch.nn.Parameter(ours.detach().flatten(1).clone()), ours.detach().clone()
    gradients = torch.randn(5, *theirs.shape)
    reference = torch.optim.Muon([theirs], 0.01, 0.05, adjust_lr_fn="match_rms_adamw")
    moved = steps(reference, theirs, gradients) - start.flatten()
    own = steps(Muon([ours], 0.01, weight_decay=0.05), ours, gradients) - start.flatten()
    assert (own - moved).norm() < 0.05 * moved.norm()  # torch's iterates in bfloat16


def test_a_bias_moves_as_under_adamw():
    ours, theirs = (torch.nn.Parameter(torch.ones(7)) for _ in range(2))
    gradients = torch.randn(5, 7)
    expected = steps(torch.optim.AdamW([theirs], 0.01), theirs, gradients)
    torch.testing.assert_close(steps(Muon([ours], 0.01), ours, gradients), expected)


def test_it_goes_on_from_its_saved_state():
    weight, gradients = torch.nn.Parameter(torch.randn(4, 6)), torch.randn(6, 4, 6)
    first = Muon([weight], 0.01, fused=True)
    resumed = torch.nn.Parameter(steps(first, weight, gradients[:3]).reshape(4, 6).clone())
    second = Muon([resumed], 0.01, fused=True)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert steps(second, resumed, gradients[3:]).equal(steps(first, weight, gradients[3:]))
