"""Examples from labelled recordings: each source in them, as `predict` would have heard it.

So they have the rooms, the overlaps and the traces of separation that later sources will have. A
found source that no label matches is an example of what is to get no name.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seldzoo.arrays import Array, ArraySpec
from seldzoo.arrays.loading import array_of
from seldzoo.arrays.symmetry import folded
from seldzoo.core.errors import UserError, concerning
from seldzoo.core.progress import log, track
from seldzoo.events import Events
from seldzoo.events.classes import canonical
from seldzoo.events.label_files import label_files, read_labels
from seldzoo.events.table import expand
from seldzoo.inference.examples import MOST_EXAMPLES, Examples, ExampleTagger, embedding
from seldzoo.inference.sources import SourceRunner
from seldzoo.inference.tagging import Tagger
from seldzoo.inference.tracking import SAME_SOUND, places
from seldzoo.io.audio import Audio
from seldzoo.io.audio_files import find_audio
from seldzoo.io.channel_files import one_for_each_take, open_recording
from seldzoo.io.files import digest
from seldzoo.io.splits import listed_classes, split_of
from seldzoo.task import Task

MOST_HOURS, THRESHOLD = 5, 0.25
LENT_S = 0.2  # little, since brief sounds are among the examples


class Labelled(NamedTuple):
    audio: Audio
    array: Array
    events: Events


def _read(root: Path, runner: SourceRunner, array: ArraySpec | None) -> list[Labelled]:
    """All but those in a test folder."""
    paths = [each for each in find_audio(root) if split_of(each.relative_to(root)) != "test"]
    paths, found = one_for_each_take(paths), []
    for path, labels in zip(paths, label_files(root, paths), strict=True):
        with concerning(path):
            audio = open_recording(path)
            recorder = runner.recorder(array_of(audio) or array, audio)
        events = read_labels(labels, audio, None, listed_classes(root))
        found.append(Labelled(audio, recorder, events))
    if sum(each.audio.duration_s for each in found) > 3600 * MOST_HOURS:
        raise UserError(f"{root}: it has over {MOST_HOURS} hours. Keep fewer, or use `fit`.")
    return found


def matches(found: Events, reference: Events, classes: Sequence[str], task: Task) -> np.ndarray:
    """Whether each found row (row, class) has a label of that class at its time and place.

    A label without a direction is at every place.
    """
    reference = folded(reference, task.array)
    rows, frames = reference.frames(task.frame_s)
    rows, frames = rows[np.argsort(frames, kind="stable")], np.sort(frames)
    own = np.rint(found.start / task.frame_s)
    pair_found, at = expand(*(np.searchsorted(frames, own, side) for side in ("left", "right")))
    pair_label = rows[at]
    is_near = np.ones(len(at), bool)
    if task.array.channels > 1:
        here, there = (places(each.vectors, task.array) for each in (found, reference))
        is_near = ~(np.linalg.norm(here[pair_found] - there[pair_label], axis=1) > SAME_SOUND)
    numbers = {canonical(name): number for number, name in enumerate(classes)}
    labels = np.array([numbers[canonical(name)] for name in reference.label.tolist()], int)
    matched = np.zeros((len(found), len(classes)), bool)
    matched[pair_found[is_near], labels[pair_label[is_near]]] = True
    return matched


def from_recordings(
    tagger: Tagger,
    root: Path,
    runner: SourceRunner,
    array: ArraySpec | None = None,
    trust_array: bool = False,
) -> ExampleTagger:
    """Of the recordings under `root`. `array` is for those that do not say what made them."""
    recordings = _read(root, runner, array)
    names = sorted({name for each in recordings for name in each.events.label.tolist()})
    classes = [*{canonical(name): name for name in names}.values()]

    def listen(each: Labelled) -> list[tuple[np.ndarray, np.ndarray]]:
        task, audio = runner.prepare(each.audio, None, each.array, trust_array)
        found = runner.located(task, audio)
        phrases = runner.heard(task, audio, found, tagger.sample_rate, partial(embedding, tagger))
        matched = matches(found, each.events, classes, task)
        is_known = ~np.isin(
            np.rint(found.start / task.frame_s), each.events.ignored_frames(task.frame_s)
        )
        return [
            (heard, matched[phrase.rows].mean(0))
            for phrase, heard in phrases
            if is_known[phrase.rows].all()
        ]

    def examples() -> Examples:
        heard = track(runner.each(listen, recordings), "Listening to the examples", len(recordings))
        pairs = [pair for own in heard for pair in own]
        if not any(shares.any() for _, shares in pairs):
            raise UserError(
                f"{root}: no source is heard when and where its labels say. Check the array, and "
                "that times are in seconds and azimuths turn counter-clockwise."
            )
        kept = np.unique(np.linspace(0, len(pairs) - 1, MOST_EXAMPLES).round().astype(int))
        embeddings, shares = (np.array(each)[kept] for each in zip(*pairs, strict=True))
        if unheard := [name for name, own in zip(classes, shares.T, strict=True) if not own.any()]:
            log.warning("%s: no labelled source is heard of %s.", root, ", ".join(unheard))
        return embeddings, shares

    contents = [
        [each.audio.key(), each.array.key, [*each.events], each.events.ignore.tolist()]
        for each in recordings
    ]
    key = digest(contents, runner.locator.key, runner.locator.threshold)
    made = ExampleTagger(tagger, classes, examples, key)
    made.threshold, made.lent_s = THRESHOLD, LENT_S
    made.trained_on = frozenset(each.audio.fingerprint for each in recordings) - {""}
    return made
