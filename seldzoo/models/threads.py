"""Several batches at once on a CPU. Reading and small operations leave other cores idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

MOST_WORKERS = 4


@contextmanager
def side_by_side(wanted: bool) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that shares out torch's threads among workers, or else the plain one."""
    threads = torch.get_num_threads()
    workers = min(threads, MOST_WORKERS)
    if not wanted or workers == 1:
        yield map
        return
    pool = ThreadPoolExecutor(workers, "seldzoo", torch.set_num_threads, (threads // workers,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
