"""Events as the dense tensors that losses need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seldzoo.events import Events
from seldzoo.task import Task


class Targets(NamedTuple):
    """The sources of each label fill its tracks from the first, in row order.

    Attributes:
        active: 0 or 1 (batch, frame, label, track).
        direction: Unit vectors (batch, frame, label, track, xyz); zero where there is none. A
            sector points at its centre, and a class that is not localized to the front.
        distance: Metres (batch, frame, label, track); zero where there is none.
        known: Whether a frame (batch, frame, 1, 1) is to be trained on.
        has_elevation: False (batch, frame, label, track) where a label gives the azimuth alone.
            Its direction then lies on the horizon, and only its x and y are to be learnt.
    """

    active: Tensor
    direction: Tensor
    distance: Tensor
    known: Tensor
    has_elevation: Tensor

    @classmethod
    def of(
        cls, task: Task, tables: Sequence[Events], frames: int, tracks: int, device: torch.device
    ) -> "Targets":
        """From events that are conformed to `task`."""
        events = Events.concatenate(tables)
        shape = (len(tables), frames, len(task.labels))
        rows, frame = events.frames(task.frame_s)
        rows, frame = rows[frame < frames], frame[frame < frames]
        item = np.repeat(np.arange(len(tables)), [len(table) for table in tables])[rows]
        output = task.output_of(events)[rows]
        cells = np.ravel_multi_index((item, frame, output), shape)
        order = np.argsort(cells, kind="stable")
        rows, output, cells = rows[order], output[order], cells[order]
        track = np.arange(len(cells)) - np.searchsorted(cells, cells)

        precise = task.continuous_outputs[output]
        vectors = np.where(precise[:, None], events.vectors[rows], task.nominal_directions[output])
        level = precise & np.isnan(events.elevation[rows])
        values = np.column_stack([np.ones(len(rows)), vectors, events.distance[rows], level])
        fits = track < np.where(precise, tracks, 1)
        dense = np.zeros((*shape, tracks, 6), np.float32)
        dense.reshape(-1, tracks, 6)[cells[fits], track[fits]] = np.nan_to_num(values[fits])

        known = np.ones(shape[:2], bool)
        for row, table in zip(known, tables, strict=True):
            if len(table.ignore):
                row[np.isin(np.arange(frames), table.ignored_frames(task.frame_s))] = False
        tensor, mask = torch.from_numpy(dense).to(device), torch.from_numpy(known).to(device)
        return cls(
            tensor[..., 0],
            tensor[..., 1:4],
            tensor[..., 4],
            mask[..., None, None],
            tensor[..., 5] == 0,
        )

    @property
    def has_direction(self) -> Tensor:
        return (self.direction != 0).any(-1)

    @property
    def known_axes(self) -> Tensor:
        """Which of x, y and z (batch, frame, label, track, xyz) a label with a direction gives."""
        always = torch.ones_like(self.has_elevation)
        return torch.stack([always, always, self.has_elevation], -1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    mask = mask.expand_as(values)
    return (values * mask).sum() / mask.sum().clamp(min=1)
