"""`Task`: what a model is asked to report, and on what audio."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from seldzoo.arrays import Array, ArraySpec, load_array
from seldzoo.arrays.symmetry import Swap, ambiguity, folded, swaps
from seldzoo.core import limits
from seldzoo.core.errors import UserError, suggest
from seldzoo.core.geometry import angle_between, to_vectors
from seldzoo.events import Events, Sectors
from seldzoo.events.classes import canonical
from seldzoo.events.sectors import COMPASS

NONE, CONTINUOUS = "none", "continuous"


@dataclasses.dataclass(frozen=True, init=False)
class Task:
    """The classes, how finely each is localized, and the audio and frames they are reported on.

    Args:
        classes: The class names, in output order.
        array: The microphones: a name, a file or an `Array`. None where only labels matter.
        sample_rate: The rate that audio is brought to, in hertz.
        frame_s: The length of a label frame, in seconds.
        localize: `none`, `continuous`, `front-back`, `left-right` or a number of sectors; for
            all classes, or by class name, in which case the others are not localized.
        other: The class that takes every label which is not itself a class.
        merge: The labels that a class stands for, as in `{speech: [female_speech, male_speech]}`.
    """

    classes: tuple[str, ...]
    array: Array
    sample_rate: int
    frame_s: float
    localize: dict[str, str]
    other: str | None
    merge: dict[str, list[str]]

    def __init__(
        self,
        classes: Sequence[str],
        array: ArraySpec | None,
        sample_rate: int = 24000,
        frame_s: float = 0.1,
        localize: Mapping[str, str | int] | str | int = CONTINUOUS,
        other: str | None = None,
        merge: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        classes = tuple(map(str, classes))
        if not isinstance(localize, Mapping):
            localize = dict.fromkeys(classes, localize)
        vars(self).update(
            classes=classes,
            array=array and load_array(array),
            sample_rate=int(sample_rate),
            frame_s=float(frame_s),
            localize={name: str(localize.get(name) or NONE).lower() for name in classes},
            other=other,
            merge={name: list(labels) for name, labels in (merge or {}).items() if name in classes},
        )
        for name in {*localize, *filter(None, [other])} - {*classes}:
            raise UserError(f"The task has no class {name!r}. {suggest(name, classes)}")
        self._check()

    def _check(self) -> None:
        if not 0 < len(self.classes) == len(set(self.classes)) <= limits.CLASSES:
            raise UserError(f"A task needs 1 to {limits.CLASSES} classes, all different.")
        limits.check_sample_rate(self.sample_rate)
        exact = abs(self.frame_s * self.sample_rate - self.frame_samples) < 1e-6
        if not (0.005 <= self.frame_s <= 60 and exact):
            raise UserError(
                f"A frame of {self.frame_s:g} s must last 0.005 to 60 s and a whole number of "
                f"samples at {self.sample_rate} Hz. Change --task.frame_s or --task.sample_rate."
            )
        for name, sectors in self.sectors.items():
            if self.array is not None:
                azimuths = np.arange(0.5, 360)
                names, heard = (
                    sectors.of(azimuths),
                    ambiguity(self.array).fold(to_vectors(azimuths, 0)),
                )
                differ = (names[:, None] != names) & (names[:, None] != "") & (names != "")
                if (differ & (heard @ heard.T > np.cos(np.radians(0.6)))).any():
                    raise UserError(
                        f"The array {self.array} {ambiguity(self.array)}, so {name} cannot be "
                        f"localized as {'/'.join(sectors.names)}. Choose other sectors, as in "
                        f"--task.localize.{name} left-right."
                    )

    def __hash__(self) -> int:
        return hash((self.classes, self.array, self.sample_rate, self.frame_s))

    @property
    def frame_samples(self) -> int:
        return round(self.frame_s * self.sample_rate)

    @cached_property
    def sectors(self) -> dict[str, Sectors]:
        """The sectors of each class that has some."""
        coarse = {name: how for name, how in self.localize.items() if how not in (NONE, CONTINUOUS)}
        return {name: Sectors.named(how) for name, how in coarse.items()}

    @property
    def localized(self) -> tuple[str, ...]:
        return tuple(name for name, how in self.localize.items() if how != NONE)

    @property
    def is_continuous(self) -> bool:
        """Whether any class has continuous directions."""
        return CONTINUOUS in self.localize.values()

    @cached_property
    def outputs(self) -> tuple[tuple[str, str], ...]:
        """The class and the sector (or "") of each thing that a model reports."""
        return tuple(
            (name, sector)
            for name in self.classes
            for sector in (self.sectors[name].names if name in self.sectors else [""])
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names of the outputs: `speech_front`, `speech_back`, `something_else`."""
        return tuple(f"{name}_{sector}" if sector else name for name, sector in self.outputs)

    @cached_property
    def continuous_outputs(self) -> np.ndarray:
        """Whether each output has a direction of its own."""
        return np.array([self.localize[name] == CONTINUOUS for name, _ in self.outputs])

    @cached_property
    def nominal_directions(self) -> np.ndarray:
        """A unit vector (label, xyz) for each output: its sector's centre, or else the front."""
        azimuths = [
            centre
            for name in self.classes
            for centre in (self.sectors[name].centres_deg if name in self.sectors else [0.0])
        ]
        return to_vectors(azimuths, 0)

    def to_dict(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"classes": list(self.classes), "array": self.array and self.array.spec}

    def replace(self, **changes: Any) -> "Task":
        fields: dict[str, Any] = self.to_dict() | {"array": self.array} | changes
        if "localize" not in changes:
            fields["localize"] = {name: self.localize.get(name) for name in fields["classes"]}
        return Task(**fields)

    @cached_property
    def _class_and_sector(self) -> dict[str, tuple[str, str]]:
        """What each label that may stand in a table means."""
        outputs = [*itertools.product(self.classes, COMPASS), *self.outputs]
        meanings = {canonical(f"{name} {sector}"): (name, sector) for name, sector in outputs}
        for name in self.classes:
            meanings |= {
                canonical(label): (name, "") for label in [*self.merge.get(name, ()), name]
            }
        return meanings

    def has_class_for(self, label: str) -> bool:
        return bool(self.other) or canonical(label) in self._class_and_sector

    def conform(self, events: Events) -> Events:
        """The events as this task sees them.

        Labels become classes, and directions fold, become sectors or vanish. Time in which a class
        with sectors sounds from none of them is to be ignored. Labels of no class are dropped.
        """
        found, rows = np.unique(events.label, return_inverse=True)
        unknown = (self.other or "", "")
        meanings = [self._class_and_sector.get(canonical(name), unknown) for name in found.tolist()]
        label, named_sector = np.array(meanings, str).reshape(-1, 2)[rows].T
        stated = np.where(events.sector == "", named_sector, events.sector)
        sector = np.zeros(len(events), "U8")
        unplaced = np.zeros(len(events), bool)
        for name, sectors in self.sectors.items():
            own = label == name
            for word in set(stated[own].tolist()) - {"", "side", *COMPASS}:
                if word not in sectors.names:
                    raise UserError(
                        f"{name} has no sector {word!r}. {suggest(word, sectors.names)}"
                    )
            derived = np.where(stated[own] == "", sectors.of(events.azimuth[own]), "")
            sector[own] = np.where(np.isin(stated[own], sectors.names), stated[own], derived)
            unplaced |= own & (sector == "")
        if self.array is not None:
            events = folded(events, self.array)
        precise = np.isin(label, [name for name, how in self.localize.items() if how == CONTINUOUS])
        places = {
            name: np.where(precise, getattr(events, name), np.nan)
            for name in ("azimuth", "elevation", "distance")
        }
        ignore = np.concatenate([events.ignore, np.stack([events.start, events.end], 1)[unplaced]])
        events = events.replace(label=label, sector=sector, ignore=ignore, **places)
        return events[(label != "") & ~unplaced]

    def output_of(self, events: Events) -> np.ndarray:
        """The index in `labels` of each row of conformed events."""
        found, rows = np.unique(events.names, return_inverse=True)
        return np.array([self.labels.index(name) for name in found.tolist()], int)[rows]

    @cached_property
    def swaps(self) -> list[tuple[Swap, np.ndarray]]:
        """The array's swaps that take sectors onto sectors, each with every output's new index."""
        fold, found = ambiguity(self.array).fold, []
        owners = np.array([name for name, _ in self.outputs])
        coarse = np.isin(owners, list(self.sectors))
        for swap in swaps(self.array):
            turned = fold(self.nominal_directions @ swap.turn.T)
            apart_deg = angle_between(turned[:, None], fold(self.nominal_directions))
            lands = (owners[:, None] == owners) & ((apart_deg < 1) | ~coarse[:, None])
            if lands.any(1).all():
                found.append((swap, lands.argmax(1)))
        return found
