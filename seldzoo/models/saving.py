"""Saving and loading torch modules."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode

import seldzoo
from seldzoo.arrays import load_array
from seldzoo.batches import Recipe
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, concerning
from seldzoo.io.checkpoints import (
    MODEL_FILE,
    Checkpoint,
    Description,
    Training,
    check_self_contained,
    content_hash,
)
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.io.hubs import locate
from seldzoo.io.migrations import without_recipes
from seldzoo.models.base import stages
from seldzoo.models.running import build_model, card_of, class_thresholds_of, threshold_of
from seldzoo.task import Task

SPARE_WEIGHTS = 20_000_000
MISFIT = "its weights do not fit these options. Leave them as saved."


def _current_spec(model: Any) -> config.Tree:
    """The model's options, with the thresholds that it and its stages have now."""
    spec = dict(card_of(model).spec)
    for name, stage in stages(model).items():
        spec[name] = spec[name] | {"threshold": stage.threshold}
    if spec.get("gate_threshold") is not None:
        spec["gate_threshold"] = spec["detector"]["threshold"]
    return spec | ({"threshold": threshold_of(model)} if "threshold" in spec else {})


def save(model: Any, path: PathLike) -> None:
    """Write everything that `seldzoo.load` needs to rebuild the model."""
    card, spec = card_of(model), _current_spec(model)
    used = [("arrays", card.task.array.spec["name"]), ("models", spec["name"])]
    if used[0][1].startswith("<"):
        raise UserError("Only a registered array can be saved. Call registry.arrays.register.")
    if (tuned := card.tuned_array) and tuned.spec["name"].startswith("<"):
        tuned = None  # it has no name to be rebuilt by, and the model runs without it
    used += [("arrays", tuned.spec["name"])] if tuned else []
    used += config.parts(type(model), spec) if spec["name"][0] != "<" else ()
    spec, recipes = without_recipes(spec)
    text = Description(
        version=seldzoo.__version__,
        model=spec,
        task=card.task.to_dict(),
        threshold=threshold_of(model),
        class_thresholds=class_thresholds_of(model),
        tuned_array=tuned.spec if tuned else None,
        parts=[(kind, n, registry.KINDS[kind].package_of(n)) for kind, n in used if n[0] != "<"],
        training=Training(recipes=recipes, trained_on=sorted(card.trained_on)),
    ).model_dump_json()
    tensors = {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in model.state_dict().items()
    }
    metadata = {"seldzoo": text, "sha256": content_hash(text, safetensors.torch.save(tensors))}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def load(checkpoint: PathLike, model: Any = None, **options: Any) -> Any:
    """A saved torch module. See `seldzoo.load`."""
    with torch.random.fork_rng([]):  # building layers draws random numbers
        if checkpoint in registry.checkpoints.names() and not os.path.isfile(checkpoint):
            # An entry is a function that gives a file, or a model that needs none.
            found = registry.checkpoints.load(str(checkpoint))()
            if (own := Path(checkpoint, MODEL_FILE)).is_file() and own.parent.resolve() != found:
                raise UserError(
                    f"{checkpoint} is a pretrained name and also a run folder here. "
                    f"Write ./{checkpoint} for the folder, or rename it."
                )
            if isinstance(found, torch.nn.Module):
                card = card_of(found)
                if options:
                    found = _filled(config.merge(card.spec, options), card.task, found.state_dict())
                card_of(found).trained_on = card.trained_on
                return found.eval()
            checkpoint = found
        with concerning(path := locate(checkpoint)):
            return _rebuilt(Checkpoint.read(path), model, options)


def _rebuilt(checkpoint: Checkpoint, given: Any, options: config.Tree) -> Any:
    saved, spec = checkpoint.description, checkpoint.description.model
    for array in (saved.task.get("array"), saved.tuned_array or {}):
        check_self_contained(array)
    known = {each.name for each in dataclasses.fields(Recipe)}
    for stage, recipe in saved.training.recipes.items():
        tree: config.Tree = {"recipe": {key: recipe[key] for key in recipe.keys() & known}}
        for key in reversed(stage.split(".") if stage else ()):
            tree = {key: tree}
        spec = config.merge(spec, tree)
    spec = config.merge(config.merge(spec, given), options)
    threshold = saved.threshold
    name, kind, _ = config.split("models", spec, "model")
    if is_ours := config.is_ready_made(name) or "threshold" not in config.options(kind):
        threshold = config.convert(
            config.Share, spec.pop("threshold", threshold), "model.threshold"
        )
    task = Task(**config.resolve(Task, saved.task, "task"))
    model = _filled(spec, task, safetensors.torch.load(checkpoint.content))
    if is_ours and isinstance(getattr(model, "threshold", 0), float | int):
        model.threshold = threshold
    if "threshold" not in map(config.option_name, options):
        card_of(model).tune(threshold_of(model), saved.class_thresholds)
    card_of(model).trained_on = frozenset(saved.training.trained_on)
    card_of(model).tuned_array = load_array(saved.tuned_array) if saved.tuned_array else None
    return model


def _filled(spec: config.Tree, task: Task, tensors: dict[str, torch.Tensor]) -> Any:
    # Some networks build more than they keep, so this only stops absurd sizes.
    with _AtMost(SPARE_WEIGHTS + 2 * sum(each.numel() for each in tensors.values())):
        try:
            model = build_model(spec, task)
        except RuntimeError as error:  # torch's word for a refused allocation
            raise UserError(f"it cannot be built. {str(error).splitlines()[0]}") from None
    try:
        model.load_state_dict(tensors)
    except RuntimeError:
        raise UserError(MISFIT) from None
    return model.eval()


class _AtMost(TorchFunctionMode):
    """Stops this thread once it has made room for more weights, before their memory is touched."""

    def __init__(self, weights: int) -> None:
        self.weights = weights

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.weights -= result.numel() if func is torch.empty else 0
        if self.weights < 0:
            raise UserError(MISFIT)
        return result
