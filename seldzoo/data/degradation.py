"""The SELD-TCN paper's harder conditions, for any dataset: noise and reverberation."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from seldzoo import arrays, scenes
from seldzoo.batches import Recording
from seldzoo.core.progress import in_parallel
from seldzoo.io import cache
from seldzoo.io.audio_files import AudioFile, write_audio
from seldzoo.io.files import digest, source_digest
from seldzoo.scenes.acoustics import Acoustics, convolve
from seldzoo.scenes.banks import Clip, read_noise
from seldzoo.scenes.rooms import Room

# The reverberation time, and the decibels by which the direct sound exceeds the reverberation.
REVERBERATION = {"low": (0.3, 9.0), "medium": (0.6, 3.0), "high": (1.2, -3.0)}


@dataclass(frozen=True)
class Degradation:
    """Each recording appears once for each ratio and each level given.

    Args:
        noise: `white` for independent Gaussian noise, or a folder of recorded noise, which is
            heard as a diffuse field.
        snr_db: The recording's mean power over the noise's.
        reverberation: Levels of added diffuse reverberation: `low`, `medium` or `high`.
    """

    noise: Literal["white"] | Path | None = None
    snr_db: Annotated[tuple[float, ...], Field(min_length=1)] = (0.0, 10.0, 20.0)
    reverberation: tuple[Literal["low", "medium", "high"], ...] = ()


def degraded(recordings: list[Recording], how: Degradation, split: str) -> list[Recording]:
    """The recordings under each condition, rendered once and then read from the cache."""
    if not (how.noise or how.reverberation):
        return recordings
    ambiences = read_noise(how.noise)[split] if isinstance(how.noise, Path) else []
    code = source_digest(
        *(Path(each).parent for each in (__file__, scenes.__file__, arrays.__file__))
    )
    common = digest(code, [clip.audio.key() for clip in ambiences])
    acoustics = functools.cache(Acoustics)

    def render(job: tuple[Recording, float | None, str | None]) -> Recording:
        recording, snr_db, level = job
        array, rate = recording.array, recording.audio.sample_rate
        key = digest(common, array.key, recording.audio.key(), snr_db, level)

        def write(path: Path) -> None:
            rng = np.random.default_rng(int(digest(recording.audio.key()), 16))
            samples = array.microphones_of(recording.audio).read()
            if level:
                samples = _reverberant(samples, acoustics(array, rate), level, rng)
            if snr_db is not None:
                noise = _noise(samples.shape, acoustics(array, rate), ambiences, rng)
                samples += noise * _level(samples) / _level(noise) / 10 ** (snr_db / 20)
            write_audio(path, array.as_recorded(samples / max(1, np.abs(samples).max())), rate)

        path = cache.cached("degraded", f"{key}.wav", write)
        name, group = f"{recording.name} ({snr_db} dB, {level})", recording.group or recording.name
        return dataclasses.replace(recording, name=name, group=group, audio=AudioFile(path))

    ratios = how.snr_db if how.noise else [None]
    jobs = list(itertools.product(recordings, ratios, how.reverberation or [None]))
    return list(in_parallel(render, jobs, f"Degrading the {split} split" * (len(recordings) > 1)))


def _level(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples).mean())) + 1e-12


def _noise(
    shape: tuple[int, ...], acoustics: Acoustics, ambiences: list[Clip], rng: np.random.Generator
) -> np.ndarray:
    if not ambiences:
        return rng.standard_normal(shape, np.float32)
    ambience = ambiences[rng.integers(len(ambiences))].piece(rng, acoustics.sample_rate)
    return acoustics.diffuse(ambience, shape[1], rng)


def _reverberant(
    samples: np.ndarray, acoustics: Acoustics, level: str, rng: np.random.Generator
) -> np.ndarray:
    """Add a diffuse tail, fed by the first channel, which leaves the direct sound where it was."""
    rt60_s, direct_db = REVERBERATION[level]
    tail = acoustics.tail(Room(np.ones(3), np.zeros(3), rt60_s, damping=0.15), 0, 3, rng)
    tail /= np.linalg.norm(tail[0]) * 10 ** (direct_db / 20)
    return samples + convolve(samples[0], tail)[:, : samples.shape[1]]
