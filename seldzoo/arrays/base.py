"""What every array has."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seldzoo.core import limits
from seldzoo.core.config import Configured
from seldzoo.core.errors import UserError
from seldzoo.core.geometry import SPEED_OF_SOUND, sphere_grid, to_vectors
from seldzoo.io.audio import Audio
from seldzoo.io.files import digest


class Array(metaclass=Configured):
    """A microphone array. A subclass sets `channels` and defines `steer`.

    Attributes:
        channels: How many microphone signals there are.
        positions: Metres (channel, xyz), or None if the channels are coincident or unknown.
        channel_map: Where each microphone is in a recording, if not in order from 0.
        recorded_channels: How many channels the device's recordings have, if that is fixed.
        gains: What each microphone's signal was multiplied by, beside what `steer` says.
        facing: A vector to the side that sounds are taken to come from, where the array cannot
            tell two sides apart. By default up, or else the front.
    """

    kind = "arrays"
    spec: dict[str, Any]
    channels: int
    positions: np.ndarray | None = None
    channel_map: tuple[int, ...] | None = None
    recorded_channels: int | None = None
    gains: np.ndarray | None = None
    facing: np.ndarray | None = None

    @abstractmethod
    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        """Complex gains (n, channel, f) for plane waves that come from unit vectors (n, xyz)."""

    def response(self, directions: ArrayLike, frequencies: ArrayLike) -> np.ndarray:
        """Complex gains (n, channel, f); a later arrival is a negative phase.

        Args:
            directions: Azimuth and elevation (n, 2), in degrees.
            frequencies: Hertz (f,).
        """
        azimuth, elevation = np.asarray(directions, float).reshape(-1, 2).T
        return self.steer(to_vectors(azimuth, elevation), np.asarray(frequencies, float).ravel())

    @property
    def reach_s(self) -> float:
        """How long before or after a wave passes the origin the array can respond to it."""
        radius_m = 0 if self.positions is None else np.linalg.norm(self.positions, axis=1).max()
        return float(radius_m) / SPEED_OF_SOUND

    @cached_property
    def key(self) -> str:
        """Differs whenever the response does."""
        if type(self).__module__.startswith("seldzoo."):
            return digest(type(self).__qualname__, self.spec)
        # A plugin's geometry may change while its options stay the same.
        gains = self.steer(sphere_grid(12), np.array([300.0, 1700.0, 6100.0]))
        return digest(type(self).__qualname__, self.spec, (gains.round(6) + 0).tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"{self.spec['name'].strip('<>')} ({self.channels} channels)"

    @property
    def file_channels(self) -> int:
        """How many channels a recording has, with those that are no microphones."""
        return self.recorded_channels or max(self.channel_map or [self.channels - 1]) + 1

    def place(self, channels: list[int]) -> None:
        """Say where each microphone is in a recording."""
        in_range = all(0 <= channel < limits.CHANNELS for channel in channels)
        if not in_range or not len(channels) == len(set(channels)) == self.channels:
            raise UserError(
                f"channels is {channels}. Give one channel for each of the {self.channels} "
                f"microphones, all different, from 0 to {limits.CHANNELS - 1}."
            )
        self.channel_map = tuple(channels)

    def microphones_of(self, audio: Audio) -> Audio:
        """The microphone channels of a recording made with this array, in the array's order."""
        picking = np.eye(audio.channels)[self.places_in(audio)]
        return audio.mixed(picking if self.gains is None else picking / self.gains[:, None])

    def places_in(self, audio: Audio) -> list[int]:
        """Which of a recording's channels each microphone is."""
        mapping, expected = list(self.channel_map or range(self.channels)), self.file_channels
        open_ended = self.channel_map and not self.recorded_channels
        if audio.channels == expected or (open_ended and audio.channels > expected):
            return mapping
        if audio.channels == self.channels and mapping == sorted(mapping):
            return list(range(self.channels))
        raise UserError(
            f"{audio.name}: it has {audio.channels} channels, but recordings of {self} have "
            f"{expected}. Name the array that made it, or list `channels`, counted from 0, in "
            "an array file."
        )

    def as_recorded(self, samples: np.ndarray) -> np.ndarray:
        """Microphone signals (channel, sample) in the device's layout, among silent channels."""
        if self.gains is not None:
            samples = samples * (self.gains / np.abs(self.gains).max())[:, None].astype(
                samples.dtype
            )
        if self.channel_map is None:
            return samples
        recorded = np.zeros((self.file_channels, samples.shape[1]), samples.dtype)
        recorded[list(self.channel_map)] = samples
        return recorded


def free_field(vectors: np.ndarray, positions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """The response (n, channel, f) of omnidirectional microphones with nothing between them."""
    lead_s = vectors @ positions.T / SPEED_OF_SOUND
    return np.exp(2j * np.pi * lead_s[..., None] * frequencies)


class Turned(Array):
    """An array mounted another way: rolled about x, pitched about y, then yawed about z."""

    def __init__(self, array: Array, yaw: float = 0, pitch: float = 0, roll: float = 0) -> None:
        front = to_vectors(yaw, pitch)
        left, up = to_vectors(yaw + 90, 0), to_vectors(yaw, pitch + 90)
        cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
        self.rotation = np.stack([front, cos * left + sin * up, cos * up - sin * left], 1).round(12)
        self.array, self.channels, self.gains = array, array.channels, array.gains
        self.channel_map, self.recorded_channels = array.channel_map, array.recorded_channels
        if array.positions is not None:
            self.positions = array.positions @ self.rotation.T

    @cached_property
    def key(self) -> str:
        return digest(self.array.key, self.spec)

    @property
    def reach_s(self) -> float:
        return self.array.reach_s

    def steer(self, vectors: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        return self.array.steer(vectors @ self.rotation, frequencies_hz)
