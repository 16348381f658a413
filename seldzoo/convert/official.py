"""Weights trained by the official DCASE baselines of 2023 to 2025, as a seldzoo model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.core import limits, registry
from seldzoo.core.errors import UserError
from seldzoo.core.progress import track
from seldzoo.events.classes import STARSS
from seldzoo.io.audio_files import AudioFile, find_audio
from seldzoo.models import Network
from seldzoo.task import Task

_SCALAR = np.float64(0).__reduce__()[0]
_NUMPY_SCALARS: list[Any] = [_SCALAR, (_SCALAR, "numpy.core.multiarray.scalar"), np.dtype]
_NUMPY_SCALARS += [np.dtypes.Float32DType, np.dtypes.Float64DType]
RENAMES = [
    (r"conv_block_list\.(\d+)", lambda found: f"backbone.front.{int(found[1]) // 3}"),
    (r"conv_blocks", "backbone.front"),
    (r"\.bn\.", ".norm."),
    (r"^gru", "backbone.recurrent.0"),
    (r"mhsa_block_list|mhsa_layers", "backbone.attention"),
    (r"in_proj_", "project."),
    (r"out_proj", "combine"),
    (r"layer_norm_list|layer_norms", "backbone.norms"),
    (r"fnn_list\.0", "head.hidden"),
    (r"fnn_list\.1", "head.output"),
]


def _read(path: Path) -> tuple[dict[str, Tensor], bool]:
    """The tensors under our names, and whether they are 2025's."""
    if not path.is_file() or path.stat().st_size > limits.CHECKPOINT_BYTES:
        raise UserError(f"{path}: there is no such file of weights. Check the path.")
    try:
        # 2025's file also holds its best scores, as NumPy numbers.
        with torch.serialization.safe_globals(_NUMPY_SCALARS):
            saved = torch.load(path, "cpu", weights_only=True)
        saved = saved.get("seld_model", saved)
        saved["fnn_list.1.weight"], saved["gru.weight_ih_l0"]
        # A view can claim any size.
        if sum(tensor.numel() for tensor in saved.values()) > path.stat().st_size:
            raise ValueError
    except Exception:
        raise UserError(
            f"{path}: this is no state dict of the official baseline. Give the .h5 or .pth file "
            "that its training wrote."
        ) from None
    renamed = {}
    for key, tensor in saved.items():
        for pattern, replacement in RENAMES:
            key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
        renamed[key] = tensor
    return renamed, "conv_blocks.0.conv.weight" in saved


def import_weights(
    path: Path, array: Array, statistics_from: Path | None, classes: Sequence[str] = STARSS
) -> Network:
    """The official weights as `dcase-baseline`.

    The 2023 and 2024 baselines keep their feature statistics apart from the weights, so these are
    fitted again on the audio in `statistics_from`. The 2025 baseline has none.
    """
    weights, is_2025 = _read(path)
    values, remainder = divmod(len(weights["head.output.bias"]), len(classes))
    if remainder or values not in ((3, 9) if is_2025 else (3, 4, 9, 12)):
        raise UserError(
            f"{path}: its {len(weights['head.output.bias'])} outputs do not suit {len(classes)} "
            "classes. Give their number or their names with --classes."
        )
    tracks = 3 if values >= 9 else 1
    head = {"name": "multi-accdoa", "tracks": tracks, "distance": values % 4 == 0}
    features = "intensity" if array.positions is None else "gcc-phat"
    if is_2025:
        features, head = "log-mel", head | {"distance": True, "bounded": True}
        for key in ("head.output.weight", "head.output.bias"):  # x, y and distance, but no z
            rows = weights[key].unflatten(0, (tracks, 3, -1))
            weights[key] = torch.cat([rows[:, :2], 0 * rows[:, :1], rows[:, 2:]], 1).flatten(0, 2)
    elif features == "gcc-phat" and weights["backbone.front.0.conv.weight"].shape[1] == 7:
        features = "salsa-lite"
    floor = {} if features == "salsa-lite" else {"floor": "recording"}
    task = Task(classes, array)
    model: Network = registry.models.create(
        "dcase-baseline", task=task, features={"name": features, **floor}, head=head
    )
    try:
        model.load_state_dict(
            {f"standardise.{k}": v for k, v in model.standardise.state_dict().items()} | weights
        )
    except RuntimeError:
        raise UserError(
            f"{path}: these weights do not fit the audio-only baseline on {array}. "
            "Check --array: foa, tetra or stereo."
        ) from None
    if is_2025:
        model.standardise.is_fitted.fill_(True)
    elif statistics_from is None:
        raise UserError(
            "These weights need --statistics-from: the audio that they were trained on."
        )
    else:
        model.standardise.fit(_features(model, statistics_from))
    return model.eval()


def _features(model: Network, folder: Path) -> Iterator[Tensor]:
    paths = find_audio(folder)
    formats = {part[:3] for path in paths for part in path.relative_to(folder).parent.parts}
    if not paths or {"foa", "mic"} <= formats:
        raise UserError(
            f"{folder}: it must hold audio of one format. Name a folder such as foa_dev."
        )
    for path in track(paths, "Fitting the feature statistics", len(paths)):
        _, audio = model.runner().prepare(AudioFile(path), None, model.task.array, True)
        if audio.length:
            yield model.features(torch.from_numpy(audio.read())[None])
