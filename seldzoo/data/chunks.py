"""Training batches: which chunks an epoch holds, and reading them from disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.symmetry import folded, heard_by
from seldzoo.batches import Batch, Recording
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import track
from seldzoo.data.feature_cache import CachedFeatures, cached_features
from seldzoo.events import Events, count_frames
from seldzoo.io.audio import Audio, mix_channels
from seldzoo.recipe import Demand

FINEST_STEP_S = 0.1
MIX_SPREAD_DB = 6.0
BACKGROUND_DB = -12.0  # a chunk without sounds is only noise, and stays under one with them
MOST_OVERSAMPLING = 20  # a combination of labels seen once must not fill an epoch
# Rows (source, first sample, swap), and the gains in dB of the last ones, which are mixed in.
Plan = tuple[np.ndarray, np.ndarray]


@dataclass
class Source:
    """A recording as the task has it. Chunks start at multiples of `step` samples."""

    signal: Audio | CachedFeatures
    events: Events
    sounds: Events  # before the task dropped any
    length: int
    step: int


class Chunks(Dataset[Batch]):
    """Turns a `Plan` into a batch."""

    def __init__(self, demand: Demand) -> None:
        self.task, self.recipe, self.only_active = demand.task, demand.recipe, demand.only_active
        self.frames = count_frames(demand.recipe.chunk_s, demand.task.frame_s)
        self.samples = self.frames * demand.task.frame_samples
        self.sources: list[Source] = []
        self._demand = demand

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_demand": None}  # workers need no model

    def use(self, recordings: list[Recording]) -> None:
        listed = track(recordings, "Preparing the training data", len(recordings))
        self.sources = [self._source(recording) for recording in listed]

    def _source(self, recording: Recording) -> Source:
        task, encoder = self.task, self._demand.encoder
        array = recording.array if self._demand.any_array else task.array
        check_recording(recording.audio, recording.array, recording.is_trusted)
        audio = heard_by(array, recording.audio, recording.array).at_rate(task.sample_rate)
        signal = cached_features(audio, array, encoder, recording.scratch) if encoder else audio
        with concerning(recording.name):
            own = recording.events if array == task.array else folded(recording.events, array)
            events = task.conform(own)
        return Source(signal, events, recording.events, audio.length, self._step(events))

    def _step(self, events: Events) -> int:
        """Chunks may start inside a label frame only if the labels are finer than that frame."""
        task = self.task
        times = np.concatenate([events.start, events.end]) / task.frame_s
        coarse = np.allclose(times, times.round()) or self._demand.encoder
        fine = min(task.frame_samples, round(FINEST_STEP_S * task.sample_rate))
        return task.frame_samples if coarse else fine

    def events(self, source: int, start: int) -> Events:
        rate = self.task.sample_rate
        return self.sources[source].events.crop(start / rate, self.samples / rate)

    def __getitem__(self, planned: Plan) -> Batch:
        (plan, gains_db), inputs, tables = planned, [], []
        for source, start, swap in plan.tolist():
            inputs.append(self.sources[source].signal.read(start, start + self.samples))
            tables.append(self.events(source, start))
            if swap:
                inputs[-1], tables[-1] = self._swapped(inputs[-1], tables[-1], swap)
        encoded = isinstance(self.sources[0].signal, CachedFeatures)
        pairs = zip(
            plan.tolist(), plan[len(plan) - len(gains_db) :].tolist(), gains_db, strict=False
        )
        blend_db = (
            float(gain) + self._level_db(*b[:2]) - self._level_db(*a[:2]) for a, b, gain in pairs
        )
        return Batch(torch.from_numpy(np.stack(inputs)), tables, encoded, tuple(blend_db))

    def _level_db(self, source: int, start: int) -> float:
        sounds, rate = self.sources[source].sounds, self.task.sample_rate
        is_heard = (sounds.end > start / rate) & (sounds.start < (start + self.samples) / rate)
        return 0.0 if is_heard.any() else BACKGROUND_DB

    def _swapped(self, audio: np.ndarray, events: Events, index: int) -> tuple[np.ndarray, Events]:
        task = self.task
        swap, outputs = task.swaps[index]
        if task.sectors:
            sectors = np.array([sector for _, sector in task.outputs])
            events = events.replace(sector=sectors[outputs[task.output_of(events)]])
        if task.is_continuous:
            events = folded(events.with_vectors(events.vectors @ swap.turn.T), task.array)
        return mix_channels(swap.mixing, audio), events


class ChunkSampler(DistributedSampler[Plan]):
    """Plans each epoch from its number and the seed alone, so that a resumed run repeats it.

    It is a `DistributedSampler` so that Lightning leaves its sharing among processes alone.
    """

    def __init__(
        self,
        chunks: Chunks,
        recordings: Callable[[int], list[Recording]],
        current_epoch: Callable[[], int],
        seed: int,
        rank: int,
        ranks: int,
    ) -> None:
        self.chunks, self.recordings, self.current_epoch = chunks, recordings, current_epoch
        self.seed, self.rank, self.num_replicas, self.shuffle = seed, rank, ranks, True
        self._names: list[str] = []
        self._use(0)
        # Every epoch is as long as the first, as schedules assume.
        count = len(self._draw(np.random.default_rng(seed))[0])
        self.batch_size = min(chunks.recipe.batch_size, -(-count // ranks))
        self.steps = -(-count // (self.batch_size * ranks))

    def _use(self, epoch: int) -> None:
        recordings = self.recordings(epoch)
        if (names := [recording.name for recording in recordings]) != self._names:
            self.chunks.use(recordings)
            self._names = names

    def _tiles(self, rng: np.random.Generator) -> list[tuple[int, int]]:
        """Chunks (source, first sample) that cover each recording, from a random place."""
        chunks, tiles = self.chunks, []
        for index, source in enumerate(chunks.sources):
            latest = max(0, source.length - chunks.samples)
            starts = np.arange(0, source.length, chunks.samples)
            starts = (starts + rng.integers(chunks.samples)) % (latest + source.step)
            tiles += [(index, start) for start in (starts // source.step * source.step).tolist()]
        return tiles

    def _draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An epoch's chunks, and the chunks that may be mixed into them."""
        chunks, tiles = self.chunks, self._tiles(rng)
        ignores = chunks.frames == 1 and any(len(each.events.ignore) for each in chunks.sources)
        if not (chunks.only_active or chunks.recipe.balance or ignores):
            return np.array(tiles).reshape(-1, 2), np.array(tiles).reshape(-1, 2)
        by_labels: dict[frozenset[str], list[tuple[int, int]]] = {}
        for tile in tiles:
            events = chunks.events(*tile)
            if not (ignores and len(events.ignore)):
                by_labels.setdefault(frozenset(events.names.tolist()), []).append(tile)
        kinds = [rows for labels, rows in by_labels.items() if labels or not chunks.only_active]
        if not kinds:
            raise UserError(
                f"No training recording has {', '.join(chunks.task.labels)} in it. "
                "Check that the labels give a direction or a sector for these."
            )
        most = max(map(len, kinds)) * chunks.recipe.balance
        counts = [max(len(rows), min(most, MOST_OVERSAMPLING * len(rows))) for rows in kinds]
        drawn = [
            np.resize(rng.permutation(rows), (n, 2)) for rows, n in zip(kinds, counts, strict=True)
        ]
        return np.concatenate(drawn), np.concatenate([*by_labels.values()])

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Plan]:
        epoch, recipe = self.current_epoch(), self.chunks.recipe
        self._use(epoch)
        rng, steps = np.random.default_rng([self.seed, epoch]), (self.steps, self.num_replicas)
        own, partners = self._draw(rng)
        mixed = (*steps, round(recipe.mix * self.batch_size))
        own = np.resize(rng.permutation(own), (*steps, self.batch_size, 2))
        rows = np.concatenate([own, rng.choice(partners, mixed)], 2)
        swaps = rng.integers(
            len(self.chunks.task.swaps) if recipe.swap else 1, size=(*rows.shape[:3], 1)
        )
        gains_db = rng.uniform(-MIX_SPREAD_DB, MIX_SPREAD_DB, mixed)
        return zip(
            np.concatenate([rows, swaps], 3)[:, self.rank], gains_db[:, self.rank], strict=True
        )
