"""The cache folder. Past its limit, the entries that were used longest ago are removed.

An entry's modification time is its last use. Each process that uses the cache holds a lock, and
nothing that was used since the oldest lock was taken is removed.
"""

import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from seldzoo.core.errors import UserError

KINDS = ("scenes", "features", "degraded", "arrays", "examples", "wandb", "receipts")
DEFAULT_LIMIT_GB = 20
CLOCK_SLACK_S = 2  # file systems round times
# `SELDZOO_CACHE` may name a folder that holds other things too.
ENTRY_NAME = re.compile(r"\.?[0-9a-f]{24}.*")


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used_at: float


class _Job:
    """This process's claim on a cache folder."""

    def __init__(self, root: Path) -> None:
        (root / "jobs").mkdir(parents=True, exist_ok=True)
        name = f"{time.time():.0f}_{uuid.uuid4().hex}.lock"
        self.lock = filelock.FileLock(root / "jobs" / name, thread_local=False)
        self.lock.acquire()
        self.until_trim = 0  # bytes


_jobs: dict[Path, _Job] = {}
_guard = threading.Lock()


def folder() -> Path:
    return Path(os.environ.get("SELDZOO_CACHE") or platformdirs.user_cache_dir("seldzoo"))


def limit_bytes() -> int:
    text = os.environ.get("SELDZOO_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise UserError(f"SELDZOO_CACHE_GB is {text!r}. Give a number of gigabytes, such as 20.")
    return int(float(text) * 1e9)


def _job() -> _Job:
    with _guard:
        if (root := folder().absolute()) not in _jobs:
            _jobs[root] = _Job(root)
        return _jobs[root]


def entry(kind: str, name: str) -> Path:
    """The path of a file or folder in the cache, which is kept while this process runs."""
    _job()
    path = folder() / kind / name
    with suppress(OSError):
        os.utime(path)
    return path


def is_intact(path: Path) -> bool:
    """A power cut can leave a file empty, or full of zeros."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return any(file.read(8))
    return False


def cached(kind: str, name: str, write: Callable[[Path], None]) -> Path:
    """The path of a file in the cache, which `write` makes unless it is there."""
    if not is_intact(path := entry(kind, name)):
        write(path)
        added(path)
    return path


def added(path: Path) -> None:
    """Take note of a new file. The cache is trimmed after the first, and then now and then."""
    job = _job()
    with _guard:
        job.until_trim -= path.stat().st_size
        if job.until_trim < 0:
            job.until_trim = limit_bytes() // 20
            trim(limit_bytes())


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(max(each.stat().st_size, 4096) for each in files)  # none takes less than a block


def entries() -> list[Entry]:
    """All entries, the least recently used first."""
    found = []
    for path in (each for kind in KINDS for each in (folder() / kind).glob("*")):
        if ENTRY_NAME.fullmatch(path.name):
            with suppress(FileNotFoundError):  # another process has removed it
                found.append(Entry(path, _size(path), path.stat().st_mtime))
    return sorted(found, key=lambda each: each.used_at)


def _oldest_running_job() -> float:
    """When it started. The locks of jobs that have ended are removed."""
    started = [float("inf")]
    for path in (folder() / "jobs").glob("[0-9]*_*.lock"):
        with suppress(FileNotFoundError):
            when = float(path.name.partition("_")[0])
            try:
                with filelock.FileLock(path, blocking=False):
                    pass
            except filelock.Timeout:
                started.append(when)
            else:
                path.unlink()
    return min(started)


def trim(size: int) -> int:
    """Remove entries that no running job uses until `size` bytes are left. Gives the bytes left."""
    listed = entries()
    left, in_use_from = sum(each.size for each in listed), _oldest_running_job() - CLOCK_SLACK_S
    for each in listed:
        with suppress(FileNotFoundError):
            if left > size and each.path.stat().st_mtime < in_use_from:
                shutil.rmtree(each.path) if each.path.is_dir() else each.path.unlink()
                left -= each.size
    return left
