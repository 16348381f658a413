"""ONNX graphs as the runner's detectors and taggers."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime

from seldzoo.arrays import Array
from seldzoo.arrays.beams import map_tables
from seldzoo.inference.detections import Detections
from seldzoo.inference.locating import WINDOW, Locating, Memory, unnamed
from seldzoo.inference.runner import MOST_WORKERS, Detector, Tables, side_by_side
from seldzoo.inference.tagging import StepTagger
from seldzoo.inference.windows import Window
from seldzoo.task import Task

HOST_FILE = "export"  # what a stage of an export calls the file that holds its weights
LONGEST_INPUT_S = 120


class Graph:
    """A graph that is loaded on first use. It runs on the calling thread, and several may call.

    Args:
        content: The bytes of an ONNX file.
        host: Those of the file that it takes weights from, if any.
    """

    def __init__(self, content: bytes, host: bytes = b"") -> None:
        self.content, self.host = content, host

    @cached_property
    def session(self) -> Any:
        return self._opened(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)

    def metadata(self) -> dict[str, str]:
        session = self._opened(onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
        return session.get_modelmeta().custom_metadata_map  # type: ignore[no-any-return]

    def _opened(self, optimisation: Any) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = optimisation
        if self.host:
            options.add_external_initializers_from_files_in_memory(
                [HOST_FILE], [self.host], [len(self.host)]
            )
        onnxruntime.disable_telemetry_events()
        return onnxruntime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    @cached_property
    def inputs(self) -> dict[str, list[Any]]:
        """The shape of each."""
        return {each.name: each.shape for each in self.session.get_inputs()}

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.content + self.host).hexdigest()

    def __call__(self, **offered: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, {name: offered[name] for name in self.inputs})  # type: ignore[no-any-return]


class _OnThreads(Detector):
    def running(self, batches: int = 1) -> AbstractContextManager[Callable[..., Iterator[Any]]]:
        asked = os.environ.get("OMP_NUM_THREADS", "") if batches > 1 else "1"
        cores = int(asked) if asked.isdecimal() else os.cpu_count() or 1
        return side_by_side(min(cores, MOST_WORKERS, batches))


class GraphDetector(_OnThreads):
    """An export's own graph, which cuts its input into windows of `own` as `predict` does."""

    batch_s = 0.0

    def __init__(self, graph: Graph, task: Task, own: Window | None, threshold: float) -> None:
        super().__init__(self._detect, task, own, threshold)
        self.graph = graph

    def window_for(self, frames: int) -> Window:
        return self.window.repeated(frames, LONGEST_INPUT_S / self.task.frame_s)

    def _detect(self, audio: np.ndarray) -> Detections:
        found = [self.graph(audio=np.ascontiguousarray(each[None])) for each in audio]
        return Detections(*map(np.concatenate, zip(*found, strict=True)))


class GraphLocator(Locating, _OnThreads):
    """The stages `locator`, and `features` or for a coincident array `coincident_features`.

    Args:
        design: The arguments of `map_tables`, after the array.
    """

    batch_s = 30.0

    def __init__(
        self, stages: dict[str, Graph], design: Sequence[Any], task: Task, threshold: float
    ) -> None:
        super().__init__(None, unnamed(task), WINDOW, threshold)
        self.stages, self._design = stages, (tuple(design[0]), *design[1:])

    @property
    def key(self) -> str:
        return self.stages["locator"].key

    def tables(self, array: Array, pieces: Iterable[np.ndarray] = ()) -> Tables:
        tables = map_tables(array, *self._design)
        return tables | feature_inputs(tables, self._design[0])

    def extract(self, audio: np.ndarray, tables: Tables) -> np.ndarray:
        frames = audio.reshape(len(audio), -1, self.task.frame_samples)
        return self.stages[features_stage(tables)](frames=frames, **tables)[0].transpose(2, 0, 1)

    def locate(
        self, cells: np.ndarray, reported: np.ndarray, tables: Tables, past: Memory
    ) -> tuple[Detections, Memory]:
        graph = self.stages["locator"]
        if past.sums is None:
            directions = len(tables["places"])
            last = {"votes": directions, "sums": directions + 1}
            shapes = {name: graph.inputs[name] for name in Memory._fields}
            past = Memory(
                *(np.empty((1, 0, *s[2:-1], last.get(n, s[-1])), "f4") for n, s in shapes.items())
            )
        activity, direction, *kept = graph(
            cells=cells[0].transpose(1, 2, 0), reported=reported, **tables, **past._asdict()
        )
        return Detections(activity, direction), Memory(*kept)


def feature_inputs(tables: Tables, bins_by_band: Sequence[int]) -> Tables:
    """The tables of the features' stage, with a matrix of beams for each band if they differ."""
    beams, shared = tables["beams"], {name: tables[name] for name in ("whitening", "flattening")}
    if len(beams) == 1:
        return shared | {"beams": beams}
    bands = enumerate(np.split(beams, np.cumsum(bins_by_band)[:-1]))
    return shared | {f"beams{at}": each.reshape(-1, each.shape[2]) for at, each in bands}


def features_stage(tables: Tables) -> str:
    return "coincident_features" if len(tables["beams"]) == 1 else "features"


class GraphTagger(StepTagger):
    def __init__(self, graph: Graph, classes: Sequence[str], threshold: float) -> None:
        super().__init__(classes, threshold)
        self.graph = graph

    @property
    def key(self) -> str:  # type: ignore[override]
        return self.graph.key

    def heard(self, steps: np.ndarray) -> Sequence[np.ndarray]:
        return self.graph(steps=steps)
