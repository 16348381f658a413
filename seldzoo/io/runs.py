"""The files of a run folder, and reading a finished run back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seldzoo.core.errors import UserError
from seldzoo.io.files import read_text, read_yaml
from seldzoo.io.migrations import migrated_config

CONFIG_FILE = "config.yaml"
METRICS_FILE = "metrics.json"
JACKKNIFE_FILE = "jackknife.json"
HISTORY_FILE = "history.csv"
REPORT_FILE = "report.html"
STATE_FOLDER = "state"


@dataclass
class SavedRun:
    """What `fit`, `crossval` or `test --out` left.

    Attributes:
        options: By dotted name, without the seed. A test has none.
        metrics: The edition, and figures such as `test/f_score`.
        left_out: Each figure without each test recording in turn, if the folder has that.
    """

    folder: Path
    options: dict[str, Any]
    metrics: dict[str, Any]
    left_out: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "SavedRun":
        if not (folder / METRICS_FILE).is_file():
            raise UserError(
                f"{folder}: it has no {METRICS_FILE}. Name the folder of a finished run, or arrays."
            )
        has_config = (folder / CONFIG_FILE).is_file()
        options = _dotted(migrated_config(read_yaml(folder / CONFIG_FILE))) if has_config else {}
        options.pop("seed", None)
        tables = (_read_json(folder / name) for name in (METRICS_FILE, JACKKNIFE_FILE))
        return cls(folder, options, *tables)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path))) if path.exists() else {}
    except (ValueError, TypeError):
        raise UserError(f"{path}: it is damaged. Test that model again.") from None


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= _dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}".removesuffix(".name")] = value
    return flat
