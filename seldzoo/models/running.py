"""Any torch module as the runner's detector, and what seldzoo keeps about a module."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from seldzoo.arrays import Array
from seldzoo.batches.recipe import evaluating
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events import Events
from seldzoo.inference import Detections, Detector, Runner, Window
from seldzoo.inference.runner import MOST_WORKERS, Tables, side_by_side
from seldzoo.task import Task


@dataclass
class Card:
    """A module's task and options.

    Attributes:
        trained_on: The fingerprints of the audio that it has learnt from.
        tuned_array: The array of its last training, if that had only one.
        class_thresholds: Those of the labels that have one of their own.
        tuned_at: The model's threshold when they were chosen. Setting another overrides them.
    """

    task: Task
    spec: config.Tree
    trained_on: frozenset[str] = frozenset()
    tuned_array: Array | None = None
    class_thresholds: dict[str, float] = field(default_factory=dict)
    tuned_at: float = 0.0

    def tune(self, threshold: float, class_thresholds: dict[str, float]) -> None:
        self.tuned_at, self.class_thresholds = threshold, class_thresholds


def card_of(module: Any, task: Task | None = None, spec: config.Tree | None = None) -> Card:
    """Kept under one name of ours, since a stranger's module may have its own `spec`."""
    if "_seldzoo_card" not in vars(module):
        task = own if isinstance(own := getattr(module, "task", None), Task) else task
        if task is None:
            raise UserError(f"Keep the Task that {type(module).__name__} is given as `self.task`.")
        described = {"name": module} if isinstance(type(module), config.Configured) else spec
        trained_on = frozenset(getattr(module, "seldzoo_trained_on", ()))
        module._seldzoo_card = Card(
            task, config.storable(described or {"name": module}), trained_on
        )
        for name, value in (("task", task), ("predict", partial(_predict, module))):
            if not hasattr(module, name):
                setattr(module, name, value)
    return module._seldzoo_card  # type: ignore[no-any-return]


def build_model(spec: config.Spec, task: Task) -> Any:
    module = registry.models.create(spec, task=task)
    card_of(module, task, config.complete("models", spec))
    return module


def weights_key(module: torch.nn.Module) -> str:
    """Differs whenever its parameters do."""
    weights = (each.numpy(force=True).tobytes() for each in module.parameters())
    return hashlib.sha256(b"".join(weights)).hexdigest()


def threshold_of(module: Any) -> float:
    threshold = getattr(module, "threshold", None)
    return float(threshold) if isinstance(threshold, float | int | np.floating) else 0.5


def class_thresholds_of(module: Any) -> dict[str, float]:
    card = card_of(module)
    return card.class_thresholds if card.tuned_at == threshold_of(module) else {}


def runner_of(module: Any) -> Runner:
    return module.runner() if hasattr(module, "runner") else Runner(ModuleDetector(module))


def _predict(module: Any, *arguments: Any, **options: Any) -> Events:
    return runner_of(module).predict(*arguments, **options)


class ModuleDetector(Detector):
    """Runs a module's `forward` in evaluation mode and in float32, on its own device.

    Attributes:
        is_thread_safe: Whether several threads may call it at once.
    """

    is_thread_safe = False

    def __init__(self, module: Any) -> None:
        window = own if isinstance(own := getattr(module, "window", None), Window) else None
        super().__init__(module, card_of(module).task, window, threshold_of(module))
        self.module, self.any_array = module, getattr(module, "any_array", False)
        self.class_thresholds = class_thresholds_of(module)
        self.tuned_array = card_of(module).tuned_array
        self.batch_s = 600 if module.device.type == "cuda" else 60

    def tables(self, array: Array, pieces: Iterable[np.ndarray] = ()) -> Tables:
        tables = self.module.tables(array) if self.any_array else {}
        return {name: table.to(self.module.device) for name, table in tables.items()}

    def tensor(self, values: np.ndarray | Tensor) -> Tensor:
        return torch.as_tensor(values).to(self.module.device)

    def detect(self, windows: Any, reported: slice, tables: Tables) -> Detections:
        found = self.module(self.tensor(windows).contiguous(), **tables)
        wanted = (len(windows), windows.shape[2] // self.task.frame_samples, len(self.task.labels))
        if found.activity.shape[1] < wanted[1] or found.activity.shape[2] > wanted[2]:
            raise UserError(
                f"The model gives an activity of the shape {tuple(found.activity.shape)}. Make it "
                f"(batch, frame, label, track), which here starts with {wanted}."
            )
        return found.map(lambda each: each[:, reported])  # type: ignore[no-any-return]

    @contextmanager
    def running(self, batches: int = 1) -> Iterator[Callable[..., Iterator[Any]]]:
        """On a CPU, batches run side by side, as reading and small operations leave cores idle."""
        threads, device = torch.get_num_threads(), self.module.device.type
        workers = (
            min(threads, MOST_WORKERS, batches) if device == "cpu" and self.is_thread_safe else 1
        )
        with (
            evaluating(self.module),
            torch.autocast(device, enabled=False),
            side_by_side(workers, partial(_start_worker, threads // workers)) as map_over,
        ):
            yield map_over


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _start_worker(threads: int) -> None:
    """Unlike `torch.set_num_threads`, OpenMP's limit holds for the calling thread alone."""
    torch.set_grad_enabled(False)
    torch.get_num_threads()  # torch sets a thread up on first use, which would undo the limit
    _openmp().limit(limits=threads)
