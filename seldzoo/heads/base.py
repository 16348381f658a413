"""What all heads have."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from seldzoo.batches.targets import Targets
from seldzoo.features import FeatureShape
from seldzoo.inference.detections import Detections


@dataclass(frozen=True)
class HeadInputs:
    """The width of the backbone's sequence, and the shape of the features before it."""

    width: int
    features: FeatureShape


class Head(nn.Module):
    """Constructed with `task` and `inputs`, a `HeadInputs`.

    Attributes:
        tracks: How many sources of one class it can report at once.
        pools_itself: Whether it wants the backbone's own steps rather than label frames.
        only_active: Whether it learns only from frames in which a class sounds.
        learns_sectors: Whether it can be trained on a task with sectors.
    """

    tracks = 1
    learns_sectors = True
    pools_itself = False
    only_active = False

    def forward(self, sequence: Tensor, features: Tensor, frames: int) -> Any:
        """Raw outputs for `frames` label frames, in whatever form `loss` and `decode` take.

        Args:
            sequence: The backbone's output (batch, frame, width).
            features: What `Features.extract` gave (batch, channel, frame, band).
            frames: Label frames in the window.
        """
        raise NotImplementedError

    def loss(self, outputs: Any, targets: Targets) -> Tensor:
        raise NotImplementedError

    def decode(self, outputs: Any) -> Detections:
        raise NotImplementedError

    def decode_frames(self, outputs: Any, frames: slice) -> Detections:
        """`decode` for some frames alone. Worth overriding only if decoding is slow."""
        return self.decode(outputs).map(lambda each: each[:, frames])


class LabelLinear(nn.Linear):
    """An output layer that gives (..., value, label); fine-tuning keeps its rows by label name."""

    def __init__(self, inputs: int, values: int, labels: tuple[str, ...]) -> None:
        super().__init__(inputs, values * len(labels))
        self.values, self.labels = values, labels

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).unflatten(-1, (self.values, len(self.labels)))
