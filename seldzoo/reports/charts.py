"""The charts of a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seldzoo.reports.analysis import AZIMUTHS_DEG, THRESHOLDS
from seldzoo.reports.plots import figure

CURVES = {
    "train/loss": "Training loss",
    "val/f_score": "Validation F",
    "val/doa_error": "Validation DOA error °",
}


def learning_curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    keys = [key for key in CURVES if any(key in row for row in history)]
    stages = list(dict.fromkeys(row["stage"] for row in history))
    with figure(10, 2.8) as picture:
        for axes, key in zip(picture.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
            for stage in stages:
                rows = [row for row in history if row["stage"] == stage and key in row]
                axes.plot(
                    [row["epoch"] for row in rows], [row[key] for row in rows], ".-", label=stage
                )
            axes.set(title=CURVES[key], xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if any(stages):
            axes.legend(frameon=False)
    return picture


def confusion_matrices(matrices: Mapping[str, Mapping[str, Any]]) -> Figure:
    most = max(len(matrix["labels"]) for matrix in matrices.values())
    side, is_roomy = np.clip(1 + 0.5 * most, 3.3, 11), most <= 20
    with figure(side * len(matrices), side) as picture:
        panels = picture.subplots(1, len(matrices), squeeze=False)[0]
        for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
            counts, labels = np.array(matrix["counts"]), np.array(matrix["labels"])
            occurs = counts.any(1) | (not counts.any())
            shares = counts[occurs] / counts[occurs].sum(1, keepdims=True).clip(1)
            axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
            for (row, column), count in np.ndenumerate(counts[occurs]):
                colour = "white" if shares[row, column] > 0.6 else "black"
                if is_roomy:
                    axes.text(column, row, count, ha="center", va="center", color=colour)
            slant = {"rotation": 30, "ha": "right"} if is_roomy else {"rotation": 90}
            axes.set_xticks(range(len(labels)), labels, **slant)
            axes.set_yticks(range(occurs.sum()), labels[occurs])
            axes.set(title=title.replace(", ", ",\n"), xlabel="predicted", ylabel="true")
    return picture


def threshold_chart(curves: Mapping[str, list[float]], chosen: float, what: str) -> Figure:
    with figure(5, 3) as picture:
        axes = picture.subplots()
        for key, values in curves.items():
            axes.plot(THRESHOLDS, values, ".-", label="F" if key == "f_score" else key)
        axes.axvline(chosen, color="0.7", linestyle=":", label="in use")
        axes.set(
            xlabel=what,
            ylim=(0, 1.02),
            title="Detection on the validation split, whatever the direction",
        )
        axes.legend(frameon=False)
    return picture


def azimuth_chart(curves: Mapping[str, list[float]]) -> Figure:
    with figure(5 * len(curves), 3) as picture:
        panels = picture.subplots(1, len(curves), squeeze=False)[0]
        for axes, (name, values) in zip(panels, curves.items(), strict=True):
            axes.plot(AZIMUTHS_DEG, values, "o-", clip_on=False)  # with gaps where nothing sounded
            axes.set_ylim(bottom=0)
            axes.set(
                xlabel="true azimuth °", ylabel=name, xticks=AZIMUTHS_DEG[2::3], xlim=(-170, 200)
            )
    return picture
