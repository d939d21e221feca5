"""The neighbors that a method works with: searched once, remembered, or given by the user."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.blocks import each
from .._core.cache import digest
from .._core.device import Device
from .._core.errors import ClspError, name_rows
from .._core.inputs import Floats, Ints, require_length, to_numpy
from .._core.sets import row_blocks
from .graph import MOST_EXACT_ROWS, Graph, find_graph

# Raise it when a route's results change, so that cached graphs are not reused.
REVISION = 2
# Standard deviations. A column that is nearly always zero would otherwise dominate its few rows.
CLIP = 5.0

Remember = Callable[[bytes, Callable[[], Graph]], Graph]
"""Returns the graph of a key, and searches only if it does not know it."""

_recent: dict[bytes, Graph] = {}


def in_memory(key: bytes, search: Callable[[], Graph]) -> Graph:
    """Keeps two graphs: that of vote and that of auto."""
    graph = _recent.pop(key, None) or search()
    for old in list(_recent)[:-1]:
        del _recent[old]
    _recent[key] = graph
    return graph


def unit_rows(features: NDArray[Any], out: Floats | None = None) -> Floats:
    """Float32 rows of length 1. Rows of zeros stay zero."""
    unit = np.empty(features.shape, dtype=np.float32) if out is None else out

    def fill(block: slice) -> None:
        rows = features[block].astype(np.float64)
        # Scale first, so that squaring neither overflows nor underflows.
        rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.finfo(float).tiny)
        unit[block] = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)

    each(fill, row_blocks(len(features), 16 * features.shape[1]))
    return unit


def standardized(features: NDArray[Any]) -> Floats:
    """Unit rows of standardised columns, so that a column's unit and offset do not matter."""
    blocks = row_blocks(len(features), 16 * features.shape[1])
    low, high = (end.astype(np.float64) for end in (features.min(axis=0), features.max(axis=0)))
    # Halves, so that the difference cannot overflow. A constant column becomes exactly zero.
    middle, reach = low / 2 + high / 2, np.maximum(high / 2 - low / 2, np.finfo(float).tiny)

    def scaled(block: slice) -> Floats:
        return (features[block] - middle) / reach

    mean = sum(each(lambda block: scaled(block).sum(axis=0), blocks)) / len(features)
    squares = sum(each(lambda block: np.square(scaled(block) - mean).sum(axis=0), blocks))
    spread = np.maximum(np.sqrt(squares / len(features)), 1e-12)
    columns = np.empty(features.shape, dtype=np.float32)

    def fill(block: slice) -> None:
        columns[block] = ((scaled(block) - mean) / spread).clip(-CLIP, CLIP)

    each(fill, blocks)
    return unit_rows(columns, out=columns)


def graph_of(
    features: NDArray[Any],
    prepare: Callable[[NDArray[Any]], Floats],
    k: int,
    search: str = "auto",
    device: Device | None = None,
    remember: Remember = in_memory,
) -> Graph:
    """At least k neighbors of each row of `prepare(features)`, if there are that many."""
    depth, device = min(k, len(features) - 1), device or Device()
    search = "exact" if search == "auto" and len(features) <= MOST_EXACT_ROWS else search
    key = digest(features, prepare.__name__, depth, search, device.asked, REVISION)
    return remember(key, lambda: find_graph(prepare(features), depth, search, device))


def as_graph(neighbors: Any, rows: int) -> Graph:
    """A user's own (n, k) row numbers. Each row itself, and faiss's -1, are left out."""
    table = to_numpy(neighbors)
    if table.ndim != 2 or table.dtype.kind not in "iu":
        raise ClspError(
            f"The neighbors must be an (n, k) array of row numbers, nearest first; got shape "
            f"{table.shape} and type {table.dtype}."
        )
    require_length("rows of neighbors", len(table), rows)
    usable = (table != -1) & (table != np.arange(rows)[:, None])
    rising = np.sort(table, axis=1)
    repeats = (rising[:, 1:] == rising[:, :-1]) & (rising[:, 1:] != -1)
    odd = ((table < -1) | (table >= rows)).any(axis=1) | repeats.any(axis=1) | ~usable.any(axis=1)
    if odd.any():
        raise ClspError(
            f"Each row's neighbors must be other rows, from 0 to {rows - 1} and without repeats, "
            f"but see {name_rows(np.flatnonzero(odd))}."
        )
    first: Ints = np.argsort(~usable, axis=1, kind="stable")[:, : usable.sum(axis=1).min()]
    return Graph(np.take_along_axis(table, first, axis=1).astype(np.int32), "given")


def neighbor_sums(table: Any, neighbors: Ints) -> Floats:
    """For each row of `neighbors`, the sum of those rows of a dense or sparse table."""
    from scipy.sparse import csr_matrix

    rows, k = neighbors.shape
    links = np.ones(rows * k, table.dtype), neighbors.ravel(), np.arange(rows + 1) * k
    return to_numpy(csr_matrix(links, shape=(rows, table.shape[0])) @ table)
