"""Which of a script's objects look like candidate sets."""

import functools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.inputs import Floats, Mask, as_sets, to_numpy
from .._data.sets import Sets
from .._util.cache import digest
from .matrix_views import MISFITS, is_array
from .reach import Place

FEWEST_ROWS, _SAMPLE = 8, 200
# A table this many times as wide as it is long may have a column per example, as in MATLAB.
_WIDE = 4


@dataclass(frozen=True, eq=False)
class FoundSets:
    place: Place
    sets: Sets
    normalized: bool

    @functools.cached_property
    def key(self) -> bytes:
        return key_of(self.sets)


def key_of(sets: Sets) -> bytes:
    """Equal for equal sets."""
    return digest(sets.rows, sets.labels)


@functools.cache
def _class_codes(classes: int) -> Floats:
    return np.random.default_rng(0).integers(2**36, size=classes).astype(float)


def codes_of(sets: Sets | Mask) -> Floats:
    """A whole number for each row, which tells its set from any other."""
    codes = _class_codes(sets.shape[1])
    if isinstance(sets, Sets):
        return np.bincount(sets.rows, codes[sets.labels], len(sets)).astype(float)
    return sets @ codes


def contains(many: Floats, some: Floats) -> bool:
    """Of codes, counting repeats."""
    many, (codes, counts) = np.sort(many), np.unique(some, return_counts=True)
    return bool((many.searchsorted(codes, "right") - many.searchsorted(codes) >= counts).all())


def length_of(value: Any) -> int:
    if is_array(value):
        return value.shape[0] if len(value.shape) else 0
    return len(value) if type(value) in (list, tuple) else 0


def sample_of(value: Any) -> Any:
    return value[:: max(length_of(value) // _SAMPLE, 1)]


def is_flat(item: Any) -> bool:
    if is_array(item):
        return len(item.shape) == 1
    return type(item) in (list, tuple, set) and all(
        isinstance(x, int | float | np.number) for x in item
    )


def with_transposes(places: Iterable[Place]) -> Iterator[Place]:
    for place in places:
        yield place
        if _is_wide(place.value):
            with suppress(*MISFITS):
                yield place._replace(path=f"{place.path}.T", value=place.value.T)


def _is_wide(value: Any) -> bool:
    return is_array(value) and len(value.shape) == 2 and value.shape[1] >= _WIDE * value.shape[0]


def sets_among(places: Iterable[Place]) -> Iterator[FoundSets]:
    return filter(None, map(as_found_sets, with_transposes(places)))


def as_found_sets(place: Place) -> FoundSets | None:
    """Sets are rows of equal weights, which differ, and of which some have several."""
    value = place.value
    if length_of(value) < FEWEST_ROWS:
        return None
    with suppress(*MISFITS):
        if is_array(value) and (len(value.shape) != 2 or value.shape[1] < 2):
            return None
        if not is_array(value) and not is_flat(value[0]):
            return None
        some, normalized = sample_of(value), False
        if is_array(value) or (len(set(map(len, some))) == 1 and np.max(some) <= 1):
            table = to_numpy(some).astype(float)
            sizes = (table > 0).sum(axis=1, keepdims=True)
            normalized = not np.isin(table, (-1, 0, 1)).all()
            if normalized and not np.allclose(table * sizes, table > 0, atol=0.01):
                return None
            if np.mean(sizes == 0) > 0.1 or (_is_wide(value) and (table > 0).any(axis=0).all()):
                return None
        elif any(len(set(row)) < len(row) for row in some):
            return None
        sets = as_sets(value, allow_empty=True)
        rows_differ = (sets.per_class() % len(sets)).any()
        if rows_differ and sets.sizes.max() > 1:
            return FoundSets(place, sets, normalized)
    return None
