"""Neighbors, estimates and results, kept for the next run, and the keys that name them."""

import hashlib
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

KEY_BYTES = 16


def digest(*parts: Any) -> bytes:
    """A key for arrays, bytes and plain values. Stored formats depend on it: never change it."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else repr(part).encode()
            hasher.update(f"{len(data)}:".encode() + data)
    return hasher.digest()[:KEY_BYTES]


T = TypeVar("T")


@dataclass
class Slot(Generic[T]):
    value: T | None


class Cache(Protocol):
    def slot(self, namespace: str, kind: type[T], key: bytes) -> AbstractContextManager[Slot[T]]:
        """The place of one dataclass. If it is empty, what the block puts there is kept."""


class MemoryCache:
    """It keeps the last two of each namespace: enough to alternate between vote and auto."""

    def __init__(self) -> None:
        self._namespaces: dict[str, dict[bytes, Any]] = {}

    @contextmanager
    def slot(self, namespace: str, kind: type[T], key: bytes) -> Iterator[Slot[T]]:
        slot = Slot(self._namespaces.get(namespace, {}).get(key))
        yield slot
        others = [pair for pair in self._namespaces.get(namespace, {}).items() if pair[0] != key]
        self._namespaces[namespace] = dict([*others[-1:], (key, slot.value)])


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
