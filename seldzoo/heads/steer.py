"""Mask and steer: the network says which cells are a class's, and physics where they point."""

import itertools
from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from seldzoo.batches.targets import Targets, masked_mean
from seldzoo.core.config import Share
from seldzoo.core.errors import UserError
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.heads.mean_shift import DoaPoints
from seldzoo.inference.detections import SAME_PLACE, Detections
from seldzoo.task import Task

MASK_BANDS = 16
POINT_BANDS = 32
CELLS_AT_ONCE = 128  # on a CPU, their points stay in its cache
MATCHED = 0.35  # the chord of 20 degrees
PEAK_WEIGHT = 0.02
PEAK_FEATURES = 6
SEARCH_S = 0.1  # directions are sought at most this often


class Evidence(NamedTuple):
    """What the network says of a window, before any direction is sought."""

    classes: Tensor  # (batch, frame, label, value): distance, a logit, and one for each track
    masks: Tensor  # logits (batch, frame, label, mask band)
    points: Tensor  # weighted direction vectors (batch, frame, xyz, point band)


class Steer(Head):
    """Directions as the peaks of masked direction vectors. It needs `steered` or `beams`.

    For each sounding class and frame, the vectors of nearby frames are weighted by a fine mask
    for direct sound and a coarse mask for the class. Mean shift finds their strongest peak, then
    the strongest of what that leaves, and so on; a small network decides which peaks are sources.

    Args:
        tracks: The most sources of one class at once.
        distance: Whether to estimate distances.
        reach_s: How far before and after a frame its direction is gathered from.
        direction_weight: Of the directions' error in the loss.
        faint: No direction is sought for a class, or after a source, less likely than this.
        seeds: Start each search from the most crowded of this many strongest vectors, and not
            from their mean. It tells sources apart better, given the sharp vectors of `beams`.
    """

    learns_sectors = False  # a sector is a label, and the labels' network knows no direction
    offsets: Tensor
    orders: Tensor
    precise: Tensor

    def __init__(
        self,
        task: Task,
        inputs: HeadInputs,
        tracks: Annotated[int, Field(ge=1, le=4)] = 3,
        distance: bool = True,
        reach_s: Annotated[float, Field(ge=0, le=5)] = 1.2,
        direction_weight: NonNegativeFloat = 0.1,
        faint: Share = 0.02,
        seeds: Annotated[int, Field(ge=0, le=32)] = 0,
    ) -> None:
        super().__init__()
        shape = inputs.features
        self.hops = round(task.frame_s / shape.hop_s)
        if (
            not shape.steered
            or shape.bands % POINT_BANDS
            or abs(self.hops * shape.hop_s - task.frame_s) > 1e-9
        ):
            raise UserError(
                f"The steer head needs --model.features steered or beams, with a multiple of "
                f"{POINT_BANDS} bands and a hop that divides the label frame."
            )
        self.tracks, self.has_distance, self.direction_weight = tracks, distance, direction_weight
        self.faint, self.seeds = faint, seeds
        self.frames_a_search = max(1, int(SEARCH_S / task.frame_s + 1e-6))
        self.classes = LabelLinear(inputs.width, 2 + tracks, task.labels)
        self.masks = LabelLinear(inputs.width, MASK_BANDS, task.labels)
        with torch.no_grad():
            starts = torch.tensor([0, -2, 2] + [-2] * (tracks - 1))
            self.classes.bias.copy_(starts.repeat_interleave(len(task.labels)))
        self.directness = nn.Parameter(
            torch.tensor([0.0, 0.1, 0.1, 0.7])[:, None, None].repeat(1, 1, shape.bands)
        )
        reach = round(reach_s / task.frame_s)
        self.register_buffer("offsets", torch.arange(-reach, reach + 1), persistent=False)
        self.recency = nn.Parameter(-((self.offsets / (reach + 1)) ** 2))
        self.sharpness = nn.Parameter(torch.tensor(1.2 if seeds else 0.85))
        self.verdicts = nn.ModuleList(  # a peak classifier for each track; checkpoints fix the name
            nn.Sequential(nn.Linear(PEAK_FEATURES, 16), nn.Tanh(), nn.Linear(16, 1))
            for _ in range(tracks)
        )
        orders = torch.tensor(list(itertools.permutations(range(tracks))))
        self.register_buffer("orders", orders, persistent=False)
        self.register_buffer("precise", torch.tensor(task.continuous_outputs), persistent=False)

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> Evidence:
        level, vectors = features[:, :-3].amax(1), features[:, -3:]
        past = functional.pad(level, (0, 0, 4, 0), mode="replicate")
        before = (past[:, :-4] + past[:, 1:-3] + past[:, 2:-2]) / 3
        rises = [(level - earlier).clamp(-4, 4) for earlier in (past[:, 3:-1], before)]
        direct, *weights = self.directness
        for weight, cue in zip(weights, [*rises, vectors.square().sum(1).sqrt()], strict=True):
            direct = torch.addcmul(direct, weight, cue)
        weighted = vectors * (3 * direct - 3).sigmoid()[:, None]
        by_frame = weighted.unflatten(2, (frames, self.hops)).mean(3)
        points = functional.avg_pool2d(by_frame, (1, int(features.shape[3]) // POINT_BANDS))
        classes, masks = (layer(sequence).transpose(2, 3) for layer in (self.classes, self.masks))
        return Evidence(classes, masks, points.transpose(1, 2))

    def _peaks(
        self, evidence: Evidence, cells: tuple[Tensor, ...], may_skip: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Directions (cell, track, xyz) and logits (cell, track) for (item, frame, label) cells."""
        item, frame, label = (index[:, None] for index in cells)
        frames, labels = int(evidence.classes.shape[1]), int(evidence.classes.shape[2])
        near = frame + self.offsets
        inside = (near >= 0) & (near < frames)
        moments = item * frames + near.clamp(0, frames - 1)
        presence = evidence.classes[..., 1:2].detach().sigmoid()
        masks = (evidence.masks.sigmoid() * presence).flatten(0, 2)
        lengths = (evidence.points.square().sum(2, keepdim=True) + 1e-12).sqrt()
        table = torch.cat([evidence.points / lengths, lengths], 2).flatten(0, 1).flatten(1)
        # A graph has no branches, and on a GPU they would cost more than they save.
        is_sparing = may_skip and not (table.is_cuda or torch.onnx.is_in_onnx_export())

        def search(at: slice) -> tuple[Tensor, Tensor]:
            points = functional.embedding(moments[at], table).unflatten(2, (4, -1)).transpose(1, 2)
            own = functional.embedding(moments[at] * labels + label[at], masks)
            own = own * (self.recency.exp() * inside[at])[..., None]
            own = points[:, 3] * own.repeat_interleave(POINT_BANDS // MASK_BANDS, 2)
            weights = own.flatten(1)[:, None]
            doas = DoaPoints(
                points[:, :3].flatten(2), weights / (weights.sum(2, keepdim=True) + 1e-12)
            )
            return self._sources(doas, classes[at], is_sparing)

        classes = evidence.classes[cells]
        if not is_sparing:
            return search(slice(None))
        found = [search(slice(at, at + CELLS_AT_ONCE)) for at in range(0, len(item), CELLS_AT_ONCE)]
        directions, logits = map(torch.cat, zip(*found, strict=True))
        return directions, logits

    def _sources(
        self,
        doas: DoaPoints,
        classes: Tensor,
        is_sparing: bool,
        track: int = 0,
        first: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The peaks from `track` on; if sparing, only where the one before may be a source."""
        share = doas.peak_shares((3 * self.sharpness).exp(), self.seeds)
        direction = doas.mean(share)
        first = direction if first is None else first
        verdict = self.verdicts[track](self._peak_features(doas, share, direction * first))
        logit = classes[:, 2 + track, None] + 3 * verdict
        if track + 1 == self.tracks:
            return direction, logit
        # A sharp kernel would leave the source's skirts standing as further peaks.
        left = 1 - (share.detach().sqrt() if self.seeds else share.detach())
        doas = DoaPoints(doas.bearings, doas.weights * (left * left))
        if is_sparing:
            live = logit[:, 0].sigmoid() * classes[:, 1].sigmoid() > self.faint
            doas = DoaPoints(doas.bearings[live], doas.weights[live])
            later = self._sources(doas, classes[live], True, track + 1, first[live])
            directions, logits = (
                each.new_zeros(len(live), *each.shape[1:]).index_put((live,), each)
                for each in later
            )
        else:
            directions, logits = self._sources(doas, classes, False, track + 1, first)
        return torch.cat([direction, directions], 1), torch.cat([logit, logits], 1)

    @torch.no_grad()
    def _peak_features(self, doas: DoaPoints, share: Tensor, agreement: Tensor) -> Tensor:
        """What tells a source from a chance peak (cell, feature): mass, tightness and timing."""
        is_now = (self.offsets.abs() <= 1).repeat_interleave(POINT_BANDS)
        claimed, squared = doas.weights * share, share * share
        mass, core = claimed.sum(2), (claimed * squared * squared).sum(2)
        now, spread = (claimed * is_now).sum(2), (claimed * claimed).sum(2) / (mass * mass + 1e-12)
        found = [mass.sqrt(), core.sqrt(), core / (mass + 1e-9), now.sqrt(), spread.sqrt()]
        return 8 * torch.cat([*found, agreement.sum(2) / 3], 1) - 2

    def _distance(self, evidence: Evidence) -> Tensor:
        return 2 * evidence.classes[..., 0].clamp(-5, 5).exp()

    def loss(self, outputs: Evidence, targets: Targets) -> Tensor:
        known, present = targets.known[..., 0], targets.active[..., 0]
        entropy = functional.binary_cross_entropy_with_logits
        loss = masked_mean(entropy(outputs.classes[..., 1], present, reduction="none"), known)
        metres = targets.distance[..., 0]
        relative = (self._distance(outputs) / metres.clamp(min=0.1) - 1).abs()
        loss = loss + 0.02 * self.has_distance * masked_mean(relative, known & (metres > 0))

        # Neighbouring frames share nearly all their points, so every sixth one teaches as much.
        count = targets.sounding.shape[1]
        thinned = torch.randperm(count, device=known.device)[: -(-count // 6)]
        cells = (targets.sounding[:, thinned] if self.training else targets.sounding).unbind()
        is_taught = (targets.has_direction[..., 0] & self.precise & known)[cells][:, None]
        directions, logits = self._peaks(outputs, cells)
        wanted, real = targets.direction[cells], targets.has_direction[cells]
        compared = directions[:, :, None] * targets.known_axes[cells][:, None]
        chords = (functional.normalize(compared, dim=3, eps=1e-3) - wanted[:, None]).norm(dim=3)
        # With n sources, the first n peaks are matched to them.
        chords = torch.where(real[:, None] == real[:, :, None], chords * real[:, None], 9)
        options = chords[:, self.orders[0], self.orders]
        errors = options.take_along_dim(options.sum(2).argmin(1)[:, None, None], 1)[:, 0]
        found = (real & (errors < MATCHED)).float()
        verdicts = masked_mean(entropy(logits, found, reduction="none").sum(1, True), is_taught)
        loss = loss + self.direction_weight * masked_mean(errors, real & is_taught)
        return loss + PEAK_WEIGHT * verdicts

    def decode(self, outputs: Evidence) -> Detections:
        return self.decode_frames(outputs, slice(None))

    def decode_frames(self, outputs: Evidence, frames: slice) -> Detections:
        presence, group = outputs.classes[:, frames, :, 1].sigmoid(), self.frames_a_search
        count = presence.shape[1]
        presence = functional.pad(presence, (0, 0, 0, -count % group))
        presence = presence.unflatten(1, (-1, group)).transpose(2, 3)
        # Short frames share nearly all their points, so a group takes the peaks of its surest.
        best, surest = presence.max(3)
        chosen = (best > self.faint) | (best >= best.amax((1, 2), keepdim=True))
        cells = torch.nonzero(chosen, as_tuple=True)
        in_window = cells[0], group * cells[1] + surest[cells] + (frames.start or 0), cells[2]
        directions, logits = self._peaks(outputs, in_window, may_skip=True)
        # A further source needs the ones before it.
        precise, present = self.precise[cells[2], None], presence[cells]
        verdicts = torch.where(precise, logits.sigmoid(), (self.orders[0] == 0).float())
        likely, sought = [verdicts[:, :1] * present], [directions[:, :1].expand(-1, group, -1)]
        for track in range(1, self.tracks):
            cosines = (directions[:, :track] * directions[:, track, None]).sum(2)
            is_new = cosines.amax(1, keepdim=True) < SAME_PLACE
            is_sought = (likely[-1] > self.faint) & precise
            activity = torch.minimum(likely[-1], verdicts[:, track, None] * present)
            likely.append(activity * (is_new & is_sought))
            sought.append(directions[:, track, None] * is_sought[..., None])

        def dense(values: Tensor) -> Tensor:
            spread = values.new_zeros(*best.shape, *values.shape[1:]).index_put(cells, values)
            return spread.transpose(2, 3).flatten(1, 2)[:, :count]

        activity = dense(torch.stack(likely, 2))
        distance = self._distance(outputs)[:, frames, :, None].expand_as(activity)
        return Detections(
            activity, dense(torch.stack(sought, 2)), distance if self.has_distance else None
        )
