"""Rows that are copies of each other, like a burst of photos that share one set.

Copies would vouch for each other's false candidates, so a model is fitted on one of each group.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.blocks import each
from .._core.inputs import Floats, Ints, Mask
from .._core.sets import row_blocks
from .._search.ranking import nearest_of_all
from . import constants


def originals(unit: Floats, codes: NDArray[np.uint64], neighbors: Ints) -> Ints:
    """For each row, the first of its group of copies. Equal `codes` mean equal labels."""
    first = np.arange(len(codes))
    if neighbors.shape[1] < 3:
        return first
    suspects = np.flatnonzero(codes[neighbors[:, 0]] == codes)

    def link(block: slice) -> None:
        rows = suspects[block]
        near = neighbors[rows]
        differences = unit[near]
        differences -= unit[rows, None]
        distances = np.einsum("ikd,ikd->ik", differences, differences)
        same_so_far = np.logical_and.accumulate(codes[near] == codes[rows, None], axis=1)
        ends = same_so_far[:, :-1] & _has_gap_after(distances)
        is_copy = np.logical_or.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        first[rows] = np.where(is_copy, near[:, :-1], len(codes)).min(axis=1).clip(max=rows)

    each(link, row_blocks(len(suspects), neighbors.shape[1] * unit.shape[1]))
    while not np.array_equal(first[first], first):
        first = first[first]
    return first


def _has_gap_after(distances: Floats) -> Mask:
    """(rows, k - 1), from the squared distances to k neighbors."""
    distances = distances.astype(np.float64) + 1e-12
    within = np.maximum.accumulate(distances, axis=1)
    beyond = np.minimum.accumulate(distances[:, ::-1], axis=1)[:, ::-1][:, 1:]
    gap, counts = within[:, :-1] / beyond, np.arange(1, distances.shape[1])
    # Among scattered rows, the number within a squared distance grows as a power of it.
    power = np.log(distances.shape[1] / (counts + 1)) / (np.log(within[:, -1:] / beyond) + 1e-6)
    log_chance = counts * power * np.log(gap)
    return (gap < constants.COPY_GAP) & (log_chance < np.log(constants.COPY_CHANCE))


def neighbors_among(kept: Ints, unit: Floats, neighbors: Ints) -> Ints:
    """The neighbors of the `kept` rows among themselves. `unit` has only those rows."""
    place = np.full(len(neighbors), -1, np.int32)
    place[kept] = np.arange(len(kept))
    near, k = place[neighbors[kept]], min(neighbors.shape[1], len(kept) - 1)
    left = (near >= 0).sum(axis=1)
    # A list that has lost a few repeats its nearest, and one that has lost many is searched anew.
    places = np.argsort(near < 0, axis=1, kind="stable")
    places = np.take_along_axis(places, np.arange(k) % left.clip(min=1)[:, None], axis=1)
    near = np.take_along_axis(near, places, axis=1)
    if len(short := np.flatnonzero(2 * left < k)):
        near[short] = nearest_of_all(unit, short, k)
    return near
