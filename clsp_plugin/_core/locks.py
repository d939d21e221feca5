"""Let processes take turns at work that only one of them needs to do."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from .errors import say


@contextmanager
def taking_turns(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Hold the lock `path`, which the system frees if we die. `waiting` is said if it is taken.

    Where there are no locks, as on some cluster filesystems, go on without: that only costs time.
    """
    lock = filelock.FileLock(path)
    if _can_lock(path.parent):
        with suppress(OSError):
            try:
                lock.acquire(timeout=1)
            except filelock.Timeout:
                if waiting:
                    say(waiting)
                lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _can_lock(folder: Path) -> bool:
    """Try a lock that nobody else has: some releases of filelock take any refusal for "busy"."""
    trial = folder / f".{uuid.uuid4().hex}.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(trial, timeout=0) as lock:
            # Newer releases fall back on a kind that a killed process would leave locked.
            return not isinstance(lock, filelock.SoftFileLock)
    except (OSError, NotImplementedError):
        return False
    finally:
        with suppress(OSError):
            trial.unlink()
