"""What the simulator draws from."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from seldzoo.core.config import Share
from seldzoo.core.errors import UserError

Range = tuple[float, float]
BOUNDS = {
    "event_s": (0.2, 600),
    "direct_db": (-30, 0),
    "rt60_s": (0, 3),
    "snr_db": (-20, 120),
    "distance_m": (0.2, 20),
    "azimuth_deg": (-360, 360),
    "elevation_deg": (-90, 90),
    "speed_deg_s": (0, 180),
}
OPEN_SIDES = {"wall": ("azimuth_deg", -85, 85), "table": ("elevation_deg", 3, 90)}


@dataclass(frozen=True)
class SceneSettings:
    """Each scene, room and source draws its values evenly from these ranges.

    Args:
        layout: `surround` has sources on all sides. `handheld` has a holder close behind and
            talkers in front. `auto` is handheld for the phone alone.
        duration_s: The length of a scene.
        max_sources: The most labelled sources at once.
        event_s: How long events last, as far as their clips do.
        looped_share: The share of events whose clip repeats for up to the whole scene.
        empty_share: The share of scenes in which nothing sounds but the noise.
        speech_share: In surround scenes, the share of events from the class `talker`.
        talker: The class of people talking, who also hold a phone or face it.
        same_class_share: How often an event copies the class of one that it overlaps.
        crowded_share: The share of surround scenes in which everybody talks at once.
        moving_share: The share of events that move.
        speed_deg_s: How fast they move.
        distance_m: How far away sources are, as far as the room allows.
        azimuth_deg: Where sources stand, such as `[-60, 60]` for the front or `[120, 240]` behind.
        elevation_deg: How far above or below the horizon.
        surface: A `wall` behind the array, or a `table` under it. It reflects, and sources stay on
            the array's side of it.
        surface_gap_m: From that surface to the nearest microphone.
        level_share: The share of sources that are squeezed to a fifth of that, as in most rooms.
        direct_db: The direct sound's level, which is below 0 for a source that faces away.
        near_field: Let waves be spherical at the array, as those of close sources are.
        rt60_s: The reverberation time at 1 kHz. 0 is anechoic.
        outdoor_share: The share of scenes with only the ground to reflect.
        snr_db: The typical event's level over the noise.
        uneven_noise_share: The share of scenes whose noise comes from a few directions, as real
            ambiences do, rather than evenly from all.
        interferers_per_minute: Unlabelled sounds from one direction.
        unlabelled: Classes of the bank that serve as interferers. Otherwise noise does.
        fault_share: The share of scenes with each of these: offsets, mains hum, noise common to
            all channels, ventilation, hissing microphones, and a low sample rate.
        gain_error_db: The standard deviation of each microphone's gain.
        position_error_m: The standard deviation of each microphone's position.
    """

    layout: Literal["auto", "surround", "handheld"] = "auto"
    duration_s: Annotated[float, Field(ge=2, le=600)] = 30.0
    max_sources: Annotated[int, Field(ge=1, le=10)] = 3
    event_s: Range = (1.5, 5.0)
    looped_share: Share = 0.0
    empty_share: Share = 0.0
    speech_share: Share = 0.25
    talker: str = "speech"
    same_class_share: Share = 0.1
    crowded_share: Share = 0.0
    moving_share: Share = 0.2
    speed_deg_s: Range = (10.0, 40.0)
    distance_m: Range = (0.6, 4.0)
    azimuth_deg: Range = (-180.0, 180.0)
    elevation_deg: Range = (-45.0, 45.0)
    surface: Literal["none", "wall", "table"] = "none"
    surface_gap_m: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    level_share: Share = 0.0
    direct_db: Range = (0.0, 0.0)
    near_field: bool = False
    rt60_s: Range = (0.2, 0.8)
    outdoor_share: Share = 0.2
    snr_db: Range = (0.0, 30.0)
    uneven_noise_share: Share = 0.75
    interferers_per_minute: Annotated[float, Field(ge=0, le=120)] = 1.0
    unlabelled: tuple[str, ...] = ()
    fault_share: Share = 0.0
    gain_error_db: Annotated[float, Field(ge=0, le=10)] = 0.3
    position_error_m: Annotated[float, Field(ge=0, le=0.02)] = 0.0003

    def __post_init__(self) -> None:
        for name, (lowest, highest) in BOUNDS.items():
            low, high = getattr(self, name)
            if not lowest <= low <= high <= highest:
                raise UserError(
                    f"{name} is [{low:g}, {high:g}]. Give [low, high] within {lowest} to {highest}."
                )
        if self.layout == "handheld" and self.is_confined:
            raise UserError("A handheld array has no surface or azimuth_deg. Use layout surround.")
        self.source_angles()

    @property
    def is_confined(self) -> bool:
        return self.surface != "none" or self.azimuth_deg[1] - self.azimuth_deg[0] < 360

    def source_angles(self) -> tuple[Range, Range]:
        """The ranges of azimuth and of elevation that the surface leaves."""
        ranges = {"azimuth_deg": self.azimuth_deg, "elevation_deg": self.elevation_deg}
        if self.surface != "none":
            name, lowest, highest = OPEN_SIDES[self.surface]
            low, high = ranges[name] = max(ranges[name][0], lowest), min(ranges[name][1], highest)
            if low > high:
                raise UserError(
                    f"{name} puts every source on the other side of the {self.surface}. "
                    f"Give a range that reaches into {lowest} to {highest}."
                )
        return ranges["azimuth_deg"], ranges["elevation_deg"]
