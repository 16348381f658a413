"""What data hands to models: whole recordings to evaluate, and batches of chunks to train on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seldzoo.arrays import Array
from seldzoo.events import Events
from seldzoo.io.audio import Audio

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class Recording:
    """Audio as `array` recorded it, and its labels. A `group` never straddles two splits."""

    name: str
    audio: Audio
    events: Events
    array: Array
    group: str = ""
    is_trusted: bool = False  # True spares it the checks that it suits its array
    is_scored: bool = True  # False for a filler that keeps processes in step
    scratch: Path | None = None  # where a short-lived recording's features go, instead of the cache

    def __post_init__(self) -> None:
        self.events.duration_s = self.audio.duration_s

    def to(self, *_: Any, **__: Any) -> "Recording":
        """Stay on disk when Lightning moves a batch to the device."""
        return self


@dataclass
class Batch:
    """Chunks and their events, which are conformed to the task and timed from each chunk's start.

    `inputs` is audio (batch, channel, sample) or, if `encoded`, the cached features
    (batch, channel, frame, band) that the model asked for. If there are `blend_db`, as many
    chunks at the end are to be added to the first ones, at those levels relative to them.
    """

    inputs: "Tensor"
    events: list[Events]
    encoded: bool = False
    blend_db: tuple[float, ...] = ()

    def to(self, *args: Any, **kwargs: Any) -> "Batch":
        return replace(self, inputs=self.inputs.to(*args, **kwargs))
