"""Contracts of models and of the parts of a network."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from seldzoo.backbones import Backbone
from seldzoo.batches import Batch
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.deploy.checkpoint import save_model
from seldzoo.deploy.loading import load
from seldzoo.events import Events
from seldzoo.features import Features, FeatureShape
from seldzoo.heads import Detections, Head
from seldzoo.models import Model
from seldzoo.task import Task
from seldzoo.testing.contract import require, require_kind

CLASSES = ["speech", "something_else"]
SMALL_BACKBONE = {"name": "crnn", "channels": [4], "pools": [[5, 4]], "hidden": 8, "attention": 0}


def _host(task: Task, **parts: Any) -> Model:
    """A network around the part under test."""
    options = {"features": "steered", "backbone": SMALL_BACKBONE, "head": "accdoa", **parts}
    return registry.models.create("dcase-baseline", task=task, **options)  # type: ignore[no-any-return]


def _check_outputs(model: Model, audio: torch.Tensor) -> None:
    found = model(audio)
    require(isinstance(found, Detections), "Return seldzoo.heads.Detections.")
    frames = -(-audio.shape[2] // model.task.frame_samples)
    wanted = (len(audio), frames, len(model.task.labels))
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


def _check_gradients(model: Model, audio: torch.Tensor) -> None:
    length_s = audio.shape[2] / model.task.sample_rate
    events = Events(
        [0, 0], [length_s] * 2, CLASSES[0], azimuth=[10, 170], distance=2, duration_s=length_s
    )
    model.train().loss(Batch(audio, [model.task.conform(events)] * len(audio))).backward()
    for name, parameter in model.named_parameters():
        require(
            not parameter.requires_grad
            or (parameter.grad is not None and parameter.grad.isfinite().all()),
            f"{name} gets no finite gradient, which also stops training on several devices. "
            "Use it in forward, or remove it, or set requires_grad to False.",
        )


def _check_behaviour(model: Model) -> None:
    torch.manual_seed(0)
    task = model.task
    audio = 0.1 * torch.randn(
        2, task.array.channels, max(2, round(2 / task.frame_s)) * task.frame_samples
    )
    if model.phases():
        _check_gradients(model, audio)
    with model.inference(), tempfile.TemporaryDirectory() as folder:
        for each in (audio, audio[:1, :, :-1237], 0 * audio):
            _check_outputs(model, each)
        first = model(audio).activity
        require(
            torch.allclose(model(audio[:1]).activity, first[:1], atol=1e-3),
            "In evaluation mode the output is random, or depends on the rest of the batch. "
            "Check dropout, normalisation and the order of the axes.",
        )
        save_model(model, Path(folder, "model"))
        require(
            torch.allclose(load(Path(folder, "model"))(audio).activity, first, atol=1e-6),
            "The output changes when the model is saved and loaded. "
            "Keep every random or learnt tensor as a parameter or a buffer.",
        )


def check_model(spec: config.Tree) -> None:
    _, kind, options = config.split("models", spec, "model")
    require_kind(kind, Model)
    fields = {"array": "tetra"} | kind.preferred_task(options)
    localized = [*fields["localize"]] if isinstance(fields.get("localize"), dict) else CLASSES
    fields.pop("only_named", None)
    classes = [*dict.fromkeys(filter(None, [*localized, fields.get("other")]))]
    _check_behaviour(registry.models.create(spec, task=Task(classes, **fields)))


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
    with model.inference():
        _check_outputs(
            model, 0.1 * torch.randn(1, model.task.array.channels, model.task.sample_rate)
        )
