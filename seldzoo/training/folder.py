"""The run folder: claiming it, and the files in it."""

import csv
import io
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import yaml
from lightning.pytorch.utilities import rank_zero_only

from seldzoo.core.errors import UserError
from seldzoo.events.writing import as_text
from seldzoo.io.files import PathLike, write_text
from seldzoo.io.runs import (
    CONFIG_FILE,
    HISTORY_FILE,
    JACKKNIFE_FILE,
    METRICS_FILE,
    REPORT_FILE,
    STATE_FOLDER,
)
from seldzoo.scoring.results import jsonable

SHARED_FOLDER = "SELDZOO_RUN_FOLDER"  # tells the processes that Lightning starts where the run is


def is_first_process() -> bool:
    return rank_zero_only.rank == 0  # type: ignore[attr-defined]


def _new_folder(name: str) -> Path:
    for number in itertools.count(1):
        folder = Path("runs", f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            continue
    raise AssertionError


@contextmanager
def claimed(out: PathLike | None, name: str, resume: bool) -> Iterator[Path]:
    """A folder that no other run has used, or with `resume` that none is using now."""
    if not is_first_process():
        out = out or os.environ.get(SHARED_FOLDER)
        if out is None:
            raise UserError("Under torchrun or SLURM, give every process the same --out.")
        yield Path(out)
        return
    existed = bool(out and os.path.exists(out))
    folder = Path(out) if out else _new_folder(name)
    if folder.is_file():
        raise UserError(f"{folder}: this is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{folder}: another run is using it. Choose another --out.") from None
    try:
        ours = (CONFIG_FILE, METRICS_FILE, HISTORY_FILE, REPORT_FILE, STATE_FOLDER, "*.safetensors")
        is_used = any(any(folder.glob(pattern)) for pattern in ours)
        if is_used and not (resume and (folder / CONFIG_FILE).exists()):
            raise UserError(
                f"{folder}: it holds a run already. Add --resume, or choose another --out."
            )
        os.environ.setdefault(SHARED_FOLDER, str(folder))  # a fold leaves its parent's in place
        yield folder
    finally:
        lock.release()
        if os.environ.get(SHARED_FOLDER) == str(folder):
            del os.environ[SHARED_FOLDER]
        if not existed and {path.name for path in folder.iterdir()} <= {".lock"}:  # it never began
            shutil.rmtree(folder)


@rank_zero_only
def write_config(folder: Path, config: dict[str, Any]) -> None:
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    write_text(folder / CONFIG_FILE, text)


@rank_zero_only
def write_metrics(folder: Path, figures: dict[str, Any]) -> None:
    write_text(folder / METRICS_FILE, json.dumps(jsonable(figures), indent=1) + "\n")


@rank_zero_only
def write_jackknife(folder: Path, figures: dict[str, Any]) -> None:
    write_text(folder / JACKKNIFE_FILE, json.dumps(jsonable(figures)) + "\n")


def write_history(folder: Path, rows: list[dict[str, Any]]) -> None:
    columns, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writerow({column: as_text(column) for column in columns})
    writer.writerows(jsonable(rows))
    write_text(folder / HISTORY_FILE, text.getvalue())
