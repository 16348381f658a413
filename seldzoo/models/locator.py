"""Where sources are, whatever they are, on any array."""

import dataclasses
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.arrays import Array
from seldzoo.batches import Batch, DataSpec, Targets
from seldzoo.batches.targets import masked_mean
from seldzoo.features.beam_maps import BeamMaps
from seldzoo.features.directional import SILENT
from seldzoo.features.spectra import powers_of_two
from seldzoo.inference import Detections, Runner, Window
from seldzoo.inference.runner import Tables
from seldzoo.inference.sources import SourceRunner
from seldzoo.models.base import Model
from seldzoo.models.running import ModuleDetector
from seldzoo.task import Task

LEVELS, CUES, TRAITS, WIDTH, CONTEXT = 5, 17, 5, 24, 48
SHARP, BROAD, LEFT_OVER = 5, 3, 3  # how many maps of each kind are gathered
WINDOW = Window(150, 30, 10)
PAST, FUTURE = 40, 20  # frames that a map can gather from
# Distances between directions are chords, as the array hears them. 0.17 is 10 degrees.
TARGET_WIDTH, FINE_WIDTH, NEARBY = 0.2, 0.07, 0.45


class Locator(Model):
    """Up to four sources of any kind, on any array: the first step of `any-array`.

    A small network says how far each band of each frame is to be believed. With those weights,
    the beams' powers are gathered into maps over direction, for short and for long times. A second
    network, the same for every direction, reads off them whether a source is there.

    Args:
        tracks: The most sources at once.
        directions: Beams on the whole sphere; 400 are about 10 degrees apart.
        loading: The larger, the less the microphones are trusted.
        modes: A large array is reduced to this many strongest modes at each frequency.
        sharpness: How quickly a beam loses a band's vote, as it falls behind the best.
        apart: The least distance between two sources, as a chord of the unit sphere.
    """

    any_array = True
    task_defaults = {"sample_rate": 16000, "frame_s": 0.1, "array": "foa"}
    task_defaults |= {"localize": {"sound": "continuous"}, "other": "sound"}
    defaults = {
        "recipe": {
            **{"epochs": 20, "batch_size": 8, "chunk_s": 8.0, "trim": 0.15},
            **{"optimizer": "adamw", "learning_rate": 0.006, "weight_decay": 0.01},
            **{"schedule": "one-cycle", "clip_norm": 1.0, "monitor": ["f_score"]},
        }
    }

    def __init__(
        self,
        task: Task,
        tracks: Annotated[int, Field(ge=1, le=8)] = 4,
        directions: Annotated[int, Field(ge=50, le=5000)] = 400,
        loading: PositiveFloat = 0.01,
        modes: Annotated[int, Field(ge=2, le=16)] = 6,
        sharpness: PositiveFloat = 25.0,
        apart: PositiveFloat = 0.4,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        self.tracks, self.sharpness, self.apart = tracks, sharpness, apart
        self.window = WINDOW
        self.features, maps = BeamMaps(task, directions, loading, modes), SHARP + BROAD + LEFT_OVER
        self.entry = nn.Conv2d(CUES, WIDTH, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=step, dilation=step) for step in ((1, 1), (2, 3))
        )
        self.context = nn.LSTM(5 * WIDTH, CONTEXT, batch_first=True, bidirectional=True)
        self.to_cells = nn.Linear(2 * CONTEXT, 4 * WIDTH)
        self.trust = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, maps))
        # Each map is gathered twice: over a moment, and over seconds.
        reach = torch.stack([torch.linspace(0.6, 3, maps), torch.linspace(25, 6, maps)])
        self.recency = nn.Parameter(-torch.arange(-PAST, FUTURE + 1).abs() / reach[..., None] / 3)
        self.read = nn.Linear(3 * maps + TRAITS, WIDTH)
        self.situation = nn.Sequential(
            nn.Linear(2 * CONTEXT + 4 * maps, 2 * CONTEXT), nn.ReLU(), nn.Linear(2 * CONTEXT, WIDTH)
        )
        self.judge = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, 16), nn.ReLU(), nn.Linear(16, 2))
        self.register_buffer("prior", torch.tensor([-3.0, 0.0]), persistent=False)

    def tables(self, array: Array) -> dict[str, Tensor]:
        return self.features.tables(array)

    def own_tables(self) -> dict[str, Tensor]:
        return dict(self.features.named_buffers())

    def votes(self, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each band's sharp and broad vote (batch, frame, band, direction), and its best beam."""
        powers = cells[:, LEVELS + 1 : -2].permute(0, 2, 3, 1)
        top, mean = powers.amax(3, keepdim=True), powers.mean(3, keepdim=True)
        behind = (powers - top).contiguous().div_(top - mean + 0.02)
        sharp = powers_of_two(behind * (self.sharpness * (top - mean + 0.02).sqrt()))
        return sharp, behind + 1, torch.cat([top, mean, sharp.mean(3, keepdim=True).sqrt()], 3)

    def _cues(self, cells: Tensor, sharp: Tensor, best: Tensor, overlap: Tensor) -> Tensor:
        """What does not turn with the source (batch, cue, frame, band)."""
        levels, level = cells[:, :LEVELS], cells[:, :LEVELS].mean(1, keepdim=True)
        sounding = (level.amax(3, keepdim=True) > SILENT + 0.1).float()
        frames = sounding.sum(2, keepdim=True).clamp(min=1)
        loudness = (level[..., 2:].exp().mean(3, keepdim=True).sum(2, keepdim=True) / frames).log()
        # A frame beside digital silence is partly silent, and would pass for the noise floor.
        whole = 1 - functional.max_pool2d(1 - sounding, (5, 1), 1, (2, 0))
        whole = whole + sounding * (whole.sum(2, keepdim=True) == 0)
        shares = whole / whole.sum(2, keepdim=True).clamp(min=1)
        usual = (level * shares).sum(2, keepdim=True)
        dips = (2 * (usual - level)).clamp(max=30).exp()
        floor = -0.5 * ((dips * shares).sum(2, keepdim=True) + 1e-9).log()
        now, always = sharp.mean(2, keepdim=True), sharp.mean(1, keepdim=True)
        total, by_band = sharp.sum(3), sharp.transpose(1, 2) @ always.permute(0, 2, 3, 1)
        agreement = [
            (sharp @ now.transpose(2, 3))[..., 0] / (total * now.amax(3) + 1e-6),
            by_band[..., 0].transpose(1, 2) / (total * always.amax(3) + 1e-6),
        ]
        cues = [
            (levels - level).clamp(-4, 4) / 2,
            (level - loudness).clamp(-14, 6) / 4 + 1,
            (level - usual).clamp(-8, 8) / 2,
            (level - usual - floor).clamp(-2, 10) / 3,
            cells[:, LEVELS, None] / 2 + 1.5,
            3 * best.permute(0, 3, 1, 2) - 1,
            3 * cells[:, -2:] / (best[:, None, ..., 0] + 0.01).clamp(min=cells[:, -2:]) - 2,
            3 * torch.stack(agreement, 1) - 1.5,
            (2 * overlap - 1).expand_as(level),
        ]
        return torch.cat(cues, 1) * sounding

    def _gathered(
        self, weights: Tensor, votes: Tensor, maps: slice, reported: slice
    ) -> tuple[Tensor, Tensor]:
        """Maps (batch, map, 2, reported frame, direction), and how much weight each rests on."""
        count = int(votes.shape[1])
        frames = torch.arange(count, device=votes.device)
        offsets = (frames - frames[reported, None] + count - 1).flatten()
        reach = (3 * self.recency[:, maps]).exp().transpose(0, 1).flatten(0, 1)
        reach = functional.pad(reach, (count - 1 - PAST, count - 1 - FUTURE))
        kernels = reach.index_select(1, offsets).reshape(int(reach.shape[0]) // 2, -1, count)
        weights = weights[..., maps].transpose(2, 3)
        totals = kernels @ weights.sum(3).transpose(1, 2)[..., None] + 0.1
        gathered = (kernels / totals) @ (weights @ votes).transpose(1, 2)
        return gathered.unflatten(2, (2, -1)), totals.unflatten(2, (2, -1))

    def maps(
        self, cells: Tensor, tables: dict[str, Tensor], reported: slice = slice(None)
    ) -> Tensor:
        """Logits (batch, frame, direction, 2): that a source is near, and that it is just there."""
        sharp, broad, best = self.votes(cells)
        hidden = self._cues(cells, sharp, best, tables["overlap"])
        hidden = self.entry(hidden.contiguous(memory_format=torch.channels_last)).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu()
        hidden = hidden.permute(0, 2, 3, 1).unflatten(2, (4, -1))
        context = self.context(torch.cat([hidden.mean(3).flatten(2), hidden.amax((2, 3))], 2))[0]
        hidden = (hidden + self.to_cells(context).unflatten(2, (4, 1, -1))).flatten(2, 3)
        weights = (2 * self.trust(hidden) - 2).sigmoid()

        first = self._gathered(weights, sharp, slice(SHARP - 1), reported)
        last = self._gathered(weights, sharp, slice(SHARP - 1, SHARP), slice(None))
        second = self._gathered(weights, broad, slice(SHARP, SHARP + BROAD), reported)
        # Bands that the strongest source explains do not vouch for its side lobes.
        strongest = last[0][:, 0, 1].argmax(2)[:, :, None, None].expand(-1, -1, sharp.shape[2], 1)
        left = weights * (1 - sharp.gather(3, strongest).sqrt())
        third = self._gathered(left, sharp, slice(-LEFT_OVER, None), reported)
        parts = (first, [each[:, :, :, reported] for each in last], second, third)
        maps, totals = (torch.cat(each, 1) for each in zip(*parts, strict=True))
        tops = maps.amax(4, keepdim=True)
        traits = tables["traits"][:, None].expand(int(maps.shape[0]), -1, int(maps.shape[3]), -1)
        seen = torch.cat(
            [4 * maps.flatten(1, 2), 2 * maps[:, :, 1] / (tops[:, :, 1] + 0.01), traits], 1
        )
        overall = torch.cat([4 * tops, totals.log() / 2], 1).flatten(1, 2)[..., 0].transpose(1, 2)
        situation = self.situation(torch.cat([context[:, reported], overall], 2))
        return (
            2 * self.judge(self.read(seen.permute(0, 2, 3, 1)) + situation[:, :, None]) + self.prior
        )

    def decode(
        self, cells: Tensor, tables: dict[str, Tensor], reported: slice = slice(None)
    ) -> Detections:
        near, fine = self.maps(cells, tables, reported).unbind(3)
        apart = distances(tables["places"], tables["places"])
        activities, directions, left = [], [], near.sigmoid()
        for _ in range(self.tracks):
            activity, peak = left.max(2)
            around = functional.embedding(peak, apart)
            shares = (tables["focus"] * fine - 1e4 * (around > 0.7 * NEARBY)).softmax(2)
            activities.append(activity)
            directions.append(functional.normalize(shares @ tables["grid"].T, dim=2))
            # A source's own skirts fall away from it, so they are no peaks.
            skirts = 1.3 * activity[..., None] * torch.exp(-((around / (2.2 * TARGET_WIDTH)) ** 2))
            left = left * (around > self.apart) * (left > skirts)
        return Detections(
            torch.stack(activities, 2)[:, :, None], torch.stack(directions, 2)[:, :, None]
        )

    def forward(self, audio: Tensor, **tables: Tensor) -> Detections:
        tables = tables or self.own_tables()
        return self.decode(self.features.extract(audio, **tables), tables)

    def loss(self, batch: Batch) -> Tensor:
        tables = batch.tables or self.own_tables()
        with torch.autocast("cuda" if batch.audio.is_cuda else "cpu", enabled=False):
            cells = self.features.extract(batch.audio, **tables)
            return self.locating_loss(cells, batch.targets, tables)

    def locating_loss(self, cells: Tensor, targets: Targets, tables: dict[str, Tensor]) -> Tensor:
        near, fine = self.maps(cells, tables).unbind(3)
        known, places = targets.known[..., 0], tables["places"]
        active, chosen = targets.active.flatten(2).topk(self.tracks)  # whatever their labels
        direction = targets.direction.flatten(2, 3).take_along_dim(chosen[..., None], 2)
        off = distances(direction @ tables["metric"], places)
        wanted = (torch.exp(-((off / TARGET_WIDTH) ** 4)) * active[..., None]).amax(2)
        entropy = functional.binary_cross_entropy_with_logits(near, wanted, reduction="none")
        # Directions are denser on a flat or straight array, and each place is to count alike.
        density = torch.exp(-((distances(places, places) / TARGET_WIDTH) ** 4)).sum(1)
        missing = masked_mean((entropy / density).sum(2, keepdim=True), known)
        exact = (-((off / FINE_WIDTH) ** 2) / 2).softmax(3)
        shares = (fine[:, :, None] - 1e4 * (off > NEARBY)).log_softmax(3).clamp(min=-30)
        misplaced = -(exact * (shares - (exact + 1e-9).log())).sum(3) * active
        return missing + 0.3 * masked_mean(misplaced.sum(2, keepdim=True), known)

    def data_spec(self) -> DataSpec:
        return dataclasses.replace(super().data_spec(), tracks=self.tracks)

    def runner(self) -> Runner:
        return SourceRunner(detector := LocatorDetector(self), detector)


def distances(first: Tensor, second: Tensor) -> Tensor:
    """Between the points (..., xyz) and the points (n, xyz)."""
    squares = first.square().sum(-1, keepdim=True) + second.square().sum(1) - 2 * first @ second.T
    return squares.clamp(min=0).sqrt()


class LocatorDetector(ModuleDetector):
    hops, memory_s, step_share, is_thread_safe = 1, 5.0, 0.25, True

    def __init__(self, locator: Locator) -> None:
        super().__init__(locator)
        self.window = WINDOW
        if len(self.task.classes) > 1:
            self.task = self.task.replace(classes=["sound"], localize="continuous", other=None)

    def window_for(self, frames: int) -> Window:
        """A short recording is not padded to the usual window, and has one of a few lengths."""
        return WINDOW if frames > WINDOW.frames else Window(max(10, frames + -frames % 10), 4, 4)

    def extract(self, audio: Any, tables: Tables) -> Any:
        cells = self.module.features.extract(self.tensor(audio)[None], **tables)[0]
        return cells if isinstance(audio, Tensor) else cells.numpy(force=True)

    def detect(self, windows: Any, reported: slice, tables: Tables) -> Detections:
        cells = self.tensor(windows)
        # On a CPU, the maps of one window are all that its cache holds.
        found = (
            self.module.decode(each, tables, reported)
            for each in cells.split(10 if cells.is_cuda else 1)
        )
        activities, directions, _ = zip(*found, strict=True)
        return Detections(torch.cat(activities), torch.cat(directions))
