"""Exports with 8-bit weights and convolutions, and what that costs in accuracy."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from seldzoo.convert.onnx import Export
from seldzoo.convert.tracing import quietly
from seldzoo.events import Events
from seldzoo.inference.exported import OnnxModel
from seldzoo.inference.tagging import STEP, levelled
from seldzoo.io.audio import Audio
from seldzoo.scoring import EDITIONS, Scores
from seldzoo.scoring.blocks import BlockScorer
from seldzoo.scoring.scorers import EditionScorer

# Small layers weigh nothing, and the first one of a network is the most sensitive.
FEWEST_WEIGHTS, SHORTEST_ROW, MOST_PIECES = 8192, 24, 40
Feeds = list[dict[str, np.ndarray]]


def quantised(export: Export, recordings: Sequence[Audio]) -> Export:
    """The ranges of its activations are calibrated on recordings that are ready for its task."""

    def pieces(length: int) -> list[np.ndarray]:
        places = [(each, at) for each in recordings for at in range(0, each.length, length)]
        chosen = places[:: -(-len(places) // MOST_PIECES)]
        return [audio.read(start, start + length) for audio, start in chosen]

    windows = pieces(export.window.length * export.task.frame_samples)
    feeds = {
        "window": [{"window": each[None]} for each in windows],
        "tagger": [{"steps": levelled(each[0]).reshape(-1, STEP)} for each in pieces(16 * STEP)],
    }
    graphs = {
        name: _with_int8_weights(_with_int8_convolutions(graph, feeds.get(name, [])))
        for name, graph in export.graphs.items()
    }
    return dataclasses.replace(export, graphs=graphs)


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Feeds) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _with_int8_convolutions(model: Any, feeds: Feeds) -> Any:
    sizes = {each.name: np.prod(each.dims) for each in model.graph.initializer}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    large = [node.name for node in convolutions if sizes.get(node.input[1], 0) >= FEWEST_WEIGHTS]
    if not (large and feeds):
        return onnx.ModelProto.FromString(model.SerializeToString())
    with tempfile.TemporaryDirectory() as folder, quietly():
        onnx.save(model, before := Path(folder, "float.onnx"))
        quantization.quantize_static(
            before,
            after := Path(folder, "int8.onnx"),
            _Reader(feeds),
            op_types_to_quantize=["Conv"],
            nodes_to_quantize=large,
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(after)


def _with_int8_weights(model: Any) -> Any:
    """Other large tensors are only stored in 8 bits, with a scale for each row."""
    graph, as_tensor, node = model.graph, onnx.numpy_helper.from_array, onnx.helper.make_node
    for tensor in [*graph.initializer]:
        if tensor.data_type != onnx.TensorProto.FLOAT or np.prod(tensor.dims) < FEWEST_WEIGHTS / 4:
            continue
        row = (1, 2, 3) if len(tensor.dims) == 4 else (-1,)  # a convolution's row is a filter
        if np.prod([tensor.dims[axis] for axis in row]) < SHORTEST_ROW:
            continue
        name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
        scales = np.abs(values).max(row, keepdims=True) / 127 + np.float32(1e-30)
        tensor.CopyFrom(as_tensor(np.rint(values / scales).astype(np.int8), f"{name}.int8"))
        graph.initializer.append(as_tensor(scales, f"{name}.scales"))
        cast = node("Cast", [tensor.name], [f"{name}.steps"], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, node("Mul", [*cast.output, f"{name}.scales"], [name]))
        graph.node.insert(0, cast)
    return model


def compared(
    exact: Any, rough: OnnxModel, recordings: Sequence[Audio], labels: Sequence[Events] = ()
) -> dict[str, Scores]:
    """The int8 model's scores against the float model's answers, and each one's against labels."""
    task = rough.task
    scorer: Any = EditionScorer(EDITIONS["frames"], task.labels, "micro")
    scorer = scorer if task.is_continuous else BlockScorer(task, "micro")
    answers = {
        name: [model.predict(each, None, task.array, trust_array=True) for each in recordings]
        for name, model in (("float", exact), ("int8", rough))
    }
    pairs = {"agreement": (answers["float"], answers["int8"])}
    if any(len(task.conform(each)) for each in labels):
        pairs |= {name: ([*labels], own) for name, own in answers.items()}
    return {
        name: scorer.scores(scorer.count(*([*map(task.conform, side)] for side in sides)))
        for name, sides in pairs.items()
    }
