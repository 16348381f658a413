"""Giving a locator other names: another tagger, fewer classes, or the user's examples."""

from collections.abc import Sequence

from seldzoo.core import config, registry
from seldzoo.events.classes import OTHER
from seldzoo.inference.tagging import Namer, Tagger
from seldzoo.io.files import PathLike
from seldzoo.task import Task


def renamed(
    namer: Namer,
    tagger: config.Spec | Tagger | None,
    classes: Sequence[str] | None,
    examples: PathLike | None,
) -> Namer:
    """What takes the place of `namer`. The arguments are those of a model's `naming`."""
    spec = {} if isinstance(tagger, Tagger) else config.as_tree(tagger, "tagger")
    chosen = tagger if isinstance(tagger, Tagger) else namer.tagger
    if spec:
        chosen = _built({"name": "everyday"} | spec, None if examples else classes)
    if examples:
        from seldzoo.inference.examples import ExampleTagger

        chosen = ExampleTagger(chosen, examples, chosen.threshold if "threshold" in spec else None)
    return Namer(chosen, classes or (None if tagger or examples else namer.classes))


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
