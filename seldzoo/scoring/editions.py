"""Each challenge's rules, as settings of the one matching and counting core."""

from dataclasses import dataclass, replace
from typing import Literal

from seldzoo.core.errors import UserError, suggest
from seldzoo.events.classes import NIGENS_2020, NIGENS_2021, OFFICE, STARSS
from seldzoo.events.dialects import EARLY_FRAME_S


@dataclass(frozen=True)
class Edition:
    """The rules of one scorer.

    Args:
        name: What results call it.
        keys: The figures that it reports.
        classes: The challenge's classes.
        frame_s: The length of a frame.
        segment_frames: How many frames make the unit in which detections are counted.
        counts: What one detection is. `sources`: each source of a class, in the right place.
            `classes`: a class, in the right place. `presence`: a class, anywhere; directions are
            then matched apart from classes.
        extent: Which frames count: a fixed number, `all`, or those `before_last` labelled one.
        average: The usual average over classes.
        too_far_weight: How much a match in the wrong place costs in F; a miss costs one half.
        needs_distance: Whether a hit needs a relative distance error of at most 1.
        frontal: Whether only the azimuth counts, folded to the front.
        gridded: Whether the oddities of 2019's label grid apply.
        vector_bias: What the scorer adds to a vector's squared length before it normalises.
        unmatched_deg: The DOA error of a class with no match; None leaves the class out.
        skips_absent: Whether averages leave out the classes that have no reference.
    """

    name: str
    keys: tuple[str, ...]
    classes: tuple[str, ...] = ()
    frame_s: float = 0.1
    segment_frames: int = 1
    counts: Literal["sources", "classes", "presence"] = "sources"
    extent: int | Literal["all", "before_last"] = "all"
    average: Literal["macro", "micro"] = "macro"
    too_far_weight: float = 1.0
    needs_distance: bool = False
    frontal: bool = False
    gridded: bool = False
    vector_bias: float = 0.0
    unmatched_deg: float | None = None
    skips_absent: bool = False


def _keys(*more: str) -> tuple[str, ...]:
    return ("f_score", "error_rate", "doa_error", *more, "seld_error")


_DISTANCE = ("distance_error", "relative_distance_error")

FRAMES = Edition("frames", _keys("localization_recall", *_DISTANCE), skips_absent=True)
TUT_2018 = Edition(
    "2018",
    _keys("frame_recall"),
    OFFICE,
    frame_s=EARLY_FRAME_S,
    segment_frames=50,
    counts="presence",
    average="micro",
)
DCASE_2019 = replace(TUT_2018, name="2019", extent=3000, gridded=True, unmatched_deg=0)
DCASE_2020 = Edition(
    "2020",
    _keys("localization_f_score"),
    NIGENS_2020,
    segment_frames=10,
    counts="classes",
    extent=600,
    average="micro",
    vector_bias=1e-10,
    unmatched_deg=180,
)
DCASE_2021 = replace(
    DCASE_2020,
    name="2021",
    keys=_keys("localization_recall"),
    classes=NIGENS_2021,
    counts="sources",
    too_far_weight=0.5,
)
DCASE_2022 = replace(
    DCASE_2021, name="2022", classes=STARSS, extent="before_last", average="macro", too_far_weight=1
)
DCASE_2023 = replace(DCASE_2022, name="2023")
DCASE_2024 = replace(
    DCASE_2023,
    name="2024",
    keys=FRAMES.keys,
    segment_frames=1,
    needs_distance=True,
    unmatched_deg=None,
)
DCASE_2025 = replace(
    DCASE_2024,
    name="2025",
    keys=(
        "f_score",
        "onscreen_f_score",
        "doa_error",
        *_DISTANCE,
        "onscreen_accuracy",
        "seld_error",
    ),
    frontal=True,
)

_YEARS = (DCASE_2019, DCASE_2020, DCASE_2021, DCASE_2022, DCASE_2023, DCASE_2024, DCASE_2025)
EDITIONS = {edition.name: edition for edition in (FRAMES, TUT_2018, *_YEARS)}


def edition_named(name: str) -> Edition:
    if name not in EDITIONS:
        raise UserError(f"There is no edition {name!r}. {suggest('', [*EDITIONS, 'blocks'])}")
    return EDITIONS[name]
