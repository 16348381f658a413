"""An array from a name, an array file, a SOFA file or a saved spec."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from seldzoo.arrays.base import Array, Turned
from seldzoo.arrays.geometry_files import READERS
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError, concerning
from seldzoo.io.audio import Audio
from seldzoo.io.files import read_yaml
from seldzoo.io.splits import ARRAY_FILE, file_near

ArraySpec = str | Path | dict[str, Any] | Array
SIDES = {"up": (0, 0, 1), "down": (0, 0, -1), "front": (1, 0, 0), "back": (-1, 0, 0)}
SIDES |= {"left": (0, 1, 0), "right": (0, -1, 0)}


def load_array(spec: ArraySpec) -> Array:
    """The array that a registered name, an array file, a SOFA file or a mapping describes."""
    if isinstance(spec, Array):
        return spec
    if isinstance(spec, Mapping):
        return _from_tree(config.as_tree(spec), Path())
    path = Path(os.path.expanduser(spec))
    if path.suffix.lower() == ".sofa":
        return _from_tree({"sofa": path}, Path())
    if not path.suffix and (str(spec).lower() in registry.arrays.names() or not path.is_file()):
        return _from_tree({"name": str(spec)}, Path())
    tree = config.as_tree(READERS.get(path.suffix.lower(), read_yaml)(path))
    with concerning(path):
        try:
            return _from_tree(tree, path.parent)
        except UserError as error:
            raise UserError(str(error).replace("--array.", "")) from None


def _from_tree(tree: dict[str, Any], folder: Path) -> Array:
    tree = {key.lower(): value for key, value in tree.items()}
    turn, faces, gains = (tree.pop(key, None) for key in ("turn", "faces", "gains"))
    if "sofa" in tree:
        from seldzoo.arrays.measured import read_sofa

        path = folder / str(tree.pop("sofa"))
        colatitude = config.convert(bool, tree.pop("colatitude", False), "array.colatitude")
        tree = {**read_sofa(path, colatitude), **tree}
    tree = {"name": "capsules" if tree.keys() & {"pattern", "aim"} else "microphones", **tree}
    takes_channels = "channels" in config.options(config.split("arrays", tree, "array")[1])
    channels = None if takes_channels else tree.pop("channels", None)
    array: Array = registry.arrays.create(tree)
    if channels is not None:
        array.spec["channels"] = config.convert(list[int], channels, "array.channels")
        array.place(array.spec["channels"])
        array.recorded_channels = None  # the device's own layout no longer holds
    if gains is not None:
        array.spec["gains"] = config.convert(list[float], gains, "array.gains")
        array.gains = np.array(array.spec["gains"])
        if (
            len(array.gains) != array.channels
            or not (np.abs(np.log10(array.gains**2 + 1e-9)) < 4).all()
        ):
            raise UserError(
                f"gains is {gains}. Give each of the {array.channels} microphones a factor near 1, "
                "not decibels. A negative one means inverted polarity."
            )
    if faces is not None:
        array.spec["faces"], array.facing = faces, _side(faces)
        normals = ambiguity(array).normals
        if len(normals) and np.abs(normals @ array.facing).max() < 0.1:
            raise UserError(
                f"faces is {faces}, but this array {ambiguity(array)}. Name one of those sides, "
                "as it is before any turn."
            )
    if not turn:
        return array
    angles = config.convert(dict[str, float], turn, "array.turn")
    for name in angles.keys() - {"yaw", "pitch", "roll"}:
        raise UserError(f"an array turns by yaw, pitch and roll in degrees, not by {name!r}.")
    turned = Turned(array, **angles)
    turned.spec = {**array.spec, "turn": angles}
    return turned


def _side(faces: Any) -> np.ndarray:
    """The unit vector that a word or three numbers stand for."""
    if isinstance(faces, str) and faces.lower() in SIDES:
        return np.array(SIDES[faces.lower()], float)
    if isinstance(faces, list | tuple):
        vector = np.array(config.convert(tuple[float, float, float], faces, "array.faces"))
        if vector.any():
            return vector / np.linalg.norm(vector)
    raise UserError(f"faces cannot be {faces!r}. Give {', '.join(SIDES)} or [x, y, z].")


def array_file_text(array: Array) -> str:
    """YAML that `load_array` reads back as this array."""
    tree = {key: value for key, value in array.spec.items() if value is not None}
    if tree["name"] in ("microphones", "capsules"):
        del tree["name"]
    return yaml.safe_dump(
        tree, sort_keys=False, default_flow_style=None if tree.keys() - {"name"} else False
    )


def array_of(audio: Audio, given: ArraySpec | None = None) -> Array | None:
    """What made a recording: the array given, the one beside it, or the one that it declares."""
    if given is None and audio.path:
        given = file_near(audio.path, ARRAY_FILE)
    if given is None:
        given = audio.declared_array or ("mono" if audio.channels == 1 else None)
    array = None if given is None else load_array(given)
    if array and array.spec["name"] == "zoom-h3-vr":
        return load_array(array.spec | {"name": audio.declared_array or "foa"})
    return array
