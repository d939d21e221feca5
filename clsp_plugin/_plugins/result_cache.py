"""Pruning results, cached on their inputs and settings."""

import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from numpy.typing import NDArray

from .._data.cache import cache_dir, digest
from .._data.errors import ClspError
from .._data.files import read_arrays, write_arrays
from .._data.result import PruneResult
from .._data.sets import Sets
from .._data.settings import Settings
from .._methods.guarantee import Verified
from .._methods.prune import REVISIONS, run_method

FORMAT_VERSION = 2
# Every seed of a sweep makes a result of tens of megabytes, and each is quick to make again.
MOST_KEPT = 32

_FIELDS = [field.name for field in fields(PruneResult) if field.name != "_sets"]


def cached_result(
    features: NDArray[Any], sets: Sets, settings: Settings, verified: Verified | None = None
) -> PruneResult:
    choices = settings.method, settings.max_error, settings.k, settings.tau
    checked = vars(verified).values() if verified else ()
    key = digest(features, sets.rows, sets.labels, REVISIONS, choices, *checked)
    path = cache_dir() / f"results-v{FORMAT_VERSION}" / f"{key.hex()}.npz"
    # Ranks that hold the same sets wait here for the first. A cache that cannot be written
    # costs only time, so its errors are not the run's.
    lock = filelock.FileLock(path.with_name(f"{key.hex()[0]}.lock"))
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        with suppress(ClspError, KeyError, TypeError):
            return _read(path, sets)
        result = run_method(features, sets, settings, verified)
        with suppress(OSError):
            _write(path, result)
        return result
    finally:
        lock.release()


def _read(path: Path, sets: Sets) -> PruneResult:
    values: dict[str, Any] = read_arrays(path, "plain", *_FIELDS)
    values |= json.loads(str(values.pop("plain")))
    values["warnings"] = tuple(values["warnings"])
    return PruneResult(_sets=sets, **values)


def _write(path: Path, result: PruneResult) -> None:
    values = {name: getattr(result, name) for name in _FIELDS}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = json.dumps({name: value for name, value in values.items() if name not in arrays})
    write_arrays(path, arrays | {"plain": plain, "format_version": FORMAT_VERSION})
    for old in sorted(path.parent.glob("*.npz"), key=lambda f: f.stat().st_mtime)[:-MOST_KEPT]:
        old.unlink()
