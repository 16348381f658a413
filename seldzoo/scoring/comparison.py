"""Runs side by side: means over seeds, and intervals for their differences."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from seldzoo.core.errors import UserError
from seldzoo.io.runs import SavedRun

FIGURES = (
    "f_score",
    "precision",
    "recall",
    "error_rate",
    "doa_error",
    "localization_recall",
    "frame_recall",
    "seld_error",
)


@dataclass
class Group:
    """Runs that differ in their seed alone."""

    runs: list[SavedRun]

    def values(self, key: str) -> np.ndarray:
        return np.array([run.metrics.get(f"test/{key}") for run in self.runs], float)

    def left_out(self, key: str) -> np.ndarray:
        """The mean over the runs of a figure without each recording."""
        return np.array([run.left_out[key] for run in self.runs], float).mean(0)


def grouped(runs: Sequence[SavedRun]) -> list[Group]:
    groups: dict[str, Group] = {}
    for run in runs:
        if run.metrics.get("edition") != runs[0].metrics.get("edition"):
            raise UserError(
                f"{run.folder}: it was scored by edition {run.metrics.get('edition')}, and "
                f"{runs[0].folder} by {runs[0].metrics.get('edition')}. Give one --data.metric."
            )
        key = (
            json.dumps(run.options, sort_keys=True, default=str) if run.options else str(run.folder)
        )
        groups.setdefault(key, Group([])).runs.append(run)
    return [*groups.values()]


def differing_options(groups: Sequence[Group]) -> list[str]:
    """Of a part that differs itself, options are listed only where they tell its users apart."""
    trees = [group.runs[0].options for group in groups]
    found: list[str] = []
    for key in sorted({key for tree in trees for key in tree}, key=lambda key: key.split(".")):
        above = [each for each in found if key.startswith(f"{each}.")]
        kinds: dict[str, set[str]] = {}
        for tree in trees:
            kinds.setdefault(repr([tree.get(each) for each in above]), set()).add(
                repr(tree.get(key))
            )
        found += [key] * any(len(values) > 1 for values in kinds.values())
    return found


def difference_interval(first: Group, other: Group, key: str) -> list[float] | None:
    """95% of `other` less `first`, or None unless both were tested on the same recordings.

    The variance is the paired jackknife's over those recordings, plus each mean's over its seeds.
    """
    runs = [*first.runs, *other.runs]
    if len({run.left_out.get("recordings") for run in runs}) > 1 or key not in runs[0].left_out:
        return None
    partial = other.left_out(key) - first.left_out(key)
    if len(partial) < 2:
        return None
    parts = [((len(partial) - 1) * partial.var(), len(partial) - 1)]
    for values in (each.values(key) for each in (first, other) if len(each.runs) > 1):
        parts.append((values.var(ddof=1) / len(values), len(values) - 1))
    variances, freedoms = np.array(parts).T
    # Welch and Satterthwaite's degrees of freedom.
    freedom = (variances.sum() ** 2 + 1e-60) / ((variances**2 / freedoms).sum() + 1e-60)
    reach = stdtrit(freedom, 0.975) * variances.sum() ** 0.5
    difference = other.values(key).mean() - first.values(key).mean()
    return [float(difference - reach), float(difference + reach)]


def compare_runs(runs: Sequence[SavedRun]) -> list[dict[str, Any]]:
    """For each group: its `runs`, its differing `options`, and its `figures` beside the first's."""
    groups, rows = grouped(runs), []
    keys = [
        key for key in FIGURES if any(run.metrics.get(f"test/{key}") is not None for run in runs)
    ]
    options = differing_options(groups)
    for group in groups:
        figures: dict[str, dict[str, Any]] = {}
        for key in keys:
            values = group.values(key)
            figures[key] = {"mean": float(values.mean()), "values": values.tolist()}
            figures[key]["spread"] = float(values.std(ddof=1)) if len(values) > 1 else None
            if group is not groups[0]:
                figures[key]["difference"] = float(values.mean() - groups[0].values(key).mean())
                figures[key]["interval"] = difference_interval(groups[0], group, key)
        rows.append(
            {
                "runs": [str(run.folder) for run in group.runs],
                "options": {key: group.runs[0].options.get(key) for key in options},
                "folded": group.runs[0].metrics.get("folded", ""),
                "figures": figures,
            }
        )
    return rows
