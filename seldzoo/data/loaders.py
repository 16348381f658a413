"""Data loaders. An epoch follows from the seed and its number, so a resumed run repeats it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler

from seldzoo.batches import Batch, DataSpec, Recording
from seldzoo.core.progress import in_parallel, track
from seldzoo.data.chunks import Chunks, Plan, without_model

FEWEST_SCENES_A_ROUND = 8
Render = Callable[[int], list[Recording]]  # a scene, by the number of its epoch


@dataclass(frozen=True)
class Share:
    """Which process this is, of how many, and what its run is seeded with."""

    seed: int = 0
    rank: int = 0
    ranks: int = 1


class Stored:
    """Recordings on disk. A loader's job is one batch. Every epoch is as long as the first."""

    def __init__(
        self, spec: DataSpec, recordings: list[Recording], share: Share, trains: bool
    ) -> None:
        listed = track(recordings, "Preparing the training data", len(recordings))
        self.chunks, self.share, self.trains = (
            Chunks(spec, listed if trains else recordings),
            share,
            trains,
        )
        rng = np.random.default_rng(share.seed)
        count = len(self.chunks.draw(rng)[0] if trains else self.chunks.tiles())
        self.size = min(spec.recipe.batch_size, -(-count // share.ranks))
        self.steps = -(-count // (self.size * share.ranks))

    def jobs(self, epoch: int) -> Sequence[Any]:
        share, steps = self.share, self.steps * self.share.ranks
        if self.trains:
            plans = self.chunks.plan(np.random.default_rng([share.seed, epoch]), steps, self.size)
        else:
            tiles = self.chunks.tiles()
            plans = [
                Plan(rows, tiles[:0])
                for rows in np.split(tiles, range(self.size, len(tiles), self.size))
            ]
            plans += plans[: steps - len(plans)]
        return plans[share.rank :: share.ranks]

    def __getitem__(self, plan: Plan) -> list[Batch]:
        return [self.chunks.batch(plan)]


class Fresh:
    """Scenes that are rendered anew, in memory. A loader's job is a round of a few scenes.

    Each round also takes its part of the stored recordings.
    """

    def __init__(
        self,
        spec: DataSpec,
        scenes: list[Render],
        fresh_s: float,
        stored: list[Recording],
        share: Share,
    ) -> None:
        self.spec, self.scenes, self.stored, self.share = without_model(spec), scenes, stored, share
        total_s = fresh_s + sum(each.audio.duration_s for each in stored)
        chunks = max(1, round(total_s / spec.recipe.chunk_s / share.ranks))
        self.size = min(spec.recipe.batch_size, chunks)
        rounds = max(
            1, min(len(scenes) // FEWEST_SCENES_A_ROUND // share.ranks, chunks // self.size)
        )
        self.rounds, self.steps = rounds * share.ranks, -(-chunks // self.size)

    def jobs(self, epoch: int) -> Sequence[Any]:
        return [(epoch, number) for number in range(self.share.rank, self.rounds, self.share.ranks)]

    def __getitem__(self, job: tuple[int, int]) -> list[Batch]:
        (epoch, number), share = job, self.share
        first, stop = (len(self.scenes) * at // self.rounds for at in (number, number + 1))
        scenes, is_worker = (
            self.scenes[first : max(stop, first + 1)],
            torch.utils.data.get_worker_info(),
        )
        rendered = (map if is_worker else in_parallel)(lambda render: render(epoch), scenes)
        order = np.random.default_rng([share.seed, epoch]).permutation(len(self.stored))
        stored = (self.stored[at] for at in order[number :: self.rounds])
        chunks = Chunks(self.spec, itertools.chain(*rendered, stored))
        steps = len(range(number // share.ranks, self.steps, self.rounds // share.ranks))
        plans = chunks.plan(np.random.default_rng([share.seed, epoch, number]), steps, self.size)
        return [*map(chunks.batch, plans)]


class _Jobs(DistributedSampler[Any]):
    """A `DistributedSampler`, so that Lightning leaves its sharing among processes alone."""

    def __init__(self, source: Stored | Fresh, epoch: Callable[[], int]) -> None:
        self.source, self.current_epoch, self.shuffle = source, epoch, False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.source.jobs(self.current_epoch()))


class Batches(DataLoader[Any]):
    """Gives a `Batch` for each step. Without a Trainer, each pass over it is the next epoch."""

    @classmethod
    def of(
        cls, source: Stored | Fresh, workers: int, pinned: bool, epoch: Callable[[], int] | None
    ) -> "Batches":
        jobs = _Jobs(source, epoch or itertools.count().__next__)
        # Its own generator, or making an iterator would draw from the model's random numbers.
        settings = {"collate_fn": list, "pin_memory": pinned, "generator": torch.Generator()}
        return cls(source, None, sampler=jobs, num_workers=workers, **settings)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return self.dataset.steps  # type: ignore[attr-defined,no-any-return]

    def __iter__(self) -> Any:
        for batches in super().__iter__():
            yield from batches
