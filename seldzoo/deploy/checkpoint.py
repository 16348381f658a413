"""The checkpoint: one safetensors file with weights, task, config, format version and hash."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pydantic
import safetensors.torch
import torch
from torch import Tensor

import seldzoo
from seldzoo.core import config, limits, registry
from seldzoo.core.errors import UserError, concerning
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.models import Model
from seldzoo.task import Task

MODEL_FILE = "model.safetensors"
SPARE_WEIGHTS = 20_000_000
MISFIT = "its weights do not fit these options. Leave them as saved."


class _Description(pydantic.BaseModel):
    format: Literal[1] = 1
    version: str = seldzoo.__version__
    model: dict[str, Any]
    task: dict[str, Any]
    parts: list[tuple[str, str, str]]  # kind, name and package
    trained_on: list[str] = []


def _content_hash(description: str, tensors: dict[str, Tensor]) -> str:
    sha = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        sha.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        sha.update(tensor.flatten().view(torch.uint8).numpy())  # type: ignore[arg-type]
    return sha.hexdigest()


def save_model(model: Model, path: PathLike) -> None:
    """Write everything that `seldzoo.load` needs to rebuild the model."""
    if model.spec["name"] is None or model.task.array.spec["name"] is None:
        raise UserError("Only registered models and arrays can be saved. Add an entry point.")
    used = [("models", model.spec["name"]), ("arrays", model.task.array.spec["name"])]
    used += config.parts(type(model), model.spec)
    parts = [(kind, name, registry.KINDS[kind].package_of(name)) for kind, name in used]
    description = _Description(
        model=model.spec,
        task=model.task.to_dict(),
        parts=parts,
        trained_on=sorted(model.trained_on),
    ).model_dump_json()
    tensors = {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in model.state_dict().items()
    }
    metadata = {"seldzoo": description, "sha256": _content_hash(description, tensors)}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


@dataclass(frozen=True)
class Checkpoint:
    """A checked file's contents: plain JSON and tensors."""

    path: Path
    spec: config.Tree
    task: dict[str, Any]
    tensors: dict[str, Tensor]
    trained_on: frozenset[str]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        if path.stat().st_size > limits.CHECKPOINT_BYTES:
            raise UserError(f"{path}: it is over the limit of {limits.CHECKPOINT_BYTES >> 30} GiB.")
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            description = metadata["seldzoo"]
        except (safetensors.SafetensorError, KeyError):
            raise UserError(
                f"{path}: this is no seldzoo checkpoint, or it is damaged. Copy it again; for "
                "weights of the official baseline, use `seldzoo import`."
            ) from None
        if metadata.get("sha256") != _content_hash(description, tensors):
            raise UserError(f"{path}: it is damaged; its content hash is wrong. Copy it again.")
        try:
            saved = _Description.model_validate_json(description)
        except pydantic.ValidationError:
            raise UserError(
                f"{path}: its description is not one that this seldzoo writes. Upgrade seldzoo."
            ) from None
        for kind, name, package in saved.parts:
            if kind not in registry.KINDS or name not in registry.KINDS[kind].names():
                raise UserError(
                    f"{path}: it needs {name!r} from the package {package}. Install that."
                )
        return cls(path, saved.model, saved.task, tensors, frozenset(saved.trained_on))

    def build(self, options: config.Tree | None = None) -> Model:
        """The saved model, with any of its options changed that leave the weights' shapes alone."""
        with concerning(self.path):
            array = self.task.get("array")
            if not isinstance(array, dict) or "sofa" in map(str.lower, array):
                raise UserError("its array refers to another file, which no checkpoint may.")
            task = Task(**config.resolve(Task, self.task, "task"))
            # Some networks build more than they keep, so this only stops absurd sizes.
            with _at_most(SPARE_WEIGHTS + 2 * sum(each.numel() for each in self.tensors.values())):
                model: Model = registry.models.create(config.merge(self.spec, options), task=task)
            try:
                model.load_state_dict(self.tensors)
            except RuntimeError:
                raise UserError(MISFIT) from None
        model.trained_on = self.trained_on
        return model.eval()


@contextmanager
def _at_most(weights: int) -> Iterator[None]:
    """Stop building a model once it has more weights than this, before their memory is touched."""

    def count(module: torch.nn.Module, name: str, parameter: Tensor) -> None:
        nonlocal weights
        if (weights := weights - parameter.numel()) < 0:
            raise UserError(MISFIT)

    with torch.nn.modules.module.register_module_parameter_registration_hook(count):
        try:
            yield
        except RuntimeError as error:  # torch's word for a refused allocation
            raise UserError(f"it cannot be built. {str(error).splitlines()[0]}") from None
