"""Share among threads the work that releases the interpreter's lock."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LEAST_ROWS = 100_000  # of a column that is worth a thread
MOST_THREADS = 8  # each holds a column's codes


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """Do some work on each item, over so many rows. The results keep their order."""
    threads = min(_allowed_threads(), len(items)) if rows >= LEAST_ROWS else 1
    if threads < 2:
        return [work(item) for item in items]
    # pandas changes the warnings' filters for moments, and threads may restore them out of turn.
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _allowed_threads() -> int:
    """One for each core, up to OMP_NUM_THREADS; and one in a worker, as of Dask or joblib."""
    from multiprocessing import parent_process

    if threading.current_thread() is not threading.main_thread() or parent_process():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores or 1, int(limit) if limit.isdigit() else MOST_THREADS, MOST_THREADS)
