"""Progress bars on a terminal, and plain lines in a log file."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

Item = TypeVar("Item")
Result = TypeVar("Result")
Show = Callable[[float], None]  # is told which share of a job is done
log = logging.getLogger("seldzoo")


@cache
def console() -> "Console":
    """Where messages go: stderr, so that stdout holds results alone. Text is never markup."""
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def shows_bars() -> bool:
    return console().is_terminal and log.isEnabledFor(logging.INFO)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    from rich import markup, progress

    if not shows_bars():
        log.info("%s", description)
        return iter(items)
    text = markup.escape(description)
    return iter(progress.track(items, text, total, console=console(), transient=True))


@contextmanager
def bar(description: str) -> Iterator[Show]:
    """Gives a function that shows which share of a job is done, on a terminal."""
    if not shows_bars():
        yield lambda share: None
        return
    from rich import markup, progress

    with progress.Progress(console=console(), transient=True) as shown:
        task = shown.add_task(markup.escape(description), total=1)
        yield lambda share: shown.update(task, completed=share)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str = ""
) -> Iterator[Result]:
    """`work` on each item, on all cores; NumPy, SciPy's FFT and libsndfile release the GIL."""
    from concurrent.futures import Future, ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, 8)
    pool, pending = ThreadPoolExecutor(workers), deque[Future[Result]]()

    def results() -> Iterator[Result]:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * workers:  # so that results do not pile up before a slow reader
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        with threadpool_limits(1, "blas"):
            yield from track(results(), description, len(items)) if description else results()
    finally:
        pool.shutdown(cancel_futures=True)
