"""What Python does not offer about its own process this early. Only the standard library."""

import os
import sys
from contextlib import suppress
from typing import NoReturn


def main_module() -> str | None:
    """The NAME of `python -m NAME`, which sys.argv does not hold yet."""
    if sys.argv[0] != "-m":
        return None
    word = sys.orig_argv[-len(sys.argv)]
    return word.partition("m")[2] if word.startswith("-") else word


def exit_now(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    os._exit(status)


def distributed_rank() -> int | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank()
    return int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else None
