"""Runs, or layouts of microphones, side by side."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seldzoo.reports.tables import SHOWN, Grid, cell, clock

Rows = Sequence[Mapping[str, Any]]
MOST_OPTIONS = 4  # beside the figures; more get a table of their own


def title_of(row: Mapping[str, Any]) -> str:
    first, *more = (Path(os.path.abspath(each)).name for each in row["runs"])
    return f"{first} +{len(more)}" if more else first


def _mean(key: str, figure: Mapping[str, Any]) -> str:
    spread = "" if figure["spread"] is None else f" ± {cell(key, figure['spread'])}"
    return cell(key, figure["mean"]) + spread


def _difference(key: str, figure: Mapping[str, Any]) -> str:
    low, high = figure["interval"] or (None, None)
    ends = "" if low is None else f" ({cell(key, low)} to {cell(key, high)})"
    return "+" * (figure["difference"] > 0) + cell(key, figure["difference"]) + ends


def run_grids(rows: Rows) -> list[Grid]:
    options, keys = [*rows[0]["options"]], [*rows[0]["figures"]]
    headings, beside = [SHOWN[key][0] for key in keys], options * (len(options) <= MOST_OPTIONS)

    def option(row: Mapping[str, Any], key: str) -> str:
        return "-" if row["options"][key] is None else str(row["options"][key])

    cells = [
        [
            title_of(row),
            *(option(row, key) for key in beside),
            *(_mean(k, row["figures"][k]) for k in keys),
        ]
        for row in rows
    ]
    notes = ["+N counts further seeds, and ± is the standard deviation over them."]
    notes *= any(len(row["runs"]) > 1 for row in rows)
    if len({row["folded"] for row in rows}) > 1:
        notes.append(
            "These scores forgive each array its own blind spots, so they do not rank the arrays. "
            "For that, give `seldzoo compare` the arrays themselves."
        )
    grids = [Grid("Test scores", ["Run", *beside, *headings], cells, notes)]
    if not beside and options:
        table = [[key, *(option(row, key) for row in rows)] for key in options]
        grids.insert(0, Grid("Options that differ", ["Option", *map(title_of, rows)], table))
    if rows[1:]:
        cells = [[title_of(r), *(_difference(k, r["figures"][k]) for k in keys)] for r in rows[1:]]
        is_unpaired = any(
            each["interval"] is None for r in rows[1:] for each in r["figures"].values()
        )
        notes = ["An interval needs the same two or more test recordings, and each jackknife.json."]
        title = f"Difference from {title_of(rows[0])}, with 95% intervals"
        grids.append(Grid(title, ["Run", *headings], cells, notes * is_unpaired))
    return grids


def layout_grid(rows: Rows, minutes: float) -> Grid:
    keys = [key for key in rows[0] if key in SHOWN]
    ranked = sorted(rows, key=lambda row: -row["f_score"])
    cells = [
        [row["array"], *(cell(key, row[key]) for key in keys), row["blind_spot"]] for row in ranked
    ]
    return Grid(
        f"Locating alone, in {clock(60 * minutes)} of simulated scenes",
        ["Array", *(SHOWN[key][0] for key in keys), "Blind spot"],
        cells,
        ["A source that is put on the wrong side counts as an error."],
    )


def plot_runs(rows: Rows, path: Path) -> None:
    """Each run as a dot, and each difference's interval as a bar around the mean."""
    from seldzoo.reports.plots import figure, save

    keys = [*rows[0]["figures"]][:4]
    with figure(1.5 + 2.6 * len(keys), 1.5 + 0.4 * len(rows)) as picture:
        panels = picture.subplots(1, len(keys), sharey=True, squeeze=False)[0]
        for axes, key in zip(panels, keys, strict=True):
            (heading, factor, _), first = SHOWN[key], rows[0]["figures"][key]["mean"]
            axes.axvline(factor * first, color="0.6", linestyle=":")
            for at, own in enumerate(row["figures"][key] for row in rows):
                if own.get("interval"):
                    ends = [factor * (first + each) for each in own["interval"]]
                    axes.plot(ends, [at, at], color="#aec7e8", linewidth=7, solid_capstyle="butt")
                values = [factor * each for each in own["values"]]
                axes.plot(values, [at] * len(values), "o", color="#1f77b4", markersize=4)
            axes.set_xlabel(heading)
        axes.set_yticks(range(len(rows)), [*map(title_of, rows)])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        picture.suptitle(
            "Dots are runs, and bars are 95% intervals.\n"
            "A bar that misses the line is a clear difference."
        )
    save(picture, path)
