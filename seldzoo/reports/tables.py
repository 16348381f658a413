"""Scores and events as tables of text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from seldzoo.events import Events
from seldzoo.scoring import Scores

# Each key's heading, and the factor and decimals that it is shown with.
SHOWN = {
    "accuracy": ("Accuracy %", 100, 1),
    "precision": ("Precision %", 100, 1),
    "recall": ("Recall %", 100, 1),
    "f_score": ("F %", 100, 1),
    "onscreen_f_score": ("F on-screen %", 100, 1),
    "error_rate": ("Error rate", 1, 3),
    "doa_error": ("DOA error °", 1, 1),
    "localization_recall": ("Loc. recall %", 100, 1),
    "localization_f_score": ("Loc. F %", 100, 1),
    "frame_recall": ("Frame recall %", 100, 1),
    "distance_error": ("Distance error m", 1, 2),
    "relative_distance_error": ("Relative error", 1, 3),
    "onscreen_accuracy": ("On-screen %", 100, 1),
    "seld_error": ("SELD error", 1, 3),
    "false_alarms_per_hour": ("False alarms /h", 1, 0),
}


@dataclass
class Grid:
    """A table that the terminal, the report and W&B each show in their own way."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()

    @property
    def text(self) -> set[str]:
        """The headings of the columns that hold words, and not numbers."""
        return {"label", "sector", "name", "also", "Blind spot", self.header[0]} - {
            "track",
            "start",
        }


def cell(key: str, value: float | None) -> str:
    _, factor, decimals = SHOWN.get(key, (key, 1, 3))
    return "-" if value is None or math.isnan(value) else f"{factor * value:.{decimals}f}"


def score_grid(scores: Scores, title: str = "Scores") -> Grid:
    figures = scores.figures
    keys = [key for key in figures if key != "weighted_f_score"]
    keys = [key for key in keys if not math.isnan(figures[key]) or key == "f_score"]
    rows = {**scores["classes"], f"Average ({scores['average']})": figures}
    cells = [[name, *(cell(key, row.get(key)) for key in keys)] for name, row in rows.items()]
    for side, name in enumerate(("95% from", "95% to") if "intervals" in scores else ()):
        ends = {key: interval[side] for key, interval in scores["intervals"].items()}
        cells.append([name, *(cell(key, ends.get(key)) for key in keys)])
    header = ["Label", *(SHOWN.get(key, (key,))[0] for key in keys)]
    notes = []
    if alarms := scores.get("false_alarms"):
        unit = "blocks" if scores["edition"] == "blocks" else "frames"
        listed = ", ".join(f"{name} {count}" for name, count in alarms.items())
        notes.append(f"Not in the average, having no reference. False alarms in {unit}: {listed}.")
    if blind_spot := scores.get("folded"):
        notes.append(f"Directions are folded, since the array {blind_spot}.")
    return Grid(f"{title}, edition {scores['edition']}", header, cells, notes)


def confusions(scores: Scores) -> dict[str, dict]:
    """The confusion matrices by title, a second stage's on the reference classes among them."""
    found = {
        "Detection" if name == "detection" else f"Direction of {name}": matrix
        for name, matrix in scores.get("confusion", {}).items()
    }
    for stage, own in scores.get("stages", {}).items():
        found |= {f"{title}, {stage} alone": each for title, each in confusions(own).items()}
    return found


def confusion_grid(title: str, matrix: dict) -> Grid:
    rows = [
        [name, *(f"{count} ({100 * count / sum(counts):.0f}%)" for count in counts)]
        for name, counts in zip(matrix["labels"], matrix["counts"], strict=True)
        if sum(counts)
    ]
    return Grid(title, ["True \\ predicted", *matrix["labels"]], rows)


def score_grids(scores: Scores) -> list[Grid]:
    stages = scores.get("stages", {}).items()
    return [
        *(score_grid(own, f"The {name} alone, on the reference classes") for name, own in stages),
        score_grid(scores),
    ]


def clock(seconds: float) -> str:
    """`4.2 s`, `4:12` or `1:04:12`."""
    minutes, rest = divmod(round(seconds), 60)
    lead = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{lead}:{rest:02}" if minutes else f"{seconds:.1f} s"


def _source_cells(source: Mapping[str, Any]) -> dict[str, str]:
    others = [f"{name} {clock(time)}" for name, time in [*source["labels"].items()][1:]]
    angles = {n: f"{source[n]:z.0f}°" if n in source else "" for n in ("azimuth", "elevation")}
    if angles["azimuth"] == "-180°":
        angles["azimuth"] = "180°"
    return {
        **{"track": str(source.get("track", "")), "name": source["label"], **angles},
        **{"active": clock(source["active_s"]), "share": f"{source['share']:.0%}"},
        "also": ", ".join(
            ["moves"] * source.get("moves", False) + others[:2] + ["…"] * (len(others) > 2)
        ),
    }


def source_grid(title: str, sources: Sequence[Mapping[str, Any]], most: int | None = None) -> Grid:
    """Of what `Events.sources` gives."""
    rows, rest = [*map(_source_cells, sources[:most])], sources[most:] if most else []
    header = [key for key in (rows[0] if rows else ()) if any(row[key] for row in rows)]
    notes = [f"{len(rest)} briefer sources are left out; --json has all."] * bool(rest)
    return Grid(
        title, header or ["nothing heard"], [[r[key] for key in header] for r in rows], notes
    )


def event_grid(title: str, events: Events) -> Grid:
    formats = {"start": ".1f", "end": ".1f", "label": "", "sector": "", "track": ".0f"}
    formats |= {"azimuth": "z.0f", "elevation": "z.0f", "distance": ".1f", "confidence": ".2f"}
    shown = [name for name in formats if events.has(name)]
    rows = [[format(row[n], formats[n]) if n in row else "" for n in shown] for row in events]
    return Grid(title, shown or ["nothing heard"], rows)


def print_grid(grid: Grid) -> None:
    """As plain text, because rich takes seconds over the table of a long recording."""
    rows = [grid.header, *grid.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    is_text = [name in grid.text for name in grid.header]

    def padded(cell: str, width: int, to_the_left: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if to_the_left else gap + cell

    header, *lines = ("   ".join(map(padded, row, widths, is_text)).rstrip() for row in rows)
    print(grid.title, header, "\u2500" * cell_len(header), *lines, *grid.notes, "", sep="\n")


def print_scores(scores: Scores) -> None:
    for title, matrix in confusions(scores).items():
        print_grid(confusion_grid(title, matrix))
    for grid in score_grids(scores):
        print_grid(grid)
