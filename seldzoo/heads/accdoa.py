"""Activity-coupled directions (Shimada et al.): a vector's length is its activity."""

import itertools
import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from seldzoo.batches.targets import Targets, masked_mean
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.inference.detections import Detections
from seldzoo.task import Task

ACTIVE_LENGTH = 0.5


def _polar(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The length and the direction of each vector."""
    x, y, z, *_ = outputs.unbind(-1)
    length = (x * x + y * y + z * z).sqrt()
    return length, outputs[..., :3] / length.clamp(min=1e-12)[..., None]


class MultiAccdoa(Head):
    """Multi-ACCDOA: several vectors for each class, so that it can have several sources.

    Args:
        tracks: Vectors for each class.
        distance: Add a distance in metres to each.
        bounded: Pass the directions through tanh. By default only without distance.
        hidden: Units in the linear layer before the output.
        merge_deg: Active tracks closer than this are one source.
    """

    fillings: Tensor
    sources_in: Tensor

    def __init__(
        self,
        task: Task,
        inputs: HeadInputs,
        tracks: Annotated[int, Field(ge=1, le=4)] = 3,
        distance: bool = False,
        bounded: bool | None = None,
        hidden: Annotated[int, Field(ge=1, le=4096)] = 128,
        merge_deg: Annotated[float, Field(ge=0, le=180)] = 15.0,
    ) -> None:
        super().__init__()
        self.tracks, self.has_distance = tracks, distance
        self.bounded = not distance if bounded is None else bounded
        self.merge_cosine = math.cos(math.radians(merge_deg))
        self.hidden = nn.Linear(inputs.width, hidden)
        self.output = LabelLinear(hidden, tracks * (3 + distance), task.labels)
        # Every way to fill the tracks with the first n sources so that each appears.
        ways = itertools.product(range(tracks), repeat=tracks)
        fillings = torch.tensor([way for way in ways if len(set(way)) == max(way) + 1])
        self.register_buffer("fillings", fillings, persistent=False)
        self.register_buffer("sources_in", fillings.amax(1) + 1, persistent=False)

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> Tensor:
        """(batch, frame, label, track, xyz and distance)."""
        values = self.output(self.hidden(sequence)).transpose(2, 3)
        values = values.unflatten(3, (self.tracks, 3 + self.has_distance))
        return torch.cat([values[..., :3].tanh(), values[..., 3:]], -1) if self.bounded else values

    def loss(self, outputs: Tensor, targets: Targets) -> Tensor:
        wanted, silent = targets.direction, targets.active == 0
        scored = (silent | targets.has_direction)[..., None] & targets.known_axes
        if self.has_distance:
            wanted = torch.cat([wanted, targets.distance[..., None]], -1)
            scored = torch.cat([scored, (silent | (targets.distance > 0))[..., None]], -1)

        # Most cells hold one source or none, and need no search over assignments.
        sources = targets.active.sum(-1)
        losses = ((outputs - wanted[..., :1, :]).square() * scored[..., :1, :]).mean((-2, -1))
        crowded = targets.crowded.unbind()
        wanted, scored = (each[crowded][:, self.fillings] for each in (wanted, scored))
        options = ((outputs[crowded][:, None] - wanted).square() * scored).mean((-2, -1))
        options = options.masked_fill(self.sources_in != sources[crowded][:, None], torch.inf)
        return masked_mean(losses.index_put(crowded, options.amin(1)), targets.known[..., 0])

    def decode(self, outputs: Tensor) -> Detections:
        length, direction = _polar(outputs)
        active = (length > ACTIVE_LENGTH).float()
        close = (direction @ direction.transpose(3, 4) > self.merge_cosine).float()
        same = torch.eye(self.tracks, device=outputs.device)
        linked = torch.maximum(close * active[..., None] * active[..., None, :], same)
        for _ in range(self.tracks - 2):  # a neighbour's neighbour is the same source too
            linked = (linked @ linked).clamp(max=1)
        if self.has_distance:
            outputs = torch.cat([outputs[..., :3], outputs[..., 3:].clamp(min=0)], -1)
        merged = linked @ outputs / linked.sum(-1, keepdim=True)
        earlier = torch.ones_like(same).tril(-1)
        # Fainter tracks give way to a stronger one nearby, so that a low threshold finds no twins.
        own, other = length[..., None], length[..., None, :]
        is_stronger = (other > own) | ((other == own) & (earlier > 0))
        hidden = close * is_stronger * (1 - active[..., None])
        leads = (linked * earlier + hidden).sum(-1) == 0
        return Detections(
            (linked * length[..., None, :]).amax(-1).clamp(max=1) * leads,
            _polar(merged)[1],
            merged[..., 3] if self.has_distance else None,
        )


class Accdoa(MultiAccdoa):
    """ACCDOA: one vector for each class, whose length is its activity."""

    defaults = {"tracks": 1}
