"""Neighbors, estimates and results, kept for the next run. All of them can be made again."""

import json
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, get_args, get_type_hints

import numpy as np

from .errors import ClspError
from .files import cache_dir, read_arrays, write_arrays
from .locks import taking_turns

T = TypeVar("T")

FORMAT_VERSION = 3
# Per shelf. Every seed of a sweep makes tens of megabytes.
MOST_FILES = 32
MOST_BYTES = 4 * 10**9


@dataclass
class Slot(Generic[T]):
    value: T | None


class Cache(Protocol):
    def slot(self, shelf: str, kind: type[T], key: bytes) -> AbstractContextManager[Slot[T]]:
        """The place of one dataclass. If it is empty, what the block puts there is kept."""


class MemoryCache:
    """It keeps the last two of each shelf: enough to alternate between vote and auto."""

    def __init__(self) -> None:
        self._shelves: dict[str, dict[bytes, Any]] = {}

    @contextmanager
    def slot(self, shelf: str, kind: type[T], key: bytes) -> Iterator[Slot[T]]:
        slot = Slot(self._shelves.get(shelf, {}).get(key))
        yield slot
        others = [pair for pair in self._shelves.get(shelf, {}).items() if pair[0] != key]
        self._shelves[shelf] = dict([*others[-1:], (key, slot.value)])


# By the id of an array that is still alive.
_beside: dict[int, MemoryCache] = {}


def cache_beside(features: Any) -> MemoryCache:
    """The cache for calls on one of the caller's arrays. It is freed when that array is."""
    while isinstance(getattr(features, "base", None), np.ndarray):  # a view shares its owner's
        features = features.base
    if id(features) not in _beside:
        try:
            weakref.finalize(features, _beside.pop, id(features), None)
        except TypeError:  # a list cannot say when it is freed
            return MemoryCache()
    return _beside.setdefault(id(features), MemoryCache())


class DiskCache:
    """One that cannot be read or written costs only time, so its errors are not the run's."""

    @contextmanager
    def slot(self, shelf: str, kind: type[T], key: bytes) -> Iterator[Slot[T]]:
        path = cache_dir() / f"{shelf}-v{FORMAT_VERSION}" / f"{key.hex()}.npz"
        lock = path.with_suffix(".lock")
        try:
            # Ranks that need the same thing wait here for the first.
            with taking_turns(lock):
                slot = Slot(found := _read(path, kind))
                yield slot
                if found is None:
                    with suppress(OSError):
                        _write(path, slot.value)
                        _remove_oldest(shelf, keep=path)
        finally:
            with suppress(OSError):
                lock.unlink()


def _write(path: Path, value: Any) -> None:
    flat = dict(_flattened(value))
    arrays = {name: part for name, part in flat.items() if isinstance(part, np.ndarray)}
    index = {"arrays": list(arrays), "plain": {k: v for k, v in flat.items() if k not in arrays}}
    write_arrays(path, arrays | {"index": json.dumps(index), "format_version": FORMAT_VERSION})


def _flattened(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(value):
        if is_dataclass(part := getattr(value, field.name)):
            yield from _flattened(part, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, part


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        index = json.loads(str(read_arrays(path, "index")["index"]))
        return _built(kind, index["plain"] | read_arrays(path, *index["arrays"]))
    except (ClspError, LookupError, TypeError):
        return None


def _built(kind: Any, flat: dict[str, Any], prefix: str = "") -> Any:
    values = {}
    for name, hint in get_type_hints(kind).items():
        if prefix + name in flat:
            value = flat[prefix + name]
            values[name] = tuple(value) if isinstance(value, list) else value
        else:  # a dataclass, or an optional one
            inner = hint if is_dataclass(hint) else get_args(hint)[0]
            if not is_dataclass(inner):
                raise KeyError(name)
            values[name] = _built(inner, flat, f"{prefix}{name}.")
    return kind(**values)


def _remove_oldest(shelf: str, keep: Path) -> None:
    """Those of earlier format versions too."""
    files = sorted(cache_dir().glob(f"{shelf}-v*/*.npz"), key=lambda file: -file.stat().st_mtime)
    sizes = np.cumsum([file.stat().st_size for file in files])
    for place, old in enumerate(files):
        if old != keep and (place >= MOST_FILES or sizes[place] > MOST_BYTES):
            old.unlink()
