"""Array work in blocks, one thread to a block.

numpy releases the interpreter lock, so this also spreads what BLAS cannot: comparisons, sorts and
logarithms. And a block's result does not depend on the number of threads.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from . import team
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
    threads = max(allowed, default=os.cpu_count() or 1) * team.ranks_to_work_for()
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


def each(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    return list(stream(function, items))


def joined(function: Callable[[T], np.ndarray], items: Iterable[T]) -> np.ndarray:
    return np.concatenate(each(function, items))


def summed(function: Callable[[T], np.ndarray], items: Iterable[T]) -> np.ndarray:
    return np.asarray(sum(stream(function, items), np.zeros(1)))
