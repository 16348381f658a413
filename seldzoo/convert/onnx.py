"""One ONNX file from a waveform of any length to detections.

The model is traced on one window, and an ONNX loop runs that over the recording as `predict`
does. Memory then stays flat, and no layer has to cope with a length that varies.
"""

import io
import json
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seldzoo.arrays import Array
from seldzoo.batches.recipe import evaluating
from seldzoo.core.errors import UserError, import_extra
from seldzoo.heads import Detections
from seldzoo.inference import Detector, Window
from seldzoo.inference.windows import audible
from seldzoo.io.files import PathLike, write_bytes
from seldzoo.models.running import card_of, runner_of
from seldzoo.task import Task

OPSET = 18


class _OneWindow(nn.Module):
    def __init__(self, model: nn.Module, detector: Detector, task: Task) -> None:
        super().__init__()
        self.model, self.detector, self.tables = model, detector, detector.tables(task.array)

    def forward(self, window: Tensor) -> tuple[Tensor, ...]:
        return tuple(each for each in self.detect(window) if each is not None)

    def detect(self, audio: Any) -> Detections:
        detector, window, samples = (
            self.detector,
            self.detector.window,
            self.detector.task.frame_samples,
        )
        features = detector.extract(audio[0], self.tables)[None]
        features = features[:, :, detector.margin * detector.steps :][
            :, :, : window.length * detector.steps
        ]
        reported = audio[:, :, (window.before + detector.margin) * samples :][
            :, :, : window.frames * samples
        ]
        return audible(detector.detect(features, window.reported, self.tables), reported)


def export(model: Any, path: PathLike, array: Array | None = None) -> None:
    """Write a graph from `audio` (1, channel, sample) to the fields of `Detections`."""
    onnx, runner, traced = import_extra("onnx", "onnx"), runner_of(model), io.BytesIO()
    task, detector = runner.task_on(array or runner.detector.task.array), runner.detector
    if array and task.array != array:
        raise UserError(f"The model is built for {task.array}. Export it without --array.")
    if detector.any_array and task.array.channels == 1:
        raise UserError("An export finds sources by their direction. For mono, use predict.")
    window, one_window = detector.window.widened(detector.margin), _OneWindow(model, detector, task)
    noise = np.random.default_rng(0).normal(
        size=(1, task.array.channels, window.length * task.frame_samples)
    )
    example = torch.from_numpy(noise).float()
    with evaluating(one_window), warnings.catch_warnings(action="ignore"):
        found = one_window.detect(example)
        shapes = {name: each.shape for name, each in found._asdict().items() if each is not None}
        try:
            torch.onnx.export(
                one_window,
                (example,),
                traced,  # type: ignore[arg-type]
                input_names=["window"],
                output_names=[f"window_{name}" for name in shapes],
                opset_version=OPSET,
                dynamo=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(
                f"This model does not export. {str(error).partition('.')[0]}."
            ) from None
    graph = onnx.load_from_string(traced.getvalue())
    graph.graph.CopyFrom(_looped(onnx, graph.graph, task, window, shapes))
    facts = {
        "task": task.to_dict(),
        "labels": task.labels,
        "threshold": detector.threshold,
        "model": card_of(model).spec,
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})
    write_bytes(path, graph.SerializeToString())


def _looped(onnx: Any, body: Any, task: Task, window: Window, shapes: dict[str, Any]) -> Any:
    helper, kinds, frame = onnx.helper, onnx.TensorProto, task.frame_samples
    node, value = helper.make_node, helper.make_tensor_value_info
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
