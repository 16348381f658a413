"""From options to a task and a model. Each field comes from flag, checkpoint, recipe or data."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from lightning import LightningModule

from seldzoo.arrays.symmetry import conversion
from seldzoo.batches.recipe import recipe_of
from seldzoo.core import config
from seldzoo.core.errors import UserError, suggest
from seldzoo.core.progress import log
from seldzoo.data import Data
from seldzoo.events.classes import canonical
from seldzoo.io.files import PathLike
from seldzoo.models import Model, Network
from seldzoo.models.base import phases, stages
from seldzoo.models.running import build_model, card_of
from seldzoo.models.saving import load
from seldzoo.scoring import EDITIONS
from seldzoo.task import CONTINUOUS, Task
from seldzoo.training.transfer import transfer

TUNING_RATE = 0.0003  # at its own rate, a model forgets more than a few minutes teach it


def task_flags(given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `--task.KEY` options, checked and typed."""
    known, fields = config.options(Task), config.as_tree(given, "task")
    for key in fields.keys() - known.keys():
        raise UserError(f"There is no option --task.{key}. {suggest(key, known)}")
    if isinstance(merge := fields.get("merge"), Mapping):
        fields["merge"] = {
            name: config.convert(list[str], labels, f"task.merge.{name}")
            for name, labels in merge.items()
        }
    return {
        key: config.convert(known[key].annotation, fields[key], f"task.{key}") for key in fields
    }


def _from_checkpoint(saved: Task, data: Data) -> dict[str, Any]:
    fields: dict[str, Any] = {"sample_rate": saved.sample_rate, "frame_s": saved.frame_s}
    if conversion(data.array, saved.array) is not None:
        fields["array"] = saved.array
    if set(saved.localize.values()) != {CONTINUOUS}:
        named = {name: how for name, how in saved.localize.items() if name != saved.other}
        fields["localize"] = named
    present = set(map(canonical, data.classes))
    merge = {
        name: each for name, each in saved.merge.items() if present & set(map(canonical, each))
    }
    return fields | {"other": saved.other, "merge": merge}


def _classes_in_order(data: Data, saved: Task | None) -> list[str]:
    """In the checkpoint's order, if they are its classes and the data gives them no numbers."""
    spelling = {canonical(name): name for name in data.classes}
    if saved and not data.numbers_classes and spelling.keys() == set(map(canonical, saved.classes)):
        return [spelling[canonical(name)] for name in saved.classes]
    return data.classes


def preferred_task(kind: Any, options: config.Tree) -> dict[str, Any]:
    if issubclass(kind, Model):
        return dict(kind.preferred_task(options))
    return dict(getattr(kind, "task_defaults", {}))


def make_task(
    model: config.Spec,
    data: Data,
    flags: Mapping[str, Any] | None = None,
    saved: Task | None = None,
) -> Task:
    """The task that `model` should have on `data`."""
    _, kind, options = config.split("models", model, "model")
    given = task_flags(flags)
    fields = data.task_fields() | preferred_task(kind, options)
    fields |= (_from_checkpoint(saved, data) if saved else {}) | given
    only_named, keeps_other = fields.pop("only_named", False), fields.pop("keeps_other", False)
    merge = fields["merge"] = dict(fields.get("merge") or {})
    merged = {canonical(label) for labels in merge.values() for label in labels}
    in_order = _classes_in_order(data, saved)
    available = [*merge, *(name for name in in_order if canonical(name) not in merged)]
    spelling = {canonical(name): name for name in [*data.classes, *merge]}
    for name, labels in (given.get("merge") or {}).items():
        for label in [each for each in labels if canonical(each) not in spelling]:
            log.warning("No label %r is in the data to merge into %s.", label, name)
    if not available:
        raise UserError("The labels name no class at all. Label some sounds.")

    def spelt(name: str) -> str:
        # A class that the data lacks stands for its kinds: speech for female_speech.
        kinds = [each for each in available if canonical(each).endswith(f"_{canonical(name)}")]
        if canonical(name) not in spelling and kinds:
            merge[name] = kinds
            available[:] = [name, *(each for each in available if each not in kinds)]
            spelling[name] = name
        if canonical(name) not in spelling and name != fields.get("other"):
            raise UserError(
                f"The data has no class {name!r}. {suggest(name, available)} "
                "Name the classes to localize, as in --task.localize.NAME front-back."
            )
        return spelling.get(canonical(name), name)

    named: list[str] = []
    if isinstance(localize := fields.get("localize"), Mapping):
        fields["localize"] = {spelt(name): how for name, how in localize.items()}
        named = list(fields["localize"])
    other = fields.get("other")
    if "classes" in given:
        classes = [spelt(name) for name in given["classes"]]
    else:
        classes = named if named and (other or only_named) else list(available)
    if other and other not in classes and (keeps_other or set(available) - set(classes)):
        classes = [*classes, other]
    fields |= {"classes": classes, "other": other if other in classes else None}
    return Task(**fields)


