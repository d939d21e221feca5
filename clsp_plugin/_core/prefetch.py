"""Read and decode in threads. Worker processes would import the user's script again."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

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
