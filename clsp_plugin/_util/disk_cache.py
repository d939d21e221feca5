"""The cache of neighbors, estimates and results on disk."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np

from .cache import Slot
from .errors import ClspError
from .files import cache_dir, file_lock, read_arrays, write_arrays

T = TypeVar("T")

FORMAT_VERSION = 3
# Per namespace. Every seed of a sweep makes tens of megabytes.
MOST_FILES = 32
MOST_BYTES = 4 * 10**9


class DiskCache:
    """One that cannot be read or written costs only time, so its errors are not the run's."""

    @contextmanager
    def slot(self, namespace: str, kind: type[T], key: bytes) -> Iterator[Slot[T]]:
        path = cache_dir() / f"{namespace}-v{FORMAT_VERSION}" / f"{key.hex()}.npz"
        lock = path.with_suffix(".lock")
        try:
            # Ranks that need the same thing wait here for the first.
            with file_lock(lock):
                slot = Slot(found := _read(path, kind))
                yield slot
                if found is None:
                    with suppress(OSError):
                        _write(path, slot.value)
                        _remove_oldest(namespace, keep=path)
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


def _remove_oldest(namespace: str, keep: Path) -> None:
    """Those of earlier format versions too."""
    files = sorted(
        cache_dir().glob(f"{namespace}-v*/*.npz"), key=lambda file: -file.stat().st_mtime
    )
    sizes = np.cumsum([file.stat().st_size for file in files])
    for place, old in enumerate(files):
        if old != keep and (place >= MOST_FILES or sizes[place] > MOST_BYTES):
            old.unlink()
