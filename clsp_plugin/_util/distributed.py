"""The ranks of a torchrun job.

Rank 0 runs the same program as a single process would. The others only wait for it to `share` a
function, so they need neither its input files nor its caches, and cannot disagree with it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from .errors import ClspError

T = TypeVar("T")

# A rank may wait for days of extraction. One that dies closes its connections, which is noticed.
_PATIENCE = timedelta(days=30)
# More than 1 only inside `joined`: a training script's own ranks are not ours to use.
_size = 1
_are_all_working = False


class _OutOfStep(BaseException):
    """The ranks would wait for each other for ever, so no caller may catch this and go on."""


class Part(NamedTuple):
    rank: int
    ranks: int

    def of(self, tasks: Sequence[T]) -> Sequence[T]:
        return tasks[self.rank :: self.ranks]


ALONE = Part(0, 1)


def size() -> int:
    return _size


def ranks_to_work_for() -> int:
    """While the others on its machine wait for it, rank 0 may use their cores too."""
    is_awaited = _size > 1 and launched_rank() == 0 and not _are_all_working
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_awaited else 1


def launched_rank() -> int:
    return int(os.environ.get("RANK", 0)) if _is_launched() else 0


def _is_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def share(function: Callable[..., T], *arguments: Any) -> list[T]:
    """Call `function(part, *arguments)` on every rank, and return the results by rank.

    An exception on any rank ends the job. A function that can recover returns a value instead.
    """
    global _are_all_working
    if _size == 1:
        return [function(ALONE, *arguments)]
    results: list[Any] = [None] * _size
    _are_all_working = True
    try:
        _exchange("broadcast_object_list", [(function, arguments)])
        _exchange("gather_object", function(Part(0, _size), *arguments), results)
    except Exception as error:
        raise _OutOfStep from error
    finally:
        _are_all_working = False
    return results


def serve() -> None:
    """What the other ranks do, until rank 0 is done. A failure ends the process, and so the job."""
    while True:
        job: list[Any] = [None]
        _exchange("broadcast_object_list", job)
        if job[0] is None:
            return
        function, arguments = job[0]
        _exchange("gather_object", function(Part(launched_rank(), _size), *arguments))


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other ranks, if torchrun started any."""
    global _size
    if not _is_launched():
        yield
        return
    import torch

    # Only arrays in main memory travel, so gloo serves GPUs too.
    torch.distributed.init_process_group("gloo", timeout=_PATIENCE)
    _size = torch.distributed.get_world_size()
    try:
        yield
        if launched_rank() == 0:
            _exchange("broadcast_object_list", [None])
    except _OutOfStep as stop:
        raise stop.__cause__ or stop from None
    finally:
        _size = 1
        torch.distributed.destroy_process_group()


def _exchange(collective: str, *arguments: Any) -> None:
    import torch

    try:
        getattr(torch.distributed, collective)(*arguments)
    except RuntimeError as error:
        raise ClspError(
            f"Rank {launched_rank()} lost another rank, whose own error or log has the cause. "
            "Run the job again: the features made so far are cached."
        ) from error
