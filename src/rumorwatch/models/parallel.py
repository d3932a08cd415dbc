"""Runs independent fits on all cores.

Threads suffice, because LightGBM, NumPy and our compiled code release the GIL.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from rumorwatch.progress import Progress

MAX_THREADS = 8


def in_parallel[A, R](job: str, work: Callable[[A], R], items: Sequence[A]) -> list[R]:
    """Returns `work(item)` for each item, in order, and shows the progress under the name `job`."""
    progress, results = Progress(job, len(items)), []
    pool = ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1))
    try:
        # BLAS's own threads would fight with ours, and their number would change the last digits of a model.
        with threadpool_limits(1, "blas"):
            for result in pool.map(work, items):
                results.append(result)
                progress.advance()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results


def in_turn[A, R](job: str, work: Callable[[A], R], items: Sequence[A]) -> list[R]:
    """Like `in_parallel`, for work that is not thread-safe."""
    progress, results = Progress(job, len(items)), []
    for item in items:
        results.append(work(item))
        progress.advance()
    return results
