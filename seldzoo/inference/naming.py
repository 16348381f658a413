"""Giving a locator other names: another tagger, fewer classes, or the user's examples."""

from collections.abc import Sequence
from pathlib import Path

from seldzoo.arrays import ArraySpec
from seldzoo.core import config, registry
from seldzoo.events.classes import OTHER
from seldzoo.events.label_files import has_label_files
from seldzoo.inference.sources import SourceRunner
from seldzoo.inference.tagging import Namer, Tagger
from seldzoo.io.files import PathLike
from seldzoo.task import Task


def renamed(
    runner: SourceRunner,
    tagger: config.Spec | Tagger | None,
    classes: Sequence[str] | None,
    examples: PathLike | None,
    array: ArraySpec | None,
    trust_array: bool,
) -> Namer:
    """What takes the place of the runner's namer. The rest are the arguments of `naming`."""
    assert runner.namer
    spec = {} if isinstance(tagger, Tagger) else config.as_tree(tagger, "tagger")
    chosen = tagger if isinstance(tagger, Tagger) else runner.namer.tagger
    if spec:
        chosen = _built({"name": "everyday"} | spec, None if examples else classes)
    if examples:
        from seldzoo.inference.examples import from_clips
        from seldzoo.inference.labelled_examples import from_recordings

        threshold, root = chosen.threshold, Path(examples)
        if has_label_files(root):
            chosen = from_recordings(chosen, root, runner, array, trust_array)
        else:
            chosen = from_clips(chosen, root)
        chosen.threshold = threshold if "threshold" in spec else chosen.threshold
    return Namer(chosen, classes or (None if tagger or examples else runner.namer.classes))


def task_named_by(namer: Namer, task: Task) -> Task:
    return task.replace(
        classes=namer.classes, localize="continuous", other=OTHER, merge=namer.merge
    )


def _built(spec: config.Spec, classes: Sequence[str] | None) -> Tagger:
    """A tagger that takes its classes in words gets those that are asked for."""
    _, kind, given = config.split("taggers", spec, "tagger")
    if classes and "classes" in config.options(kind).keys() - given.keys():
        spec = config.merge(spec, {"classes": [*classes]})
    return registry.taggers.create(spec)  # type: ignore[no-any-return]
