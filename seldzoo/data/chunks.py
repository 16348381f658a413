"""Recordings cut into chunks, and chunks made into batches of tensors."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
import torch

from seldzoo.arrays.checks import check_recording
from seldzoo.arrays.coincident import Coincident, SecondOrder
from seldzoo.arrays.symmetry import converted, folded
from seldzoo.batches import Batch, DataSpec, Recording, Targets
from seldzoo.core.errors import UserError, concerning
from seldzoo.data.feature_cache import CachedFeatures, cached_features
from seldzoo.events import Events, count_frames
from seldzoo.io.audio import Audio, mix_channels
from seldzoo.task import Task

FINEST_STEP_S = 0.1
MIX_SPREAD_DB = 6.0
BACKGROUND_DB = -12.0  # a chunk without sounds is only noise, and stays under one with them
MOST_OVERSAMPLING = 20  # a combination of labels seen once must not fill an epoch


@dataclass
class Source:
    """A recording as its `task` has it. Chunks start at multiples of `step` samples."""

    signal: Audio | CachedFeatures
    task: Task
    events: Events
    sounds: Events  # before the task dropped any
    length: int
    step: int


@dataclass
class Plan:
    """A batch: rows (source, first sample), and those added to the first of them."""

    rows: np.ndarray
    added: np.ndarray
    seed: int | None = None  # of its augmentation, if it has any


class Chunks:
    def __init__(self, spec: DataSpec, recordings: Iterable[Recording]) -> None:
        self.frames = count_frames(spec.recipe.chunk_s, spec.task.frame_s)
        self.samples = self.frames * spec.task.frame_samples
        self.sources = [_source(spec, recording) for recording in recordings]
        self.mix_features = spec.cache and spec.cache.mix
        self.tables, self.spec = None if spec.cache else spec.tables, without_model(spec)

    def events(self, source: int, start: int) -> Events:
        rate = self.spec.task.sample_rate
        return self.sources[source].events.crop(start / rate, self.samples / rate)

    def tiles(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Chunks (source, first sample) that cover each recording, from a random place if any."""
        tiles = []
        for index, source in enumerate(self.sources):
            starts = np.arange(0, source.length, self.samples)
            if rng:
                latest = max(0, source.length - self.samples)
                starts = (starts + rng.integers(self.samples)) % (latest + source.step)
            tiles += [(index, start) for start in (starts // source.step * source.step).tolist()]
        return np.array(tiles, int).reshape(-1, 2)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An epoch's chunks, and the chunks that may be mixed into them."""
        spec, tiles = self.spec, self.tiles(rng)
        ignores = self.frames == 1 and any(len(each.events.ignore) for each in self.sources)
        if not (spec.only_active or spec.recipe.balance or ignores):
            return tiles, tiles
        by_labels: dict[frozenset[str], list[list[int]]] = {}
        for tile in tiles.tolist():
            events = self.events(*tile)
            if not (ignores and len(events.ignore)):
                by_labels.setdefault(frozenset(events.names.tolist()), []).append(tile)
        kinds = [rows for labels, rows in by_labels.items() if labels or not spec.only_active]
        if not kinds:
            raise UserError(
                f"No training recording has {', '.join(spec.task.labels)} in it. "
                "Check that the labels give a direction or a sector for these."
            )
        most = max(map(len, kinds)) * spec.recipe.balance
        counts = [max(len(rows), min(most, MOST_OVERSAMPLING * len(rows))) for rows in kinds]
        drawn = [np.resize(rng.permutation(r), (n, 2)) for r, n in zip(kinds, counts, strict=True)]
        return np.concatenate(drawn), np.concatenate([*by_labels.values()])

    def plan(self, rng: np.random.Generator, steps: int, size: int) -> list[Plan]:
        """That many batches of that size. Audio of different arrays cannot share one."""
        own, partners = self.draw(rng)
        mixed, plans = round(self.spec.recipe.mix * size), []
        kinds = np.unique(
            [s.task.array.key if self.tables else "" for s in self.sources], False, True
        )[1]
        for rows in np.resize(rng.permutation(own), (steps, size, 2)):
            fitting, is_alien = partners, kinds[rows[:, 0]] != kinds[rows[0, 0]]
            if kinds.any():
                fitting = partners[kinds[partners[:, 0]] == kinds[rows[0, 0]]]
                rows[is_alien] = rng.choice(fitting, is_alien.sum())
            plans.append(Plan(rows, rng.choice(fitting, mixed), int(rng.integers(2**63))))
        return plans

    def batch(self, plan: Plan) -> Batch:
        spec, count = self.spec, len(plan.added)
        rng = None if plan.seed is None else np.random.default_rng(plan.seed)
        inputs, tables = self._read(plan.rows, rng)
        if rng and count:
            second, added = self._read(plan.added, rng)
            pairs = zip(plan.rows.tolist(), plan.added.tolist(), strict=False)
            levels_db = [self._level_db(*other) - self._level_db(*own) for own, other in pairs]
            gains_db = torch.tensor(levels_db + MIX_SPREAD_DB * rng.uniform(-1, 1, count)).float()
            mix = self.mix_features or _mix_audio
            inputs[:count] = mix(inputs[:count].float(), second.float(), gains_db)
            tables[:count] = map(Events.concatenate, zip(tables, added, strict=False))
        for item in np.flatnonzero(rng.random(len(inputs)) < spec.recipe.trim) if rng else ():
            tables[item] = self._trim(inputs[item].numpy(), tables[item], plan.rows[item, 0], rng)
        targets = Targets.of(spec.task, tables, self.frames, spec.tracks)
        stages = {name: self._stage_targets(stage, tables) for name, stage in spec.stages.items()}
        if self.mix_features:
            return Batch(None, targets, inputs)
        array = self.sources[plan.rows[0, 0]].task.array
        return Batch(inputs, targets, None, self.tables(array) if self.tables else {}, stages)

    def _read(self, rows: np.ndarray, rng: Any) -> tuple[torch.Tensor, list[Events]]:
        signals, tables = zip(
            *(self._chunk(at, start, rng) for at, start in rows.tolist()), strict=True
        )
        return torch.from_numpy(np.stack(signals)), list(tables)

    def _stage_targets(self, stage: DataSpec, tables: list[Events]) -> Targets:
        frames = -(-self.samples // stage.task.frame_samples)
        return Targets.of(stage.task, [*map(stage.task.conform, tables)], frames, stage.tracks)

    def _chunk(
        self, index: int, start: int, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Events]:
        task, speed = self.sources[index].task, self.spec.recipe.speed
        if rng and speed:
            signal, events = self._at_speed(index, start, (1 + speed) ** rng.uniform(-1, 1))
        else:
            signal = self.sources[index].signal.read(start, start + self.samples)
            events = self.events(index, start)
        if not (rng and self.spec.recipe.swap):
            return signal, events
        swap, outputs = task.swaps[rng.integers(len(task.swaps))]
        if task.sectors:
            sectors = np.array([sector for _, sector in task.outputs])
            events = events.replace(sector=sectors[outputs[task.output_of(events)]])
        if task.is_continuous:
            events = folded(events.with_vectors(events.vectors @ swap.turn.T), task.array)
        return mix_channels(swap.mixing, signal), events

    def _at_speed(self, index: int, start: int, speed: float) -> tuple[np.ndarray, Events]:
        """A chunk that is played `speed` times as fast, like a tape."""
        source, rate = self.sources[index], self.spec.task.sample_rate
        taken = round(self.samples * speed)
        start = max(0, min(start, source.length - taken))
        signal = soxr.resample(
            source.signal.read(start, start + taken).T, taken, self.samples, "MQ"
        )
        events, scale = source.events.crop(start / rate, taken / rate), self.samples / taken
        times = {name: vars(events)[name] * scale for name in ("start", "end", "ignore")}
        return signal.T, events.replace(**times, duration_s=self.samples / rate)

    def _level_db(self, source: int, start: int) -> float:
        sounds, rate = self.sources[source].sounds, self.spec.task.sample_rate
        is_heard = (sounds.end > start / rate) & (sounds.start < (start + self.samples) / rate)
        return 0.0 if is_heard.any() else BACKGROUND_DB

    def _trim(self, signal: np.ndarray, events: Events, index: int, rng: Any) -> Events:
        """Silence all but a tenth or more of a chunk, in place, and leave the rest unlabelled."""
        source, kept = self.sources[index], max(1, round(self.frames * 0.1 ** rng.random()))
        first, steps = rng.integers(self.frames - kept + 1), signal.shape[1] // self.frames
        beyond = source.length + 2 * self.samples
        silence = source.signal.read(beyond, beyond + source.task.frame_samples)[:, :1]
        signal[:, : first * steps] = signal[:, (first + kept) * steps :] = silence
        cut = np.array([[0, first], [first + kept, self.frames]]) * source.task.frame_s
        return events.replace(ignore=np.vstack([events.ignore, cut[cut[:, 1] > cut[:, 0]]]))


def without_model(spec: DataSpec) -> DataSpec:
    """Loader workers need no way to fill the cache, which would bring the whole model."""
    stages = {name: without_model(stage) for name, stage in spec.stages.items()}
    return dataclasses.replace(spec, cache=None, stages=stages)


def _source(spec: DataSpec, recording: Recording) -> Source:
    is_foreign = spec.tables and recording.array != spec.task.array
    task = spec.task.replace(array=recording.array) if is_foreign else spec.task
    if spec.recipe.speed and not isinstance(task.array, Coincident | SecondOrder):
        raise UserError(
            f"recipe.speed would change the delays between the microphones of {task.array}. "
            "Set it to 0, and vary the pitch with recipe.band_shift."
        )
    check_recording(recording.audio, recording.array, recording.is_trusted)
    audio = converted(recording.audio, recording.array, task.array).at_rate(task.sample_rate)
    signal = cached_features(audio, task.array, spec.cache) if spec.cache else audio
    with concerning(recording.name):
        events = task.conform(recording.events)
    # Chunks may start inside a label frame only if the labels are finer than that frame.
    times = np.concatenate([events.start, events.end]) / task.frame_s
    fine = min(task.frame_samples, round(FINEST_STEP_S * task.sample_rate))
    step = task.frame_samples if np.allclose(times, times.round()) or spec.cache else fine
    return Source(signal, task, events, recording.events, audio.length, step)


def _mix_audio(first: torch.Tensor, second: torch.Tensor, gains_db: torch.Tensor) -> torch.Tensor:
    own, other = (torch.linalg.vector_norm(each, dim=(1, 2)) + 1e-9 for each in (first, second))
    return torch.addcmul(first, second, (own / other * 10 ** (gains_db / 20))[:, None, None])
