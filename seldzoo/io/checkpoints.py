"""The checkpoint file: safetensors with a description, a format version and a hash."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pydantic
import safetensors

from seldzoo.core import limits, registry
from seldzoo.core.errors import UserError
from seldzoo.io.migrations import FORMAT, migrated

MODEL_FILE = "model.safetensors"
# The hash names each type as torch does.
TYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool"}
TYPES |= {"I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8"}


class Training(pydantic.BaseModel):
    """What inference does not need. Recipes are by stage, the model's own under ""."""

    recipes: dict[str, dict[str, Any]] = {}
    trained_on: list[str] = []


class Description(pydantic.BaseModel):
    format: Literal[2] = FORMAT
    version: str
    model: dict[str, Any]
    task: dict[str, Any]
    threshold: float
    class_thresholds: dict[str, float] = {}
    tuned_array: dict[str, Any] | None = None
    parts: list[tuple[str, str, str]]  # kind, name and package
    training: Training = Training()


def check_self_contained(array: Any) -> None:
    """Of an array's spec in a saved model, which must not make seldzoo open another file."""
    if not isinstance(array, dict) or "sofa" in map(str.lower, array):
        raise UserError("its array refers to another file, which no checkpoint may.")


def read_model_file(path: Path) -> bytes:
    if path.stat().st_size > limits.CHECKPOINT_BYTES:
        raise UserError(f"{path}: it is over the limit of {limits.CHECKPOINT_BYTES >> 30} GiB.")
    return path.read_bytes()


def content_hash(description: str, content: bytes) -> str:
    """Of the description, and of each tensor in the bytes of a safetensors file."""
    sha = hashlib.sha256(description.encode())
    for name, tensor in sorted(safetensors.deserialize(content)):
        kind = TYPES.get(tensor["dtype"], tensor["dtype"])
        sha.update(f"{name} torch.{kind} {tensor['shape']}".encode())
        sha.update(tensor["data"])
    return sha.hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """A checked file: its description in today's format, and its bytes."""

    description: Description
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        content = read_model_file(path)
        try:
            with safetensors.safe_open(path, "np") as file:
                metadata = file.metadata() or {}
            text = metadata["seldzoo"]
            is_whole = metadata.get("sha256") == content_hash(text, content)
        except (safetensors.SafetensorError, KeyError):
            raise UserError(
                f"{path}: this is no seldzoo checkpoint, or it is damaged. Copy it again; for "
                "weights of the official baseline, use `seldzoo import`."
            ) from None
        if not is_whole:
            raise UserError(f"{path}: it is damaged; its content hash is wrong. Copy it again.")
        try:
            description = Description.model_validate(migrated(json.loads(text)))
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{path}: its description is not one that this seldzoo writes. Upgrade seldzoo."
            ) from None
        for kind, name, package in description.parts:
            if kind not in registry.KINDS or name not in registry.KINDS[kind].names():
                raise UserError(
                    f"{path}: it needs {name!r} from the package {package}. Install that, or "
                    f"call seldzoo.registry.{kind}.register first."
                )
        return cls(description, content)
