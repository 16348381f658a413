"""Where sources are, whatever they are, on any array."""

import dataclasses
from typing import Annotated, Any

import numpy as np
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
from seldzoo.inference import Detections, Runner
from seldzoo.inference.locating import PAST, WINDOW, Locating, Memory, unnamed
from seldzoo.inference.runner import Tables
from seldzoo.inference.sources import SourceRunner
from seldzoo.io.files import digest
from seldzoo.models.base import Model
from seldzoo.models.running import ModuleDetector, card_of, weights_key
from seldzoo.task import Task

BANDS, LEVELS, CUES, TRAITS, WIDTH, CONTEXT = 32, 5, 17, 5, 24, 48
SHARP, BROAD, LEFT_OVER = 5, 3, 3  # how many maps of each kind are gathered
FUTURE = 20  # frames that a map can gather from, beside its `PAST`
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

    def _cues(
        self, cells: Tensor, sharp: Tensor, best: Tensor, overlap: Tensor, past: Memory
    ) -> Tensor:
        """What does not turn with the source (batch, cue, frame, band)."""
        levels, level = cells[:, :LEVELS], cells[:, :LEVELS].mean(1, keepdim=True)
        loudness, usual, floor = _background(_after(past.levels, level[:, 0])[:, None])
        now, always = sharp.mean(2, keepdim=True), sharp.mean(1, keepdim=True)
        always = always if past.votes is None else always + past.votes.sum(1, keepdim=True)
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
        return torch.cat(cues, 1) * _sounding(level)

    def _weights(self, cues: Tensor, past: Memory) -> tuple[Tensor, Tensor, Tensor]:
        """Each band's weight in each map, and each frame's context and summary."""
        frames = cues.shape[1]
        hidden = _after(past.cues, cues).permute(0, 3, 1, 2)
        hidden = self.entry(hidden.contiguous(memory_format=torch.channels_last)).relu()
        for block in self.blocks:
            hidden = hidden + block(hidden).relu()
        hidden = _last(hidden.permute(0, 2, 3, 1), frames).unflatten(2, (4, -1))
        summaries = torch.cat([hidden.mean(3).flatten(2), hidden.amax((2, 3))], 2)
        context = _last(self.context(_after(past.summaries, summaries))[0], frames)
        hidden = (hidden + self.to_cells(context).unflatten(2, (4, 1, -1))).flatten(2, 3)
        # A sigmoid, spelt out since onnxruntime's is 0 for the tiny weights that some maps have.
        weights = 1 / (1 + (2 - 2 * self.trust(hidden)).clamp(max=55).exp())
        return weights.transpose(2, 3), context, summaries

    def _gathered(self, sums: Tensor, recency: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (batch, map, reach, frame, direction) at these frames, and the weight of each.

        Args:
            sums: Weighted votes, and then their weight (batch, frame, map, direction + 1).
            recency: Of those maps (reach, map, offset).
        """
        offsets = torch.arange(sums.shape[1], device=sums.device) - frames[:, None] + PAST + 1
        reach = functional.pad((3 * recency).exp().transpose(0, 1), (1, 1))
        kernels = reach.index_select(2, offsets.clamp(0, PAST + FUTURE + 2).flatten())
        kernels = kernels.unflatten(2, offsets.shape).flatten(1, 2)
        gathered = (kernels @ sums.transpose(1, 2)).unflatten(2, (len(recency), -1))
        totals = gathered[..., -1:] + 0.1
        return gathered[..., :-1] / totals, totals

    def maps(
        self,
        cells: Tensor,
        tables: dict[str, Tensor],
        reported: Tensor | None = None,
        past: Memory = Memory(),
    ) -> tuple[Tensor, Memory]:
        """Logits (batch, frame, direction, 2): that a source is near, and that it is just there.

        Args:
            reported: The numbers of the frames that are wanted. By default all.
            past: In a stream, what is kept of earlier frames. The same is returned of these.
        """
        sharp, broad, best = self.votes(cells)
        cues = self._cues(cells, sharp, best, tables["overlap"], past).permute(0, 2, 3, 1)
        weights, context, summaries = self._weights(cues, past)
        frames = torch.arange(cells.shape[2], device=cells.device)
        reported = frames if reported is None else reported
        earlier = 0 if past.sums is None else past.sums.shape[1]

        own = _sums(weights[:, :, :SHARP], sharp)
        lead = slice(SHARP - 1, SHARP)
        leading = _after(None if past.sums is None else past.sums[:, :, lead], own[:, :, lead])
        strongest = self._gathered(leading, self.recency[1:, lead], earlier + frames)[0].argmax(4)
        # Bands that the strongest source explains do not vouch for its side lobes.
        explained = sharp.gather(3, strongest[:, 0, 0, :, None, None].expand(-1, -1, BANDS, 1))
        left = weights[:, :, -LEFT_OVER:] * (1 - explained.sqrt().transpose(2, 3))
        sums = torch.cat(
            [own, _sums(weights[:, :, SHARP:-LEFT_OVER], broad), _sums(left, sharp)], 2
        )
        maps, totals = self._gathered(_after(past.sums, sums), self.recency, earlier + reported)

        tops = maps.amax(4, keepdim=True)
        traits = tables["traits"][:, None].expand(maps.shape[0], -1, maps.shape[3], -1)
        seen = torch.cat(
            [4 * maps.flatten(1, 2), 2 * maps[:, :, 1] / (tops[:, :, 1] + 0.01), traits], 1
        )
        overall = torch.cat([4 * tops, totals.log() / 2], 1).flatten(1, 2)[..., 0].transpose(1, 2)
        situation = self.situation(torch.cat([context.index_select(1, reported), overall], 2))
        logits = self.judge(self.read(seen.permute(0, 2, 3, 1)) + situation[:, :, None])
        kept = Memory(cells[:, :LEVELS].mean(1), sharp, cues, summaries, sums)
        return 2 * logits + self.prior, kept

    def peaks(self, maps: Tensor, tables: dict[str, Tensor]) -> Detections:
        near, fine, places = *maps.unbind(3), tables["places"]
        activities, directions, left = [], [], near.sigmoid()
        for _ in range(self.tracks):
            activity, peak = left.max(2)
            around = distances(functional.embedding(peak, places), places)
            shares = (tables["focus"] * fine - 1e4 * (around > 0.7 * NEARBY)).softmax(2)
            activities.append(activity)
            directions.append(shares @ tables["grid"].T)
            # A source's own skirts fall away from it, so they are no peaks.
            skirts = 1.3 * activity[..., None] * torch.exp(-((around / (2.2 * TARGET_WIDTH)) ** 2))
            left = left * ((around > self.apart) & (left > skirts))
        direction = functional.normalize(torch.stack(directions, 2), dim=3)
        return Detections(torch.stack(activities, 2)[:, :, None], direction[:, :, None])

    def decode(self, cells: Tensor, tables: dict[str, Tensor]) -> Detections:
        return self.peaks(self.maps(cells, tables)[0], tables)

    def forward(self, audio: Tensor, **tables: Tensor) -> Detections:
        tables = tables or self.own_tables()
        return self.decode(self.features.extract(audio, **tables), tables)

    def loss(self, batch: Batch) -> Tensor:
        tables = batch.tables or self.own_tables()
        with torch.autocast("cuda" if batch.audio.is_cuda else "cpu", enabled=False):
            cells = self.features.extract(batch.audio, **tables)
            return self.locating_loss(cells, batch.targets, tables)

    def locating_loss(self, cells: Tensor, targets: Targets, tables: dict[str, Tensor]) -> Tensor:
        near, fine = self.maps(cells, tables)[0].unbind(3)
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


def _after(past: Tensor | None, now: Tensor) -> Tensor:
    return now if past is None else torch.cat([past, now], 1)


def _last(values: Tensor, frames: int) -> Tensor:
    return values.narrow(1, values.shape[1] - frames, frames)


def _sums(weights: Tensor, votes: Tensor) -> Tensor:
    return torch.cat([weights @ votes, weights.sum(3, keepdim=True)], 3)


def _sounding(level: Tensor) -> Tensor:
    return (level.amax(3, keepdim=True) > SILENT + 0.1).float()


def _background(level: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of log powers (batch, 1, frame, band): the loudness, and each band's mean and floor."""
    sounding = _sounding(level)
    frames = sounding.sum(2, keepdim=True).clamp(min=1)
    loudness = (level[..., 2:].exp().mean(3, keepdim=True).sum(2, keepdim=True) / frames).log()
    # A frame beside digital silence is partly silent, and would pass for the noise floor.
    whole = 1 - functional.max_pool2d(1 - sounding, (5, 1), 1, (2, 0))
    whole = whole + sounding * (whole.sum(2, keepdim=True) == 0)
    shares = whole / whole.sum(2, keepdim=True).clamp(min=1)
    usual = (level * shares).sum(2, keepdim=True)
    dips = (2 * (usual - level)).clamp(max=30).exp()
    return loudness, usual, -0.5 * ((dips * shares).sum(2, keepdim=True) + 1e-9).log()


class LocatorDetector(Locating, ModuleDetector):
    is_thread_safe = True

    def __init__(self, locator: Locator) -> None:
        super().__init__(locator)
        self.window, self.task = WINDOW, unnamed(self.task)
        self.windows_at_once = 10 if locator.device.type == "cuda" else 1

    @property
    def key(self) -> str:
        return digest(weights_key(self.module), card_of(self.module).spec)

    def extract(self, audio: np.ndarray, tables: Tables) -> np.ndarray:
        return self.module.features.extract(self.tensor(audio)[None], **tables)[0].numpy(force=True)  # type: ignore[no-any-return]

    def locate(
        self, cells: np.ndarray, reported: np.ndarray, tables: Tables, past: Memory
    ) -> tuple[Detections, Memory]:
        past = Memory(*(None if each is None else self.tensor(each) for each in past))
        maps, kept = self.module.maps(self.tensor(cells), tables, self.tensor(reported), past)
        found = self.module.peaks(maps, tables).numpy()
        return found, Memory(*(each.numpy(force=True) for each in kept))
