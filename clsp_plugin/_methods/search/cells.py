"""Approximate search: cluster the rows into cells, and compare each cell with those near it.

The rows of a cell share their candidates, so all the work is in matrix products.
"""

from typing import Any

import numpy as np
import scipy.sparse

from ..._data.inputs import Floats, Ints
from ..._data.sets import row_blocks
from ..._work import team
from ..._work.blocks import each, joined
from .ranking import best_columns, nearest_among

ROWS_PER_CELL = 200
_TRAINING_ROWS_PER_CELL = 40
_ITERATIONS = 6
_VOTES = 16


class Cells:
    route = "approximate"

    def __init__(self, unit: Floats) -> None:
        self._unit = unit
        self._centers = _centers(unit, max(len(unit) // ROWS_PER_CELL, 1))
        choices = _nearest_centers(unit, self._centers, min(_VOTES, len(self._centers)))
        self._cell = choices[:, 0]
        self._near_cells = self._rank_cells(choices)
        self._sizes = np.bincount(self._cell, minlength=len(self._centers))
        self._members = np.split(np.argsort(self._cell, kind="stable"), np.cumsum(self._sizes)[:-1])

    def search(self, rows: Ints, k: int, share: float) -> Ints:
        """The neighbors of `rows`, each found among about this share of all rows."""
        order = np.argsort(self._cell[rows], kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(self._cell[rows][order])) + 1)
        neighbors = np.empty((len(rows), k), np.int32)
        job: tuple[Any, ...] = self, rows, groups, k, share
        is_trial = len(rows) < len(self._unit)  # not worth sending the features to other ranks
        for part in [_search(team.ALONE, *job)] if is_trial else team.share(_search, *job):
            for group, found in part:
                neighbors[group] = found
        return neighbors

    def near(self, row: int, wanted: int) -> Ints:
        """At least `wanted` rows: those of this row's cell, and of the cells that they are near."""
        cells = self._near_cells[self._cell[row]]
        enough = np.searchsorted(np.cumsum(self._sizes[cells]), wanted) + 1
        return np.sort(np.concatenate([self._members[cell] for cell in cells[:enough]]))

    def _rank_cells(self, choices: Ints) -> Ints:
        """Each row votes for its nearest cells, with weights that fall steeply."""
        weights = np.tile(1 / np.arange(1, choices.shape[1] + 1) ** 2, (len(choices), 1))
        count = len(self._centers)
        pairs = self._cell.repeat(choices.shape[1]), choices.ravel()
        votes = scipy.sparse.csr_matrix((weights.ravel(), pairs), shape=(count, count))

        def rank(block: slice) -> Ints:
            # The centers' own similarity orders the cells that got no vote.
            scores = votes[block].toarray() + 1e-3 * self._centers[block] @ self._centers.T
            scores[np.arange(len(scores)), np.arange(count)[block]] = np.inf
            return np.argsort(-scores, axis=1).astype(np.int32)

        return joined(rank, row_blocks(count, count))


def _search(
    part: team.Part, index: Cells, rows: Ints, groups: list[Ints], k: int, share: float
) -> list[tuple[Ints, Ints]]:
    wanted = max(int(share * len(index._unit)), k + 1)

    def search(group: Ints) -> tuple[Ints, Ints]:
        among = index.near(rows[group[0]], wanted)
        return group, nearest_among(index._unit, rows[group], k, among)

    return each(search, part.of(groups))


def _nearest_centers(points: Floats, centers: Floats, count: int) -> Ints:
    blocks = row_blocks(len(points), len(centers))
    return joined(lambda block: best_columns(points[block] @ centers.T, count), blocks)


def _centers(unit: Floats, count: int) -> Floats:
    """k-means on the sphere."""
    sample = unit[
        np.random.default_rng(0).permutation(len(unit))[: count * _TRAINING_ROWS_PER_CELL]
    ]
    centers, places = sample[:count], np.arange(len(sample))
    for _ in range(_ITERATIONS):
        owners = (
            np.ones(len(sample), np.float32),
            (_nearest_centers(sample, centers, 1)[:, 0], places),
        )
        sums = scipy.sparse.csr_matrix(owners, shape=(count, len(sample))) @ sample
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        centers = np.where(lengths > 0, sums / np.maximum(lengths, 1e-30), centers)
    return centers
