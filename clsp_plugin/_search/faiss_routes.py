"""Search through faiss, which is optional and may be broken. Callers check what it returns."""

from typing import Any

import numpy as np

from .._data.inputs import Floats, Ints
from .._util.errors import import_extra
from .._util.isolation import same_environment
from .ranking import best_rows, nearest_of_all, to_keys

_TRAINING_ROWS_PER_LIST = 40
_QUERIES_AT_ONCE = 2**16


class InvertedLists:
    """faiss's IVF index, on the CPU."""

    def __init__(self, unit: Floats) -> None:
        with same_environment():
            faiss = import_extra("faiss", "faiss")
        lists = max(min(int(2 * len(unit) ** 0.5), len(unit) // _TRAINING_ROWS_PER_LIST), 1)
        self._unit = unit
        self._index = faiss.index_factory(
            unit.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT
        )
        self._index.cp.max_points_per_centroid = _TRAINING_ROWS_PER_LIST
        self._index.cp.min_points_per_centroid = 1
        self._index.train(unit)
        self._index.add(unit)

    def search(self, rows: Ints, k: int, share: float) -> Ints:
        self._index.nprobe = int(np.ceil(max(share, 2 * k / len(self._unit)) * self._index.nlist))
        return search_index(self._index, self._unit, rows, k)


def search_index(index: Any, unit: Floats, rows: Ints, k: int) -> Ints:
    neighbors = np.empty((len(rows), k), np.int32)
    for start in range(0, len(rows), _QUERIES_AT_ONCE):
        some = rows[start : start + _QUERIES_AT_ONCE]
        similarities, found = index.search(unit[some], k + 1)
        # The row itself may be anywhere, or absent; -1 fills up a list that came out short.
        unusable = (found == some[:, None]) | (found < 0)
        best = best_rows(to_keys(np.where(unusable, -np.inf, similarities), found.clip(0)), k)
        if len(short := np.flatnonzero(unusable.sum(axis=1) > 1)):
            best[short] = nearest_of_all(unit, some[short], k)
        neighbors[start : start + len(some)] = best
    return neighbors
