"""Where before what, trained end to end: one network listens in each likely direction."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.backbones.base import measure, to_label_frames
from seldzoo.batches import Batch, DataSpec
from seldzoo.batches.targets import masked_mean
from seldzoo.core import config, registry
from seldzoo.core.errors import UserError
from seldzoo.events import count_frames
from seldzoo.features.augmentation import augment
from seldzoo.features.base import Standardise
from seldzoo.features.looks import Looks, SoundField
from seldzoo.features.spectra import whole_frames
from seldzoo.heads import Detections, LabelLinear
from seldzoo.inference import Runner, Window
from seldzoo.inference.runner import Tables
from seldzoo.models.base import Model
from seldzoo.models.network import Duration, in_float32
from seldzoo.models.running import ModuleDetector
from seldzoo.task import Task

TRACKS, TAUGHT_LOOKS, SMOOTHING = 3, 4, 0.1
MARGIN = 15  # feature frames that vote, beyond those reported
REACH_S = 1.0  # from how far a frame gathers its direction
TWINS = 0.992  # the cosine of 7 degrees
OWN, FOREIGN = 2.5, 5.0  # in widths: a source nearer is the look's own, and one further is not


class Spotlight(Model):
    """For ambisonics: finds likely directions by physics, and names what a beamformer hears there.

    The network hears one source at a time, so it has only to learn what the classes sound like.

    Args:
        backbone: From `seldzoo list backbones`.
        looks: How many directions it listens to in a window.
        width_deg: How widely the bearings of one source scatter; more in reverberant rooms.
        loading: Of the MVDR beamformer. The larger, the less it minds a direction that is off.
        window_s: How much audio one pass reports on.
        context_s: How much more it hears on each side.
    """

    task_defaults = {"array": "foa"}
    defaults = {
        "backbone": {
            **{"name": "crnn", "stack": 2, "channels": [24, 48, 64, 96], "dropout": 0.05},
            **{"pools": [[1, 2], [2, 2], [1, 2], [1, 2]], "recurrent": "lstm", "layers": 1},
            **{"merge": "concatenate", "attention": 0},
        },
        "recipe": {
            **{"epochs": 20, "batch_size": 8, "chunk_s": 4.0, "validate_every": 10},
            **{"optimizer": "adamw", "learning_rate": 0.004, "weight_decay": 0.05},
            **{"schedule": "one-cycle", "clip_norm": 1.0},
            **{"speed": 0.25, "band_shift": 3, "equalise": 0.3, "masks": 1},
        },
    }

    def __init__(
        self,
        task: Task,
        backbone: config.BackboneSpec = "crnn",
        looks: Annotated[int, Field(ge=TRACKS, le=32)] = 10,
        width_deg: Annotated[float, Field(ge=2, le=15)] = 5.0,
        loading: PositiveFloat = 0.01,
        window_s: Annotated[float, Field(gt=0, le=60)] = 2.0,
        context_s: Duration = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        if not task.continuous_outputs.all():
            raise UserError("spotlight needs a direction for every class. Use swift for others.")
        self.features, self.looks = Looks(task, width_deg, loading), looks
        self.standardise = Standardise(shape := self.features.shape)
        self.backbone = registry.backbones.create(backbone, task=task, inputs=shape)
        width, self.stride = measure(self.backbone, shape)
        self.presence, self.names = (
            nn.Linear(width, self.stride),
            LabelLinear(width, 1, task.labels),
        )
        self.own, self.foreign = (math.cos(math.radians(n * width_deg)) for n in (OWN, FOREIGN))
        context = count_frames(context_s, task.frame_s)
        self.window = Window(count_frames(window_s, task.frame_s), context, context)

    def _by_label_frame(self, values: Tensor, hops: int, frames: int) -> Tensor:
        """Of (batch, look, step, value), in steps of so many feature frames."""
        step_s, flat = hops * self.features.shape.hop_s, values.flatten(0, 1)
        return to_label_frames(flat, step_s, self.task.frame_s, frames).unflatten(
            0, values.shape[:2]
        )

    def _logits(self, field: SoundField, looks: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """That a source is there (batch, look, frame), and its label (..., label)."""
        shape, recipe = self.features.shape, self.recipe
        with in_float32(looks):
            heard = self.standardise(self.features(field, looks).flatten(0, 1))
            if self.training:
                heard = augment(heard, shape, recipe.band_shift, recipe.equalise, recipe.masks)
            heard = functional.pad(heard, (0, 0, 0, -heard.shape[2] % self.stride))
        sequence = self.backbone(heard).float().unflatten(0, looks.shape[:2])
        with in_float32(looks):
            presence = self.presence(sequence).flatten(2)[..., None]
            names = self._by_label_frame(self.names(sequence)[..., 0, :], self.stride, frames)
            return self._by_label_frame(presence, 1, frames)[..., 0], names

    def forward(self, audio: Tensor, reported: slice = slice(None)) -> Detections:
        audio, frames = whole_frames(audio, self.task.frame_samples)
        field, hops = self.features.field(audio), self.task.frame_s / self.features.shape.hop_s
        first, stop, _ = reported.indices(frames)
        sought = slice(max(0, round(first * hops) - MARGIN), round(stop * hops) + MARGIN)
        looks = self.features.candidates(field, self.looks, sought)
        presence, names = self._logits(field, looks, frames)
        presence = presence.sigmoid()
        # An unbroken sound gets one name, and its direction from the frames around.
        is_on = (presence > self.threshold).float()
        sounds = (functional.pad(is_on, (1, 0))[..., :-1] != is_on).cumsum(2)
        together = (sounds[:, :, reported, None] == sounds[:, :, None]) * presence[:, :, None]
        label = (together @ names.log_softmax(3)).argmax(3)
        time = torch.arange(frames, device=audio.device) * self.task.frame_s
        nearby = torch.exp(-(((time[reported, None] - time) / REACH_S) ** 2))
        pulls = self._by_label_frame(self.features.followed(field, looks), 1, frames)
        direction = functional.normalize(
            (together * nearby) @ pulls + 1e-6 * looks[:, :, None], dim=3
        )
        return self._tracks(
            *(e.transpose(1, 2) for e in (presence[:, :, reported], label, direction))
        )

    def _tracks(self, presence: Tensor, label: Tensor, direction: Tensor) -> Detections:
        """From (batch, frame, look). Of two looks that found one source, the surer stays."""
        cosines = direction @ direction.transpose(2, 3)
        is_same = cosines > torch.where(
            label[..., None] == label[..., None, :], self.foreign, TWINS
        )
        rank = presence - 1e-6 * torch.arange(self.looks, device=presence.device)
        presence = presence * ~(is_same & (rank[..., None] < rank[..., None, :])).any(3)
        by_label = functional.one_hot(label, len(self.task.labels)) * presence[..., None]
        activity, look = by_label.transpose(2, 3).topk(TRACKS)
        chosen = functional.one_hot(look, self.looks).float() * (activity > 0)[..., None]
        return Detections(activity, chosen @ direction[:, :, None])

    def _taught(self, audio: Tensor) -> tuple[SoundField, Tensor]:
        """A few of each chunk's looks, as they all cost time and teach much the same."""
        with in_float32(audio):
            field = self.features.field(audio)
            looks = self.features.candidates(field, self.looks)
        return field, looks[:, torch.randperm(self.looks, device=audio.device)[:TAUGHT_LOOKS]]

    def loss(self, batch: Batch) -> Tensor:
        targets, (field, looks) = batch.targets, self._taught(batch.audio)
        presence, names = self._logits(field, looks, targets.active.shape[1])
        with in_float32(looks):
            directions, known = targets.direction.flatten(2, 3), targets.known[:, None, :, 0, 0]
            cosine, source = torch.einsum("bfsx,bkx->bkfs", directions, looks).max(3)
            is_own, label = cosine > self.own, source // targets.active.shape[3]
            entropy = functional.binary_cross_entropy_with_logits
            missing = entropy(presence, is_own.float(), reduction="none")
            misnamed = functional.cross_entropy(
                names.movedim(3, 1), label, reduction="none", label_smoothing=SMOOTHING
            )
            is_clear = known & (is_own | (cosine < self.foreign))
            return 4 * masked_mean(missing, is_clear) + masked_mean(misnamed, known & is_own)

    @torch.no_grad()
    def fit_statistics(self, batches: Callable[[], Iterable[Batch]]) -> None:
        if not self.standardise.is_fitted:
            heard = (self.features(*self._taught(each.audio)) for each in batches())
            self.standardise.fit(each.flatten(0, 1) for each in heard)

    def data_spec(self) -> DataSpec:
        return dataclasses.replace(super().data_spec(), tracks=TRACKS)

    def runner(self) -> Runner:
        return Runner(SpotlightDetector(self))


class SpotlightDetector(ModuleDetector):
    """Spends its looks on the frames that are reported."""

    is_thread_safe = True

    def __init__(self, spotlight: Spotlight) -> None:
        super().__init__(spotlight)
        self.batch_s /= 6

    def detect(self, windows: Any, reported: slice, tables: Tables) -> Detections:
        return self.module(self.tensor(windows).contiguous(), reported)  # type: ignore[no-any-return]
