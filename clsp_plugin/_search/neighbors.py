"""The neighbors that a method works with: searched once, remembered, or given by the user."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Floats, Ints, require_length, to_numpy
from .._data.sets import row_blocks
from .._util.cache import Cache, MemoryCache, digest
from .._util.device import Device
from .._util.errors import ClspError, name_rows
from .._util.threads import parallel_map
from .graph import MOST_EXACT_ROWS, Graph, find_graph

# Raise it when a route's results change, so that cached graphs are not reused.
REVISION = 3


def unit_rows(features: NDArray[Any], rows: Ints | None = None) -> Floats:
    """All or some rows, as float32 and of length 1. Rows of zeros stay zero."""
    unit = np.empty((len(features if rows is None else rows), features.shape[1]), np.float32)

    def fill(block: slice) -> None:
        unit[block] = to_length_one(features[block if rows is None else rows[block]])

    parallel_map(fill, row_blocks(len(unit), 32 * unit.shape[1]))
    return unit


def to_length_one(some: NDArray[Any]) -> Floats:
    rows = some.astype(np.float64)
    # Scale first, so that squaring neither overflows nor underflows.
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.finfo(float).tiny)
    rows /= np.maximum(np.sqrt(np.square(rows).sum(axis=1, keepdims=True)), 1)
    return rows


def graph_of(
    features: NDArray[Any],
    prepare: Callable[[NDArray[Any], Ints | None], Floats],
    k: int,
    search: str = "auto",
    device: Device | None = None,
    cache: Cache | None = None,
    order: Ints | None = None,
) -> Graph:
    """The k nearest rows by the unit rows `prepare(features, order)`, or all if there are fewer.

    Among equals, the row that is earlier in `order` wins.
    """
    depth, device = min(k, len(features) - 1), device or Device()
    if search == "auto" and len(features) <= MOST_EXACT_ROWS:
        search = "exact"
    key = digest(features, prepare.__name__, depth, search, device.asked, order, REVISION)
    with (cache or MemoryCache()).slot("neighbors", Graph, key) as slot:
        if slot.value is None:
            slot.value = find_graph(prepare(features, order), depth, search, device)
            if order is not None:
                neighbors = order.astype(np.int32)[slot.value.neighbors[np.argsort(order)]]
                slot.value = replace(slot.value, neighbors=neighbors)
        return slot.value


def depth_for_votes(k: int, rows: int) -> int:
    """More than k, so that a sweep over the paper's values of k searches once."""
    step = 200 if rows <= MOST_EXACT_ROWS else 50
    return -(-k // step) * step


def require_enough_rows(k: int | None, rows: int) -> None:
    if k is not None and k >= rows:
        raise ClspError(f"k is {k}, but each of the {rows} rows has {rows - 1} others. Lower k.")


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
    from scipy.sparse import csr_matrix, issparse

    rows, k = neighbors.shape
    if issparse(table):  # k rows joined into one, whose repeated entries add up
        near = table[neighbors.ravel()]
        joined = near.data, near.indices, np.ascontiguousarray(near.indptr[::k])
        return csr_matrix(joined, shape=(rows, table.shape[1])).toarray()
    links = np.ones(rows * k, table.dtype), neighbors.ravel(), np.arange(rows + 1) * k
    return csr_matrix(links, shape=(rows, table.shape[0])) @ table


def neighbor_means(table: Any, neighbors: Ints) -> Floats:
    sums = neighbor_sums(table, neighbors)
    sums /= neighbors.shape[1]
    return sums
