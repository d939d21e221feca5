"""Work in threads: array work in blocks, and reading ahead."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from . import distributed
from .isolation import same_environment

T = TypeVar("T")
R = TypeVar("R")

# Each holds tens of megabytes, and more would only wait for the interpreter lock.
MOST_THREADS = 16

_state = threading.local()


@cache
def _blas() -> Any:
    """Finding the loaded libraries is slow, and only numpy's matters."""
    with same_environment():  # the import sets KMP_DUPLICATE_LIB_OK
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number that it was allowed, as by OMP_NUM_THREADS."""
    if taken := getattr(_state, "threads", 0):
        yield taken
        return
    allowed = (library["num_threads"] for library in _blas().info())
    threads = max(allowed, default=os.cpu_count() or 1) * distributed.ranks_to_work_for()
    _state.threads = min(threads, MOST_THREADS)
    try:
        with _blas().limit(limits=1):
            yield _state.threads
    finally:
        _state.threads = 0


def stream(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results, in order."""
    with own_threads() as threads:
        if threads == 1:
            yield from map(function, items)
            return
        # A worker starts no further threads.
        pool = ThreadPoolExecutor(threads, "clsp", setattr, (_state, "threads", 1))
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    return list(stream(function, items))


def parallel_concatenate(function: Callable[[T], np.ndarray], items: Iterable[T]) -> np.ndarray:
    return np.concatenate(parallel_map(function, items))


def parallel_sum(function: Callable[[T], np.ndarray], items: Iterable[T]) -> np.ndarray:
    return np.asarray(sum(stream(function, items), np.zeros(1)))


_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
WORKERS = min(16, _CORES or 1)


def map_ahead(
    function: Callable[[T], R],
    items: Iterable[T],
    ahead: Callable[[], int] = lambda: 4 * WORKERS,
    *,
    in_turns: bool = False,
) -> Iterator[R]:
    """Results in order, with at most `ahead()` of them waiting or under way.

    `in_turns` hands those over all together, so that no thread works while the caller does.
    """
    pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="clsp")
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            most = 1 if in_turns and len(waiting) >= ahead() else ahead()
            while len(waiting) >= most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
