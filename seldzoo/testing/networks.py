"""Contracts of models and of the parts of a network."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule

from seldzoo.backbones import Backbone
from seldzoo.batches import DataSpec, Recipe, Recording
from seldzoo.batches.recipe import evaluating
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.data.chunks import Chunks, Plan
from seldzoo.events import Events
from seldzoo.features import Features, FeatureShape
from seldzoo.heads import Detections, Head
from seldzoo.io.audio import Samples
from seldzoo.models import Model
from seldzoo.models.base import phases
from seldzoo.models.running import build_model, card_of
from seldzoo.models.saving import load, save
from seldzoo.task import Task
from seldzoo.testing.contract import require, require_kind
from seldzoo.training.assembly import preferred_task

CLASSES = ["speech", "something_else"]
SMALL_BACKBONE = {"name": "crnn", "channels": [4], "pools": [[5, 4]], "hidden": 8, "attention": 0}


def _host(task: Task, **parts: Any) -> Model:
    """A network around the part under test."""
    options = {"features": "steered", "backbone": SMALL_BACKBONE, "head": "accdoa", **parts}
    return registry.models.create("dcase-baseline", task=task, **options)  # type: ignore[no-any-return]


def _check_outputs(model: Any, audio: torch.Tensor) -> None:
    found = model(audio)
    require(isinstance(found, Detections), "Return seldzoo.heads.Detections.")
    frames = -(-audio.shape[2] // card_of(model).task.frame_samples)
    wanted = (len(audio), frames, len(card_of(model).task.labels))
    require(
        found.activity.ndim == 4 and found.activity.shape[:3] == wanted,
        f"For {audio.shape[2]} samples the activity has the shape {tuple(found.activity.shape)}. "
        f"Make it (batch, frame, label, track), starting with {wanted}; a started frame counts.",
    )
    require(
        all(each is None or each.isfinite().all() for each in found),
        "The output has NaN or infinity, for noise or for silence. Guard logarithms and divisions.",
    )
    require(0 <= found.activity.min() <= found.activity.max() <= 1, "Keep activity within 0 to 1.")
    require(
        found.direction is None or found.direction.shape == (*found.activity.shape, 3),
        "Give direction the shape (batch, frame, label, track, xyz).",
    )


def _check_gradients(model: Any, audio: torch.Tensor) -> None:
    task = card_of(model).task
    events = Events([0, 0], [2, 2], task.classes[0], azimuth=[10, 170], distance=2)
    recording = Recording(
        "noise", Samples(audio[0].numpy(), task.sample_rate), events, task.array, "", True
    )
    spec = DataSpec.of(model, task)
    spec = dataclasses.replace(spec, recipe=Recipe(chunk_s=recording.audio.duration_s), cache=None)
    batch = Chunks(spec, [recording]).batch(Plan(np.zeros((2, 2), int), np.zeros((0, 2), int)))
    model.train()
    loss = model.loss(batch) if isinstance(model, Model) else model.training_step(batch, 0)
    (loss["loss"] if isinstance(loss, dict) else loss).backward()
    for name, parameter in model.named_parameters():
        require(
            not parameter.requires_grad
            or (parameter.grad is not None and parameter.grad.isfinite().all()),
            f"{name} gets no finite gradient, which also stops training on several devices. "
            "Use it in forward, or remove it, or set requires_grad to False.",
        )


@torch.random.fork_rng([])
def _check_behaviour(model: Any) -> None:
    torch.manual_seed(0)
    task = card_of(model).task
    audio = 0.1 * torch.randn(
        2, task.array.channels, max(2, round(2 / task.frame_s)) * task.frame_samples
    )
    if phases(model) and model.automatic_optimization:
        _check_gradients(model, audio)
    with evaluating(model), tempfile.TemporaryDirectory() as folder:
        for each in (audio, audio[:1, :, :-1237], 0 * audio):
            _check_outputs(model, each)
        first = model(audio).activity
        require(
            torch.allclose(model(audio[:1]).activity, first[:1], atol=1e-3),
            "In evaluation mode the output is random, or depends on the rest of the batch. "
            "Check dropout, normalisation and the order of the axes.",
        )
        save(model, Path(folder, "model"))
        require(
            torch.allclose(load(Path(folder, "model"))(audio).activity, first, atol=1e-6),
            "The output changes when the model is saved and loaded. "
            "Keep every random or learnt tensor as a parameter or a buffer.",
        )


def check_model(spec: config.Tree) -> None:
    _, kind, options = config.split("models", spec, "model")
    require(issubclass(kind, LightningModule), "Make it a lightning.LightningModule.")
    fields: dict[str, Any] = {"array": "tetra"} | preferred_task(kind, options)
    localized = [*fields["localize"]] if isinstance(fields.get("localize"), dict) else CLASSES
    fields = {key: value for key, value in fields.items() if key in config.options(Task)}
    classes = [*dict.fromkeys(filter(None, [*localized, fields.get("other")]))]
    _check_behaviour(build_model(spec, Task(classes, **fields)))


def check_features(spec: config.Tree) -> None:
    refusals = []
    for array in ("foa", "tetra", "stereo"):
        task = Task(CLASSES, array)
        try:
            features = registry.features.create(spec, task=task)
        except UserError as refusal:
            refusals.append(str(refusal))
            continue
        require_kind(type(features), Features)
        require(hasattr(features, "shape"), "Set self.shape to a seldzoo.features.FeatureShape.")
        shape, found = features.shape, features(torch.randn(2, task.array.channels, 24001))
        require(
            found.ndim == 4
            and (*found.shape[:2], found.shape[3]) == (2, shape.channels, shape.bands)
            and abs(found.shape[2] - 1 / shape.hop_s) <= 2,
            f"One second gives the shape {tuple(found.shape)}, but self.shape is {shape}. "
            "Return (batch, channel, frame, band) as it declares.",
        )
        _check_behaviour(_host(task, features=spec))
    require(len(refusals) < 3, f"It takes none of foa, tetra and stereo. {' '.join(refusals)}")


def check_backbone(spec: config.Tree) -> None:
    task, shape = Task(CLASSES, "foa"), FeatureShape(7, 64, 0.02)
    backbone = registry.backbones.create(spec, task=task, inputs=shape)
    require_kind(type(backbone), Backbone)
    require(hasattr(backbone, "width"), "Set self.width to the size of each output frame.")
    for frames in (200, 137):
        found = backbone.eval()(torch.randn(2, shape.channels, frames, shape.bands))
        require(
            found.ndim == 3 and found.shape[::2] == (2, backbone.width),
            f"The output has the shape {tuple(found.shape)}. "
            f"Return (batch, frame, width), where self.width is {backbone.width}.",
        )
        require(
            abs(found.shape[1] - frames / backbone.stride) <= 1,
            f"{frames} frames become {found.shape[1]}, but self.stride is {backbone.stride}. "
            "Set it to the frames of input for each frame of output.",
        )
    _check_behaviour(_host(task, backbone=spec))


def check_head(spec: config.Tree) -> None:
    model = _host(Task(CLASSES, "foa"), head=spec)
    require_kind(type(model.head), Head)
    _check_behaviour(model)


def check_checkpoint(spec: config.Tree) -> None:
    model = load(spec["name"])
    with evaluating(model):
        _check_outputs(
            model, 0.1 * torch.randn(1, model.task.array.channels, model.task.sample_rate)
        )
