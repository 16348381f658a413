"""The frame-by-frame label formats of the DCASE challenges."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """A column layout, and how many metres one unit of its distance column is."""

    columns: tuple[str, ...]
    distance_unit_m: float = 0.01
    header: str = ""

    def __str__(self) -> str:
        unit = "cm" if self.distance_unit_m == 0.01 else "metres"
        return ",".join(self.columns).replace("distance", unit)


def _columns(names: str) -> tuple[str, ...]:
    return ("frame", "label", *names.split())


DIALECTS = {
    "polar": Dialect(_columns("azimuth elevation")),
    "polar-cm": Dialect(_columns("azimuth elevation distance")),
    "track-polar": Dialect(_columns("track azimuth elevation")),
    "track-polar-cm": Dialect(_columns("track azimuth elevation distance")),
    "track-polar-m": Dialect(_columns("track azimuth elevation distance"), 1.0),
    "cartesian": Dialect(_columns("track x y z")),
    "cartesian-m": Dialect(_columns("track x y z distance"), 1.0),
    "stereo": Dialect(
        _columns("track azimuth distance onscreen"),
        header="frame,class,source,azimuth,distance,onscreen",
    ),
}

# What each challenge takes as a submission, and what each baseline's own scoring script reads.
SUBMISSIONS = {
    **dict.fromkeys(["2018", "2019", "2020", "2021", "2022", "2023"], "polar"),
    "2024": "polar-cm",
    **dict.fromkeys(["2020-baseline", "2021-baseline", "2022-baseline"], "cartesian"),
    **dict.fromkeys(["2023-baseline", "2024-baseline"], "cartesian-m"),
    "2025": "stereo",
}


EARLY_FRAME_S = 0.02  # of 2018 and 2019


def frame_length_s(edition: str | None) -> float:
    return EARLY_FRAME_S if edition in ("2018", "2019") else 0.1


def usual_dialect(width: int, edition: str | None, predicted: bool) -> str | None:
    """The dialect of a file without a header. Five and six columns have several readings."""
    if predicted and width == 5 and edition == "2024":
        return "polar-cm"
    if predicted and width == 6 and edition in ("2020", "2021", "2022"):
        return "cartesian"
    if width == 6 and edition == "2025":
        return "stereo"
    return {4: "polar", 5: "track-polar", 6: "track-polar-cm", 7: "cartesian-m"}.get(width)
