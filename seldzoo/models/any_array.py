"""One set of weights for every array."""

import copy
import json
from functools import lru_cache

import torch
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.features import Features
from seldzoo.heads.detections import SAME_PLACE, Detections
from seldzoo.models.network import Network
from seldzoo.models.swift import Swift
from seldzoo.task import CONTINUOUS, Task

OTHER = "other"


class AnyArray(Network):
    """`swift` on beams, which it rebuilds for whatever array it is given."""

    fits_any_array = True
    memory_s, step_share = 7.0, 0.25
    # Its own array has no blind spot, so labels are folded by each recording's alone.
    task_defaults = {"sample_rate": 16000, "frame_s": 0.1, "array": "foa"}
    defaults = config.merge(
        Swift.defaults,
        {
            "features": "beams",
            "backbone": {"stack": 1},
            "head": {"seeds": 8, "faint": 0.1},
            "window_s": 15.0,
            "context_s": 1.0,
            "threshold": 0.35,
            "recipe": {
                "epochs": 28,
                "chunk_s": 8.0,
                "batch_size": 12,
                "trim": 0.25,
                "validate_every": 7,
            },
        },
    )

    def for_array(self, array: Array) -> "AnyArray":
        if array == self.task.array:
            return self
        if not self.features.is_array_free:
            raise UserError(f"These features suit {self.task.array} alone. Use beams or steered.")
        twin = copy.copy(self)  # it shares our weights, and so follows their training
        twin._modules, twin.task = dict(self._modules), self.task.replace(array=array)
        twin.features = _features(json.dumps(self.spec["features"]), twin.task).to(self.device)
        return twin

    def _decoded(self, extracted: Tensor, frames: int, reported: slice) -> Detections:
        detections = super()._decoded(extracted, frames, reported)
        if self.task.localize.get(OTHER) != CONTINUOUS or detections.direction is None:
            return detections
        return with_unnamed(detections, self.task.labels.index(OTHER), self.threshold)


@lru_cache(maxsize=2)
def _features(spec: str, task: Task) -> Features:
    features: Features = registry.features.create(json.loads(spec), task=task)
    return features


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
