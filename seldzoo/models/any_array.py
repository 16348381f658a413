"""The pretrained model: the locator, and a tagger that names what it finds."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from seldzoo.arrays import ArraySpec
from seldzoo.backbones.mono_cnn import HOP, SAMPLE_RATE, STRIDE
from seldzoo.batches import Batch, Targets
from seldzoo.batches.targets import masked_mean
from seldzoo.core import config
from seldzoo.core.errors import UserError
from seldzoo.events.classes import OTHER, canonical
from seldzoo.inference import Detections, Window
from seldzoo.inference.naming import renamed, task_named_by
from seldzoo.inference.sources import SourceRunner
from seldzoo.inference.tagging import GROUPS, THRESHOLD, UNASKED_PRIOR, Namer, Tagger
from seldzoo.io.files import PathLike
from seldzoo.models.locator import LEVELS, Locator, LocatorDetector, distances
from seldzoo.models.running import ModuleDetector, card_of
from seldzoo.models.tagger import NetworkTagger, TaggerNetwork
from seldzoo.task import Task

SLOTS = 5  # the places that `forward` names in one pass, and the sources that a chunk teaches
SAME_PLACE, MASK_SHARPNESS, POOLED_FRAMES = 0.35, 12.0, 31
TUNING = {"epochs": 10, "learning_rate": 0.01, "batch_size": 4, "trim": 0.0, "validate_every": 2}


class AnyArray(Locator):
    """Locates sources on any array, then tracks, separates and names them.

    `forward`, which training and export use, has no tracker. It separates more roughly than
    `predict`, by which beam is strongest in each band.

    Args:
        known: The classes of the pretrained tagger. Those that the task lacks stay, as `other`.
        name_threshold: The score below which a source is `other`.
        trains_all: Whether the locator and the whole tagger learn, or only the layer that names.
    """

    task_defaults = {"sample_rate": SAMPLE_RATE, "frame_s": 0.1, "array": "foa"}
    task_defaults |= {"other": OTHER, "keeps_other": True}
    members: Tensor  # which of the tagger's classes (label, class) each label stands for
    chosen_namer: Namer | None

    def __init__(
        self,
        task: Task,
        known: tuple[str, ...] = (),
        name_threshold: config.Share = THRESHOLD,
        trains_all: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(task, **options)
        if task.sample_rate != SAMPLE_RATE or task.labels != task.classes:
            raise UserError("any-array listens at 16 kHz and has no sectors. Use swift for others.")
        taken = {OTHER, *map(canonical, known), *(GROUPS if known else ())}
        self.tagger = TaggerNetwork(known, [n for n in task.classes if canonical(n) not in taken])
        self.name_threshold, self.trains_all = name_threshold, trains_all
        self.window, self.chosen_namer = Window(50, 20, 10), None
        self.requires_grad_(trains_all).tagger.classify.requires_grad_(True)
        namer = self.namer()
        members = torch.zeros(len(task.classes), namer.members.shape[1])
        members[[*map(task.classes.index, namer.classes[:-1])]] = torch.from_numpy(namer.members)
        self.register_buffer("members", members, persistent=False)

    @classmethod
    def of(cls, locator: Locator, tagger: TaggerNetwork) -> "AnyArray":
        """A trained locator and a trained tagger as one model, whose last layer can be tuned."""
        namer = Namer(NetworkTagger(tagger, THRESHOLD))
        task = task_named_by(namer, locator.task)
        options = {key: value for key, value in locator.spec.items() if key != "name"}
        options["recipe"] = TUNING
        model = cls(task, tagger.known, trains_all=False, **options)
        model.load_state_dict(locator.state_dict() | tagger.state_dict(prefix="tagger."))
        card_of(model).trained_on = card_of(locator).trained_on
        return model

    def namer(self) -> Namer:
        return self.chosen_namer or Namer(
            NetworkTagger(self.tagger, self.name_threshold), self.task.classes
        )

    def naming(
        self,
        tagger: config.Spec | Tagger | None = None,
        classes: Sequence[str] | None = None,
        examples: PathLike | None = None,
        array: ArraySpec | None = None,
        trust_array: bool = False,
    ) -> "AnyArray":
        """The same locator with other names, for `predict` and streams.

        Args:
            tagger: A name from `seldzoo list taggers`, a tree with its options, or a `Tagger`.
            classes: Choose among these alone. Anything else is `other`.
            examples: A folder to name sources by. It has a few clips of each class in `<class>/`,
                or recordings that each have a label file.
            array: What made those recordings, if they do not say.
            trust_array: Take them as the array's, even if they do not sound like it.
        """
        model = copy.copy(self)
        model.chosen_namer = renamed(self.runner(), tagger, classes, examples, array, trust_array)
        model.task = task_named_by(model.chosen_namer, self.task)
        card = vars(model)["_seldzoo_card"] = dataclasses.replace(card_of(self), task=model.task)
        card.trained_on |= model.chosen_namer.tagger.trained_on
        return model

    def runner(self) -> SourceRunner:
        return SourceRunner(ModuleDetector(self), LocatorDetector(self), self.namer())

    def train(self, mode: bool = True) -> "AnyArray":
        super().train(mode)
        self.tagger.embed.train(mode and self.trains_all)
        return self

    def _embeddings(
        self, audio: Tensor, cells: Tensor, active: Tensor, beams: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each slot's embeddings (batch, slot, frame, width), and their weights.

        Args:
            active: Whether each slot sounds (batch, slot, frame).
            beams: The beam that points at it (batch, slot, frame).
        """
        held = functional.max_pool1d(functional.pad(active, (3, 1)), 5, 1)[..., None]
        powers = cells[:, LEVELS + 1 :].gather(
            1, beams[..., None].expand(-1, -1, -1, cells.shape[3])
        )
        masks = (MASK_SHARPNESS * powers + 20 * held).softmax(1) * held
        mel = self.tagger.embed.mel_power(audio[:, 0])
        frames = torch.arange(int(mel.shape[1]), device=mel.device) * HOP // self.task.frame_samples
        masks = masks[:, :, frames.clamp(max=int(masks.shape[2]) - 1)].repeat_interleave(2, 3)
        steps, weights = self.tagger.embed((mel[:, None] * masks).flatten(0, 1))
        at = torch.arange(int(active.shape[2]), device=mel.device) * self.task.frame_samples
        at = (at // (HOP * STRIDE)).clamp(max=int(steps.shape[1]) - 1)
        shape = (-1, int(active.shape[1]))
        return steps[:, at].unflatten(0, shape), weights[:, at, None].unflatten(0, shape) * held

    def forward(self, audio: Tensor, **tables: Tensor) -> Detections:
        if self.chosen_namer:
            raise UserError("A model with other names serves `predict` and streams alone.")
        tables = tables or self.own_tables()
        cells = self.features.extract(audio, **tables)
        found = self.decode(cells, tables)
        activity, direction = found.activity[:, :, 0], found.direction[:, :, 0]
        apart = distances(direction @ tables["metric"], tables["places"])
        left, owned = (activity > self.threshold / 2).float(), []
        for _ in range(SLOTS):
            near = (SAME_PLACE - apart).relu() * left[..., None]
            place = (near * activity[..., None]).sum((1, 2)).argmax(1)
            chosen = functional.one_hot(place, int(apart.shape[3])).float()[:, None, :, None]
            owned.append(((near @ chosen)[..., 0] > 0).float())
            left = left - owned[-1]
        owners = torch.stack(owned, 1)  # (batch, slot, frame, track)
        beams = (owners * apart.argmin(3)[:, None]).amax(3).long()
        steps, weights = self._embeddings(audio, cells, owners.amax(3), beams)
        sums = torch.cat([self.tagger.classify(steps)[..., 0, :] * weights, weights], 3)
        sums = functional.avg_pool2d(sums, (POOLED_FRAMES, 1), 1, (POOLED_FRAMES // 2, 0))
        scores = (sums[..., :-1] / (sums[..., -1:] + 1e-9)).softmax(3) @ self.members.T
        scores = scores / (UNASKED_PRIOR + (1 - UNASKED_PRIOR) * scores.sum(3, keepdim=True))
        scores = torch.einsum("bsfl,bsft->bflt", scores, owners)
        scores = scores + self.name_threshold * (self.members.sum(1, keepdim=True) == 0)
        is_named = functional.one_hot(scores.argmax(2), len(self.task.labels)).transpose(2, 3)
        return Detections(found.activity * is_named, found.direction.expand(*is_named.shape, 3))

    def loss(self, batch: Batch) -> Tensor:
        targets, tables = batch.targets, batch.tables or self.own_tables()
        with torch.autocast("cuda" if batch.audio.is_cuda else "cpu", enabled=False):
            cells = self.features.extract(batch.audio, **tables)
            naming = self._naming_loss(batch.audio, cells, targets, tables)
            return naming + (self.locating_loss(cells, targets, tables) if self.trains_all else 0)

    def _naming_loss(
        self, audio: Tensor, cells: Tensor, targets: Targets, tables: dict[str, Tensor]
    ) -> Tensor:
        active = (targets.active * targets.known).flatten(2).transpose(1, 2)
        frames, slots = active.sum(2).topk(min(SLOTS, active.shape[1]))
        items = torch.arange(len(slots), device=slots.device)[:, None]
        direction = targets.direction.flatten(2, 3).transpose(1, 2)[items, slots]
        beams = distances(direction @ tables["metric"], tables["places"]).argmin(3)
        steps, weights = self._embeddings(audio, cells, active[items, slots], beams)
        heard = (steps * weights).sum(2) / (weights.sum(2) + 1e-9)
        unasked = 1 - self.members.amax(0)
        wanted = self.members[slots // targets.active.shape[3]]
        wanted = torch.where(wanted.sum(2, keepdim=True) > 0, wanted, unasked)
        shares = self.tagger.classify(functional.dropout(heard, 0.2))[..., 0, :].softmax(2)
        surprise = -((shares * wanted).sum(2) + 1e-6).log()
        loss = masked_mean(surprise, (frames > 0) & (wanted.sum(2) > 0))
        if self.tagger.known:
            rehearsed = self.tagger.classify(self.tagger.rehearsal())[:, 0].log_softmax(1)
            loss = loss - rehearsed.diagonal().mean()
        return loss
