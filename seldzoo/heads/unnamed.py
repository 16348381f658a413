"""Sources that no class claims."""

import torch
from torch import Tensor

from seldzoo.inference.detections import SAME_PLACE, Detections


def with_unnamed(detections: Detections, other: int, threshold: float) -> Detections:
    """Classes that are each too unlikely, but point one way, add up to a source of `other`.

    It takes that label's last track, if it is more active than what is there.
    """
    activity, direction = detections.activity, detections.direction
    assert direction is not None
    likely, bearings = activity[..., 0], direction[..., 0, :]
    agrees = (bearings @ direction.flatten(2, 3).transpose(2, 3) > SAME_PLACE).float()
    is_taken = (agrees * (activity > threshold).flatten(2)[:, :, None]).amax(3)
    neighbours = agrees.unflatten(3, activity.shape[2:])[..., 0]
    votes = (neighbours * likely[:, :, None]).sum(3).clamp(max=1) * (1 - is_taken)
    leader = (votes * likely).argmax(2, keepdim=True)
    pooled = votes.gather(2, leader)[..., None]
    slot = torch.zeros(activity.shape[2:], dtype=torch.bool, device=activity.device)
    slot[other, -1] = True
    chosen = slot & (pooled > activity)

    def of_leader(values: Tensor) -> Tensor:
        return values.gather(2, leader[..., None].expand(-1, -1, 1, values.shape[3]))

    metres = detections.distance
    return Detections(
        torch.where(chosen, pooled, activity),
        torch.where(chosen[..., None], of_leader(bearings)[:, :, :, None], direction),
        None if metres is None else torch.where(chosen, of_leader(metres[..., :1]), metres),
    )
