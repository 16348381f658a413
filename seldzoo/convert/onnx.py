"""One ONNX file from a waveform of any length to detections.

The model is traced on one window, and an ONNX loop runs that over the recording as `predict`
does. Memory then stays flat, and no layer has to cope with a length that varies.
"""

import base64
import dataclasses
import json
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.batches.recipe import evaluating
from seldzoo.convert.stages import stage_facts, stage_graphs, unchanged_stages
from seldzoo.convert.tracing import traced
from seldzoo.core.errors import UserError, import_extra
from seldzoo.heads import Detections
from seldzoo.inference import Window
from seldzoo.inference.exported import Facts
from seldzoo.inference.graphs import HOST_FILE
from seldzoo.inference.windows import audible
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.models.locator import Locator
from seldzoo.models.running import ModuleDetector, card_of, runner_of
from seldzoo.task import Task

SHARED_BYTES = 512  # a stage keeps smaller weights to itself


@dataclasses.dataclass
class Export:
    """A model's graphs, as `onnx.ModelProto`s, before they are put into one file.

    Attributes:
        graphs: `window` goes from the audio of one window to its detections. Any others are the
            stages of `any-array`, with which seldzoo runs the file as it runs the model.
        window: What that graph hears and reports.
    """

    graphs: dict[str, Any]
    window: Window
    task: Task
    facts: Facts

    def file(self) -> bytes:
        """A graph from `audio` (1, channel, sample) to the fields of `Detections`."""
        onnx, stages = import_extra("onnx", "onnx"), dict(self.graphs)
        whole = onnx.ModelProto.FromString(stages.pop("window").SerializeToString())
        whole.graph.CopyFrom(_looped(onnx, whole.graph, self.task, self.window))
        whole.ClearField("metadata_props")
        body = whole.SerializeToString()  # metadata is written after it, and moves nothing
        packed = {name: _sharing(onnx, graph, body) for name, graph in stages.items()}
        facts = self.facts.model_copy(
            update={"stages": packed, "body": (len(body), zlib.crc32(body))}
        )
        texts = {key: json.dumps(value) for key, value in facts.model_dump().items()}
        onnx.helper.set_model_props(whole, texts)
        return whole.SerializeToString()  # type: ignore[no-any-return]


def facts_of(model: Any, task: Task) -> Facts:
    detector, card = runner_of(model).detector, card_of(model)
    return Facts(
        task=task.to_dict(),
        labels=[*task.labels],
        threshold=detector.threshold,
        class_thresholds=dict(detector.class_thresholds),
        model=card.spec,
        trained_on=sorted(card.trained_on),
        window=dataclasses.astuple(detector.window),
        block_frames=detector.block_frames,
        **stage_facts(model) if isinstance(model, Locator) else {},
    )


def graphs_of(model: Any, array: Array | None = None) -> Export:
    runner, has_stages = runner_of(model), isinstance(model, Locator)
    task = runner.task_on(array or runner.detector.task.array)
    detector = ModuleDetector(model) if has_stages else runner.detector
    if array and task.array != array:
        raise UserError(f"The model is built for {task.array}. Export it without --array.")
    if detector.any_array and task.array.channels == 1:
        raise UserError("An export finds sources by their direction. For mono, use predict.")
    own, margin, samples = detector.window, detector.margin, task.frame_samples
    tables = detector.tables(task.array)

    def detect(window: Any) -> Detections:
        features = detector.extract(window[0], tables)[None, :, margin * detector.steps :]
        found = detector.detect(features[:, :, : own.length * detector.steps], own.reported, tables)
        reported = window[:, :, (own.before + margin) * samples :]
        return audible(found, reported[:, :, : own.frames * samples])

    def outputs(window: Tensor) -> list[Tensor]:
        return [each for each in detect(window) if each is not None]

    shape = (1, task.array.channels, own.widened(margin).length * samples)
    noise = torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32))
    with evaluating(model):
        names = [f"window_{name}" for name, e in detect(noise)._asdict().items() if e is not None]
    graphs = {"window": traced(model, outputs, {"window": noise}, names)}
    graphs |= stage_graphs(model, [task.array], unchanged_stages(model)) if has_stages else {}
    return Export(graphs, own.widened(margin), task, facts_of(model, task))


