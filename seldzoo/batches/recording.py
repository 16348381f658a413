"""A whole recording with its labels."""

from dataclasses import dataclass

from seldzoo.arrays import Array
from seldzoo.events import Events
from seldzoo.io.audio import Audio


@dataclass
class Recording:
    """Audio as `array` recorded it, and its labels. A `group` never straddles two splits."""

    name: str
    audio: Audio
    events: Events
    array: Array
    group: str = ""
    is_trusted: bool = False  # True spares it the checks that it suits its array

    def __post_init__(self) -> None:
        self.events.duration_s = self.audio.duration_s