def _needs_distance(data: Data, task: Task) -> bool:
    edition = EDITIONS.get(str(config.as_tree(data.metric_for(task)).get("name")))
    return edition is not None and edition.needs_distance


def _with_distance(model: config.Tree) -> config.Tree:
    """The model with its head's distance turned on."""
    if config.complete("models", model)["head"].get("distance", True):
        return model
    if "distance" in config.as_tree(model.get("head")):
        raise UserError(
            "This data's metric needs distances. "
            "Turn --model.head.distance on, or set --data.metric frames."
        )
    log.info("The metric needs distances, so the head estimates them.")
    return config.merge(model, {"head": {"distance": True}})


def _to_tune(start: Any, spec: config.Spec | None) -> config.Tree:
    """The saved options, with a low `tuning_rate` unless `spec` chooses the learning rate."""
    if stages(start) or not isinstance(start, Model):
        return card_of(start).spec
    recipe = config.as_tree(spec, "model").get("recipe")
    chosen = map(config.option_name, config.as_tree(recipe, "model.recipe"))
    rate = None if "learning_rate" in chosen else min(TUNING_RATE, start.recipe.learning_rate)
    return config.merge(start.spec, {"recipe": {"tuning_rate": rate}})


def make_model(
    spec: config.Spec | None,
    data: Data,
    flags: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
) -> Any:
    """A model for the data, started from `checkpoint` and from any that its stages name."""
    given = config.as_tree(spec, "model")
    is_built = "name" in given and config.is_ready_made(given["name"])
    start = load(checkpoint) if checkpoint else None
    tree = config.merge(_to_tune(start, spec) if start else None, spec, "model")
    _, kind, _ = config.split("models", tree, "model")
    if not issubclass(kind, LightningModule):
        raise UserError(f"A model must be a LightningModule, and {kind.__name__} is not.")
    stage_starts = {}
    for key, option in config.options(kind).items():
        stage = config.as_tree(tree.get(key), f"model.{key}") if option.kind == "models" else {}
        if "checkpoint" in stage:
            saved = load(str(stage.pop("checkpoint")))
            stage_starts[key] = stages(saved).get(key, saved)
            tree[key] = config.merge(card_of(stage_starts[key]).spec, stage, f"model.{key}")
    task = getattr(given["name"], "task", None) if is_built else None
    if not isinstance(task, Task):
        task = make_task(tree, data, flags, card_of(start).task if start else None)
    elif flags:
        raise UserError("The model is built already, and has its task. Give no other.")
    if issubclass(kind, Network) and not is_built and _needs_distance(data, task):
        tree = _with_distance(tree)
    for rate in {stage.task.sample_rate for stage in stage_starts.values()}:
        if "sample_rate" not in (flags or {}):
            task = task.replace(sample_rate=rate)
    model = build_model(tree, task)
    pairs = [(start, model)] * bool(start)
    for source, target in pairs + [
        (saved, stages(model)[key]) for key, saved in stage_starts.items()
    ]:
        notes, is_whole = transfer(source, target)
        card_of(model).trained_on |= card_of(source).trained_on
        for note in notes:
            log.info("%s", note)
        if notes and not phases(target):
            raise UserError(f"A frozen model must fit its checkpoint whole. {' '.join(notes)}")
        if is_whole and target is model and (gentle := recipe_of(model).tuning_rate):
            log.info("No class or layer is new, so the learning rate is %g.", gentle)
            model.recipe = dataclasses.replace(model.recipe, learning_rate=gentle)
    for key, stage_model in stages(model).items():
        is_new = not (start or is_built or key in stage_starts)
        if stage_model.frozen and is_new and any(True for _ in stage_model.parameters()):
            raise UserError(f"The {key} is frozen but untrained. Give --model.{key}.checkpoint.")
    return model
