"""Whole scenes with their labels, each a pure function of seed, split and index."""

import dataclasses
from functools import cached_property
from pathlib import Path

import numpy as np

from seldzoo.arrays import Array
from seldzoo.core import limits
from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import to_angles
from seldzoo.events import Events
from seldzoo.events.activity import audible
from seldzoo.io.files import digest, source_digest
from seldzoo.io.splits import SPLITS
from seldzoo.scenes.acoustics import Acoustics, Hearing
from seldzoo.scenes.banks import SoundBank
from seldzoo.scenes.faults import add_faults
from seldzoo.scenes.layouts import FRAME_S, Planner, Source, draw_place
from seldzoo.scenes.mounting import Mounted
from seldzoo.scenes.settings import SceneSettings

MASKED_DB = 15  # a sound this far below the noise is not labelled
NOISE_DIRECTIONS = (5, 13)
SENSOR_NOISE_DB = (45, 65)  # below the typical event
HIGHEST_DEFAULT_RATE = 24000


class Simulator:
    """Renders scenes for one array.

    Args:
        array: What hears them.
        bank: The sounds and ambiences.
        settings: The ranges that scenes are drawn from.
        sample_rate: By default the bank's own, up to 24 kHz.
        seed: Another seed gives other scenes.
    """

    def __init__(
        self,
        array: Array,
        bank: SoundBank,
        settings: SceneSettings = SceneSettings(),
        sample_rate: int | None = None,
        seed: int = 0,
    ) -> None:
        if settings.layout == "auto":
            is_phone = array.spec["name"] == "phone" and not settings.is_confined
            settings = dataclasses.replace(settings, layout="handheld" if is_phone else "surround")
        for name in set(settings.unlabelled) - set(bank.classes):
            raise UserError(f"The bank has no class {name!r}. {suggest(name, bank.classes)}")
        self.array, self.bank, self.settings, self.seed = array, bank, settings, seed
        self.classes = [name for name in bank.classes if name not in settings.unlabelled]
        default_rate = min(HIGHEST_DEFAULT_RATE, bank.sample_rate // 1000 * 1000)
        self.sample_rate = sample_rate or default_rate
        limits.check_sample_rate(self.sample_rate)
        if self.sample_rate % 10:
            raise UserError(f"Scenes need a multiple of 10 Hz as their rate, not {sample_rate}.")

    @cached_property
    def acoustics(self) -> Acoustics:
        surface, gap_m = self.settings.surface, self.settings.surface_gap_m
        heard = self.array if surface == "none" else Mounted(self.array, surface, gap_m)
        return Acoustics(heard, self.sample_rate)

    @property
    def key(self) -> str:
        """Differs whenever the scenes would."""
        package = Path(__file__).parents[1]
        code = source_digest(package / "scenes", package / "arrays", package / "events")
        settings = vars(self.settings)
        return digest(code, self.array.key, self.bank.key, settings, self.sample_rate, self.seed)

    def has_sounds(self, split: str) -> bool:
        return bool(self.bank.sounds[split].keys() & set(self.classes))

    def scene(self, index: int, split: str = "train") -> tuple[np.ndarray, Events]:
        """Float32 samples (channel, sample) and their labels."""
        return self.scene_with_stems(index, split)[:2]

    def scene_with_stems(
        self, index: int, split: str = "train"
    ) -> tuple[np.ndarray, Events, np.ndarray]:
        """As `scene`, and what channel 0 hears of each of the labels' tracks (track, sample)."""
        if not self.has_sounds(split):
            raise UserError(
                f"The sound bank has no clips left for the {split} split. "
                "Give each class at least three clips."
            )
        rng = np.random.default_rng([self.seed, SPLITS.index(split), index])
        settings, acoustics, channels = self.settings, self.acoustics, self.array.channels
        place, ambiences = draw_place(settings, rng), self.bank.noise[split]
        planner = Planner(
            settings, self.bank.sounds[split], ambiences, place, self.sample_rate, rng
        )
        hop = round(FRAME_S * self.sample_rate)
        audio = np.zeros((channels, planner.frames * hop), np.float32)
        spaced = self.array.positions is not None
        offsets_m = rng.normal(0, settings.position_error_m, (channels, 3)) if spaced else None

        labelled, stems = [], np.zeros((max(3, settings.max_sources), audio.shape[1]), np.float32)
        flaws = np.random.default_rng([self.seed, SPLITS.index(split), index, 1])
        for source in planner.plan():
            how = Hearing(
                offsets_m, 10 ** (flaws.uniform(*settings.direct_db) / 20), settings.near_field
            )
            heard = acoustics.hear(source.sound, place, source.path_m, rng, how)
            stretch = audio[:, source.first_frame * hop :][:, : heard.shape[1] - acoustics.latency]
            stretch += heard[:, acoustics.latency :][:, : stretch.shape[1]]
            if source.label:
                own = stems[source.track, source.first_frame * hop :][: stretch.shape[1]]
                own += heard[0, acoustics.latency :][: len(own)]
                dry = np.square(source.sound).reshape(-1, hop).mean(1)
                gain = _power(heard) * heard.shape[1] / (dry.sum() * hop + 1e-20)
                labelled.append((source, dry * gain))

        levels = [np.log(power[audible(power)].mean() + 1e-9) for _, power in labelled]
        level = np.exp(np.mean(levels or [0]))
        noise_power = level / 10 ** (rng.uniform(*settings.snr_db) / 10)
        ambience = ambiences[rng.integers(len(ambiences))].piece(rng, self.sample_rate)
        noise = acoustics.diffuse(
            ambience, audio.shape[1], rng, self._noise_directions(rng.spawn(1)[0])
        )
        noise *= float((noise_power / (_power(noise) + 1e-20)) ** 0.5)
        audio += noise
        hiss = rng.random(audio.shape, np.float32)
        hiss -= 0.5
        hiss *= float((12 * level / 10 ** (rng.uniform(*SENSOR_NOISE_DB) / 10)) ** 0.5)
        audio += hiss
        add_faults(audio, float(level), settings.fault_share, acoustics, place, flaws)

        gains = 10 ** (rng.normal(0, settings.gain_error_db, channels) / 20)
        peak = (np.maximum(audio.max(1), -audio.min(1)) * gains).max()
        gains = (gains / peak * 10 ** (rng.uniform(-20, -3) / 20)).astype(np.float32)
        audio *= gains[:, None]
        floor = noise_power / 10 ** (MASKED_DB / 10)
        tables = [_labels(source, audible(power, floor)) for source, power in labelled]
        events = Events.concatenate(tables, audio.shape[1] / self.sample_rate)
        return audio, events[np.argsort(events.start, kind="stable")], stems * gains[0]

    def _noise_directions(self, rng: np.random.Generator) -> np.ndarray | None:
        if rng.random() >= self.settings.uneven_noise_share:
            return None
        vectors = rng.standard_normal((rng.integers(*NOISE_DIRECTIONS), 3))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _power(signals: np.ndarray) -> float:
    return float(np.einsum("cs,cs->", signals, signals)) / signals.size


def _labels(source: Source, active: np.ndarray) -> Events:
    """A row for each audible stretch of a still source, or each audible frame of a moving one."""
    if len(source.path_m) == 1:
        first, stop = np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2).T
        points = source.path_m.repeat(len(first), 0)
    else:
        first = np.flatnonzero(active)
        stop, points = first + 1, (source.path_m[first] + source.path_m[first + 1]) / 2
    azimuth, elevation = to_angles(points).round(1).T
    return Events(
        ((source.first_frame + first) * FRAME_S).round(1),
        ((source.first_frame + stop) * FRAME_S).round(1),
        source.label or "",
        azimuth=azimuth,
        elevation=elevation,
        distance=np.linalg.norm(points, axis=1).round(2),
        track=source.track,
    )
