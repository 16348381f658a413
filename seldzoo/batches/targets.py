"""A training batch: audio, and its events as the dense tensors that losses need."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seldzoo.events import Events
from seldzoo.inference import Detections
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
        sounding: The item, frame and label (3, n) of each cell with a source. With it, a loss
            need not search on the device and read the count back.
        crowded: The same for cells with several sources.
    """

    active: Tensor
    direction: Tensor
    distance: Tensor
    known: Tensor
    has_elevation: Tensor
    sounding: Tensor
    crowded: Tensor

    @classmethod
    def of(cls, task: Task, tables: Sequence[Events], frames: int, tracks: int) -> "Targets":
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
        sounding, crowded = (
            torch.from_numpy(np.stack(np.unravel_index(cells[fits & (track == at)], shape)))
            for at in (0, 1)
        )
        tensor, mask = torch.from_numpy(dense), torch.from_numpy(known)[..., None, None]
        fields = (tensor[..., 0], tensor[..., 1:4], tensor[..., 4], mask, tensor[..., 5] == 0)
        return cls(*fields, sounding, crowded)

    def as_blocks(self) -> "Targets":
        """Each frame as an item of its own."""
        frames = self.active.shape[1]
        cells = (torch.stack([i * frames + f, 0 * f, label]) for i, f, label in self[-2:])
        return Targets(*(each.flatten(0, 1)[:, None] for each in self[:-2]), *cells)

    def to_events(self, task: Task) -> list[Events]:
        """A table for each item."""
        direction = torch.where(self.has_direction[..., None], self.direction, torch.nan)
        dense = Detections(
            self.active, direction, self.distance.where(self.distance > 0, torch.nan)
        )
        tables = []
        for item, known in enumerate(self.known[..., 0, 0].numpy(force=True)):
            events = dense.map(itemgetter(slice(item, None))).to_events(task, 0.5)
            events.elevation[~self.has_elevation[item][self.active[item] > 0].numpy(force=True)] = (
                np.nan
            )
            ignore = (np.flatnonzero(~known)[:, None] + np.arange(2)) * task.frame_s
            tables.append(events.replace(ignore=ignore, duration_s=len(known) * task.frame_s))
        return tables

    @property
    def has_direction(self) -> Tensor:
        return (self.direction != 0).any(-1)

    @property
    def known_axes(self) -> Tensor:
        """Which of x, y and z (batch, frame, label, track, xyz) a label with a direction gives."""
        always = torch.ones_like(self.has_elevation)
        return torch.stack([always, always, self.has_elevation], -1)


class Batch(NamedTuple):
    """Chunks of recordings.

    Attributes:
        audio: (batch, channel, sample), or None if the model asked for cached features.
        targets: For each label frame of each chunk.
        features: Those features (batch, channel, frame, band), in float16.
        tables: For a model of any array, those of the array that heard the audio.
        stages: The targets of each stage of a model that trains them together.
    """

    audio: Any
    targets: Targets
    features: Tensor | None = None
    tables: dict[str, Tensor] = {}
    stages: dict[str, Targets] = {}


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    mask = mask.expand_as(values)
    return (values * mask).sum() / mask.sum().clamp(min=1)
