"""`score`: from label files, or folders of them, to figures."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.events.classes import SOMETHING_ELSE, canonical, known_class_numbers
from seldzoo.io.files import PathLike
from seldzoo.io.splits import ARRAY_FILE, file_near
from seldzoo.scoring.blocks import BlockScorer
from seldzoo.scoring.counting import check_paired
from seldzoo.scoring.editions import FRAMES, edition_named
from seldzoo.scoring.folders import Labelled, Side, add_durations, pair_up
from seldzoo.scoring.implied import Contents, class_names, implied_task
from seldzoo.scoring.results import Scores
from seldzoo.scoring.scorers import EditionScorer, Scorer

if TYPE_CHECKING:
    from seldzoo.arrays import ArraySpec

FILES_AT_ONCE = 1000
Labels = PathLike | Events | Sequence[Events]


def score(
    reference: Labels,
    predicted: Labels,
    edition: str | int | None = None,
    *,
    classes: int | Sequence[str] | None = None,
    average: str | None = None,
    threshold: float = 20.0,
    intervals: bool = False,
    reference_format: str | None = None,
    predicted_format: str | None = None,
    array: "ArraySpec | None" = None,
    sectors: str | int | None = None,
    block_s: float = 1.0,
) -> Scores:
    """Score predictions against references.

    Args:
        reference: A label file, a folder with such files at any depth, or `Events`.
        predicted: The same; files pair up by name.
        edition: A challenge year, `frames` or `blocks`. By default `frames`, or `blocks` where
            the predictions have no directions.
        classes: How many classes there are, or their names in the order of their numbers. By
            default those of a `classes.txt` beside the labels, or else the edition's.
        average: `macro` or `micro`. By default the edition's own.
        threshold: The largest angle in degrees that still makes a hit.
        intervals: Add 95% jackknife intervals.
        reference_format: The dialect of the references, if not the edition's usual one.
        predicted_format: The same for the predictions.
        array: Fold directions that this array cannot tell apart. Without an edition, an
            `array.yaml` beside the references stands in.
        sectors: `front-back`, `left-right` or a number. By default read off the sector names.
        block_s: The length of a block, in seconds.
    """
    name = None if edition is None else str(edition)
    rules = FRAMES if name is None or name == "blocks" else edition_named(name)
    formats = (reference_format, predicted_format)
    files = {
        at: Side(Path(each), bool(at), formats[at], name)
        for at, each in enumerate((reference, predicted))
        if isinstance(each, str | os.PathLike)
    }
    if len(files) == 2:
        labelled = dict(enumerate(pair_up(*files.values())))
    else:
        labelled = {at: side.read(side.paths) for at, side in files.items()}
    if 0 in files and rules is FRAMES:
        array = array or file_near(files[0].source, ARRAY_FILE)
    listed = next((side.classes for side in files.values() if side.classes), None)
    if classes is not None and not isinstance(classes, int) and 0 in files:
        files[0].classes = None  # the flag numbers them instead

    def read(labels: Sequence[str] | None = None) -> list[list[Events]]:
        return [
            [files[at].named(each, labels) for each in labelled[at]]
            if at in files
            else _respelt(given, labels)  # type: ignore[arg-type]
            for at, given in enumerate((reference, predicted))
        ]

    sides = read()
    truth, guess = map(Contents.of, sides)
    found = truth.labels | guess.labels
    named = [] if classes is None or isinstance(classes, int) else list(classes)
    if SOMETHING_ELSE in named:  # which takes the references' other classes
        classes = named + sorted(truth.labels - {*named})
    if classes is None and listed and ((0 in files and files[0].classes) or not rules.classes):
        known = set(map(canonical, listed))
        others = {canonical(each): each for each in sorted(found) if not each.isdecimal()}
        classes = listed + [each for key, each in others.items() if key not in known]
    labels = class_names(truth.labels, guess.labels, classes, rules)
    telling = guess if guess.labels else truth
    as_blocks = name == "blocks" or (name is None and bool(found) and not telling.directed)
    is_mixed = guess.labels != guess.directed or truth.sectors or guess.sectors
    needs_task = as_blocks or array or (rules is FRAMES and is_mixed)
    numbers = [] if needs_task else map(str, range(len(labels)))
    if not found <= {*labels, *numbers}:
        sides = read(labels)  # respells them, or points at the line
        truth, guess = map(Contents.of, sides)
    if rules.needs_distance:
        for each in labelled.values():
            _require_distances(each, rules.name)

    if 0 in files and (as_blocks or rules.counts == "presence"):
        add_durations(labelled[0], sides[0])
    scorer: Scorer
    if as_blocks:
        task = implied_task(labels, truth, guess, sectors, None, block_s, False, named)
        scorer = BlockScorer(task, average)
    else:
        if needs_task:
            task = implied_task(labels, truth, guess, sectors, array, 0.1, True, named)
            sides, labels = [[*map(task.conform, tables)] for tables in sides], list(task.labels)
        scorer = EditionScorer(rules, labels, average, threshold)
    check_paired(*sides)
    batches = [slice(at, at + FILES_AT_ONCE) for at in range(0, len(sides[0]), FILES_AT_ONCE)]
    counts = np.concatenate([scorer.count(sides[0][at], sides[1][at]) for at in batches])
    scores = scorer.scores(counts, intervals)
    if array and not as_blocks:
        from seldzoo.arrays.symmetry import blind_spots

        scores.update({"folded": blind} if (blind := blind_spots([task.array])) else {})
    return scores


def _respelt(given: Events | Sequence[Events], classes: Sequence[str] | None) -> list[Events]:
    tables = [given] if isinstance(given, Events) else list(given)
    if classes is None:
        return tables
    names = np.array(classes, str)
    return [each.replace(label=names[known_class_numbers(each.label, classes)]) for each in tables]


def _require_distances(side: list[Labelled], edition: str) -> None:
    for each in side:
        if np.isnan(each.events.distance.sum()):
            raise UserError(
                f"{each.file}: edition {edition} needs a distance for every event. "
                "Score without an edition, or with 2023."
            )
