"""The class lists of the public datasets, in the order that their label files number them."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from seldzoo.core.errors import UserError, suggest


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


SOMETHING_ELSE = "something_else"
OTHER = "other"  # a source that has no name

OFFICE = _names(
    "knock drawer clearthroat phone keysDrop speech keyboard pageturn cough doorslam laughter"
)
URBAN = _names("car_horn dog_bark drilling engine_idling gun_shot jackhammer siren street_music")
URBAN_IDS = dict(zip("13456789", URBAN, strict=True))
NIGENS_2020 = _names(
    "alarm crying_baby crash barking_dog running_engine female_scream female_speech burning_fire "
    "footsteps knocking male_scream male_speech ringing_phone piano"
)
NIGENS_2021 = tuple(name for name in NIGENS_2020 if name not in ("running_engine", "burning_fire"))
STARSS = _names(
    "female_speech male_speech clapping telephone laughter domestic_sounds footsteps door music "
    "musical_instrument water_tap bell knock"
)


def canonical(label: str) -> str:
    """One spelling for `Dog bark`, `dog-bark.` and `dog_bark`."""
    plain = unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".")
    return "_".join(plain.replace("-", " ").split())


def class_numbers(labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """Where in `classes` each label is that spells or numbers one, and else -1."""
    known = {str(number): number for number in range(len(classes))}
    known |= {canonical(name): number for number, name in enumerate(classes)}
    known |= {name: number for number, name in enumerate(classes)}
    spelt = labels.tolist()
    numbers = {label: known.get(label, known.get(canonical(label), -1)) for label in set(spelt)}
    return np.fromiter(map(numbers.get, spelt), np.int64, len(spelt))


def known_class_numbers(labels: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    numbers = class_numbers(labels, classes)
    for label in labels[numbers < 0][:1].tolist():
        raise UserError(f"Class {label!r} is out of range. {suggest(label, classes)}")
    return numbers