def export(model: Any, path: PathLike, array: Array | None = None) -> None:
    """Write a graph from `audio` (1, channel, sample) to the fields of `Detections`."""
    write_bytes(path, graphs_of(model, array).file())


def _without_notes(graph: Any) -> None:
    graph.ClearField("value_info")
    for node in graph.node:
        node.ClearField("name")


def _sharing(onnx: Any, stage: Any, host: bytes) -> str:
    """A stage as text. For the weights that `host` holds too, it says only where they are."""
    stage = onnx.ModelProto.FromString(stage.SerializeToString())
    _without_notes(stage.graph)
    for tensor in stage.graph.initializer:
        if len(tensor.raw_data) >= SHARED_BYTES and (offset := host.find(tensor.raw_data)) >= 0:
            onnx.external_data_helper.set_external_data(
                tensor, HOST_FILE, offset, len(tensor.raw_data)
            )
            tensor.ClearField("raw_data")
    return base64.b64encode(zlib.compress(stage.SerializeToString(), 9)).decode()


def _looped(onnx: Any, body: Any, task: Task, window: Window) -> Any:
    helper, kinds, frame = onnx.helper, onnx.TensorProto, task.frame_samples
    node, value = helper.make_node, helper.make_tensor_value_info
    shapes = {
        each.name.removeprefix("window_"): [
            axis.dim_value for axis in each.type.tensor_type.shape.dim
        ]
        for each in body.output
    }
    body = onnx.compose.add_prefix_graph(body, "_", rename_inputs=False, rename_outputs=False)
    _without_notes(body)
    step, length = window.frames * frame, window.length * frame
    constants = {
        **{"zero": [0], "one": [1], "two": [2], "step": [step], "length": [length]},
        "frame": [frame],
        **{"step_less_one": [step - 1], "frame_less_one": [frame - 1]},
        "pads": [0, 0, window.before * frame, 0, 0, length],
        **{f"{name}_shape": [1, -1, *shape[2:]] for name, shape in shapes.items()},
    }
    body = helper.make_graph(
        [
            node("Mul", ["index", "step"], ["start"]),
            node("Add", ["start", "length"], ["stop"]),
            node("Slice", ["padded", "start", "stop", "two"], ["window"]),
            node("Identity", ["going"], ["still_going"]),
            *body.node,
        ],
        "one_window",
        [value("index", kinds.INT64, []), value("going", kinds.BOOL, [])],
        [
            value("still_going", kinds.BOOL, []),
            *(value(f"window_{n}", kinds.FLOAT, s) for n, s in shapes.items()),
        ],
        body.initializer,
    )
    nodes = [
        node("Shape", ["audio"], ["samples"], start=2),
        node("Pad", ["audio", "pads"], ["padded"]),
        node("Add", ["samples", "step_less_one"], ["whole_steps"]),
        node("Div", ["whole_steps", "step"], ["steps"]),
        node("Squeeze", ["steps"], ["windows"]),
        node("Add", ["samples", "frame_less_one"], ["whole_frames"]),
        node("Div", ["whole_frames", "frame"], ["frames"]),
        node("Loop", ["windows", ""], [f"{name}_by_window" for name in shapes], body=body),
    ]
    for name in shapes:
        nodes.append(node("Reshape", [f"{name}_by_window", f"{name}_shape"], [f"{name}_joined"]))
        nodes.append(node("Slice", [f"{name}_joined", "zero", "frames", "one"], [name]))
    return helper.make_graph(
        nodes,
        "seldzoo",
        [value("audio", kinds.FLOAT, [1, task.array.channels, "sample"])],
        [value(name, kinds.FLOAT, [1, "frame", *shape[2:]]) for name, shape in shapes.items()],
        [
            onnx.numpy_helper.from_array(np.array(each, np.int64), name)
            for name, each in constants.items()
        ],
    )
