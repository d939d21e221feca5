"""Pruning results and neighbor graphs, cached on disk by their inputs and settings."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._core.cache import cache_dir, digest
from .._core.errors import ClspError
from .._core.files import read_arrays, write_arrays
from .._core.locks import taking_turns
from .._core.result import PruneResult
from .._pipeline.prune import REVISIONS, Request, run_method
from .._search import neighbors
from .._search.graph import Graph

T = TypeVar("T", PruneResult, Graph)

FORMAT_VERSION = 2
# Of each kind. Every seed of a sweep makes tens of megabytes, which can be made again.
MOST_FILES = 32
MOST_BYTES = 4 * 10**9


def cached_result(features: NDArray[Any], request: Request) -> PruneResult:
    sets, settings = request.sets, request.settings
    choices = (
        settings.method,
        settings.max_error,
        settings.k,
        settings.tau,
        settings.search,
        settings.device,
    )
    given = [
        part for one in (request.verified, request.graph) if one for part in vars(one).values()
    ]
    key = digest(
        features, sets.rows, sets.labels, sets.shape, choices, REVISIONS, neighbors.REVISION, *given
    )
    make = partial(run_method, features, request, partial(_cached, Graph, "neighbors"))
    return _cached(PruneResult, "results", key, make, _sets=sets)


def _cached(kind: type[T], folder: str, key: bytes, make: Callable[[], T], **known: Any) -> T:
    """`known` are the fields that need no storing."""
    path = cache_dir() / f"{folder}-v{FORMAT_VERSION}" / f"{key.hex()}.npz"
    names = [field.name for field in fields(kind) if field.name not in known]
    # Ranks that hold the same sets wait here for the first. A cache that cannot be written
    # costs only time, so its errors are not the run's.
    with taking_turns(path.with_name(f"{key.hex()[0]}.lock")):
        with suppress(ClspError, KeyError, TypeError):
            return kind(**_read(path, names), **known)
        made = make()
        with suppress(OSError):
            _write(path, {name: getattr(made, name) for name in names})
        return made


def _read(path: Path, names: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = read_arrays(path, "plain", *names)
    plain = json.loads(str(values.pop("plain")))
    return values | {k: tuple(v) if isinstance(v, list) else v for k, v in plain.items()}


def _write(path: Path, values: dict[str, Any]) -> None:
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    plain = json.dumps({name: value for name, value in values.items() if name not in arrays})
    write_arrays(path, arrays | {"plain": plain, "format_version": FORMAT_VERSION})
    files = sorted(path.parent.glob("*.npz"), key=lambda file: -file.stat().st_mtime)
    sizes = np.cumsum([file.stat().st_size for file in files])
    for place, old in enumerate(files):
        if old != path and (place >= MOST_FILES or sizes[place] > MOST_BYTES):
            old.unlink()
