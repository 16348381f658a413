"""What label files imply about their classes and their task, when nobody says."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from seldzoo.core import limits
from seldzoo.core.errors import UserError
from seldzoo.events import Events, Sectors
from seldzoo.events.classes import SOMETHING_ELSE, canonical
from seldzoo.scoring.editions import Edition

if TYPE_CHECKING:
    from seldzoo.arrays import ArraySpec
    from seldzoo.task import Task


@dataclass
class Contents:
    """The labels on one side of an evaluation, those with directions, and those with sectors."""

    labels: set[str]
    directed: set[str]
    sectors: set[tuple[str, str]]

    @classmethod
    def of(cls, tables: Sequence[Events]) -> "Contents":
        label, azimuth, sector = (
            np.concatenate([getattr(table, name) for table in tables])
            for name in ("label", "azimuth", "sector")
        )
        pairs = zip(label[sector != ""].tolist(), sector[sector != ""].tolist(), strict=True)
        return cls(set(label.tolist()), set(label[~np.isnan(azimuth)].tolist()), set(pairs))


def class_names(
    references: set[str],
    predictions: set[str],
    classes: int | Sequence[str] | None,
    edition: Edition,
) -> list[str]:
    """The classes to score, in the order of their numbers."""
    if classes is not None and not isinstance(classes, int):
        return list(classes)
    if classes is not None and not 0 < classes <= limits.CLASSES:
        raise UserError(f"--classes is {classes}. Give 1 to {limits.CLASSES}.")
    found = references | predictions
    numbers = [int(label) for label in found if label.isdecimal()]
    spellings = {canonical(label): label for label in sorted(found) if not label.isdecimal()}
    names = list(edition.classes)
    # Only the references can set aside an edition's classes; a prediction may be misspelt.
    judged = {canonical(each) for each in (references if names else found) if not each.isdecimal()}
    is_foreign = not judged <= set(map(canonical, names))
    if is_foreign and numbers and not names:
        raise UserError(
            "Some files name the classes and others number them. Give the names in the order of "
            "their numbers, as in --classes dog,rain,speech."
        )
    if is_foreign and not numbers:
        names = [spellings[key] for key in sorted(spellings)]
    elif not spellings and classes not in (None, len(names)):
        names = []
    count = classes or len(names) or min(max(numbers, default=0) + 1, limits.CLASSES)
    return (names + [str(number) for number in range(len(names), count)])[:count]


def implied_task(
    classes: Sequence[str],
    reference: Contents,
    predicted: Contents,
    scheme: str | int | None,
    array: "ArraySpec | None",
    frame_s: float,
    continuous: bool,
    named: Collection[str] = (),
) -> "Task":
    """The task that the predictions answer.

    Predictions that use `something_else` are taken to mean by it every class that neither
    they nor `named` name.
    """
    from seldzoo.task import CONTINUOUS, NONE, Task

    sectors = predicted.sectors if predicted.labels else reference.sectors
    words = {word for _, word in sectors} - {"side"}
    if words not in ({"front", "back"}, {"left", "right"}):  # else the other two are the sides
        words |= {word for _, word in reference.sectors} - {"side"}
    scheme = scheme or Sectors.scheme_with(words)
    if scheme is None:
        raise UserError(f"The sectors {', '.join(sorted(words))} fit no scheme. Give --sectors.")
    other = SOMETHING_ELSE if SOMETHING_ELSE in predicted.labels else None
    if other:
        named = {*map(canonical, {*named, *predicted.labels, *(n for n, _ in reference.sectors)})}
        if named == {other} and reference.directed - named:
            raise UserError(
                f"The predictions hold only {other}, so nothing says which classes it leaves out. "
                f"Give all the model's classes, as in --classes NAME,{other}."
            )
        classes = [name for name in classes if canonical(name) in named]
    coarse = {canonical(label) for label, _ in sectors}
    undirected = {canonical(name) for name in reference.labels - reference.directed} | {other}

    def resolution(name: str) -> str | int:
        if canonical(name) in coarse:
            return scheme
        return CONTINUOUS if continuous and canonical(name) not in undirected else NONE

    localize = {name: resolution(name) for name in classes}
    return Task(classes, array, frame_s=frame_s, localize=localize, other=other)
