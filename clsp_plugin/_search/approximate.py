"""Approximate search among clusters of rows, and the recall of any search on a sample."""

import numpy as np
import scipy.sparse

from .._data.inputs import Floats, Ints, Mask
from .._data.sets import Sets, row_blocks
from .._util import distributed
from .._util.threads import parallel_concatenate, parallel_map
from .ranking import Shortlists, best_columns, nearest_of_all

SAMPLED_ROWS = 400


class Sample:
    def __init__(self, unit: Floats, rows: Ints, k: int) -> None:
        self.places = np.random.default_rng(1).permutation(len(rows))[:SAMPLED_ROWS]
        self.rows, self._unit = rows[self.places], unit
        farthest = nearest_of_all(unit, self.rows, k)[:, -1]
        self._floors = np.einsum("id,id->i", unit[self.rows], unit[farthest])

    def recall(self, found: Ints) -> float:
        """By similarity, not by row number: one duplicate is as good as another."""
        hits = [
            np.count_nonzero(self._unit[np.unique(near)] @ self._unit[row] >= floor - 1e-6)
            for row, near, floor in zip(self.rows, found, self._floors, strict=True)
        ]
        return float(sum(hits) / found.size)


def require_exact(unit: Floats, rows: Ints, found: Ints) -> None:
    """A GPU library that does not suit its card can give wrong answers without an error."""
    sample = Sample(unit, rows, found.shape[1])
    if (recall := sample.recall(found[sample.places])) <= 0.99:
        raise RuntimeError(f"it found only {recall:.0%} of the true neighbors")


# Every row meets every center, so on large data the cells grow: to this share of the rows' root.
FEWEST_ROWS_PER_CELL, _SHARE_OF_THE_ROOT = 200, 1 / 3
_TRAINING_ROWS_PER_CELL = 40
_ITERATIONS = 6
_FIRST_ROWS_PER_NEIGHBOR = 4
_ROWS_FOR_THE_MARGIN = 400


class Cells:
    def __init__(self, unit: Floats) -> None:
        self._size = max(FEWEST_ROWS_PER_CELL, int(_SHARE_OF_THE_ROOT * len(unit) ** 0.5))
        # Near duplicates gather in one cell, however many they are. It is cut into pieces.
        self._largest = 2 * self._size
        centers = _centers(unit, max(len(unit) // self._size, 1))
        self._unit, self._cell = unit, _nearest_centers(unit, centers)
        order = np.argsort(self._cell, kind="stable")
        self._members = [
            piece
            for rows in np.split(order, np.flatnonzero(np.diff(self._cell[order])) + 1)
            for piece in np.array_split(rows, -(-len(rows) // self._largest))
        ]
        firsts: Ints = np.array([members[0] for members in self._members])
        self._centers = centers[self._cell[firsts]]

    def search(self, rows: Ints, k: int, share: float) -> Ints:
        """The neighbors of `rows`, which are compared with this share of all rows on average."""
        # Rows of one cell visit much the same cells, which makes for large products.
        order = np.argsort(self._cell[rows], kind="stable")
        step = min(max(len(rows) // 32, 1024), 8192)
        blocks = np.split(rows[order], range(step, len(rows), step))
        job = blocks, k, self._margin(k, share)
        is_trial = len(rows) < len(self._unit)  # not worth sending the features to other ranks
        parts = (
            [self._search(distributed.ALONE, *job)]
            if is_trial
            else distributed.share(self._search, *job)
        )
        neighbors = np.empty((len(rows), k), np.int32)
        for index, found in (pair for part in parts for pair in part):
            neighbors[order[index * step :][:step]] = found
        return neighbors

    def _search(
        self, part: distributed.Part, blocks: list[Ints], k: int, margin: float
    ) -> list[tuple[int, Ints]]:
        def search(index: int) -> tuple[int, Ints]:
            best, gaps = self._start(blocks[index], k)
            self._visit(blocks[index], gaps <= margin, best)
            return index, best.rows()

        return parallel_map(search, part.of(range(len(blocks))))

    def _start(self, rows: Ints, k: int) -> tuple[Shortlists, Floats]:
        """The best of each row's nearest cells, and how far each other center is below those."""
        closeness = self._unit[rows] @ self._centers.T
        count = min(_FIRST_ROWS_PER_NEIGHBOR * k // self._size + 2, len(self._centers))
        nearest = np.zeros(closeness.shape, bool)
        np.put_along_axis(nearest, best_columns(closeness, count), True, axis=1)
        best = Shortlists(len(rows), k, self._largest)
        self._visit(rows, nearest, best)
        best.trim(np.arange(len(rows)))
        gaps = np.subtract(best.floors[:, None], closeness, out=closeness)
        gaps[nearest] = np.inf
        return best, gaps

    def _visit(self, rows: Ints, visits: Mask, best: Shortlists) -> None:
        points, by_cell = self._unit[rows], Sets.of(visits).sparse().tocsc()
        for cell in np.flatnonzero(np.diff(by_cell.indptr)):
            lines = by_cell.indices[by_cell.indptr[cell] : by_cell.indptr[cell + 1]]
            members = self._members[cell]
            similarity = points[lines] @ self._unit[members].T
            # Leave each row out by its index: with duplicates it need not be its own nearest.
            places = np.searchsorted(members, rows[lines]).clip(max=len(members) - 1)
            own = np.flatnonzero(members[places] == rows[lines])
            similarity[own, places[own]] = -np.inf
            best.offer(lines, members, similarity)

    def _margin(self, k: int, share: float) -> float:
        sample = np.random.default_rng(0).permutation(len(self._unit))[:_ROWS_FOR_THE_MARGIN]
        gaps = self._start(sample, k)[1].ravel()
        order = np.argsort(gaps)
        sizes = np.array([len(members) for members in self._members])
        visited = np.cumsum(sizes[order % len(sizes)])
        # Similarities span 2, so a wider margin would only add the cells already visited.
        return min(float(gaps[order[np.searchsorted(visited, share * visited[-1])]]), 2.0)


def _nearest_centers(points: Floats, centers: Floats) -> Ints:
    blocks = row_blocks(len(points), len(centers))
    return parallel_concatenate(lambda block: (points[block] @ centers.T).argmax(axis=1), blocks)


def _centers(unit: Floats, count: int) -> Floats:
    """k-means on the sphere."""
    chosen = np.random.default_rng(0).permutation(len(unit))[: count * _TRAINING_ROWS_PER_CELL]
    sample, places = unit[chosen], np.arange(len(chosen))
    centers, ones = sample[:count], np.ones(len(sample), np.float32)
    for _ in range(_ITERATIONS):
        owners = ones, (_nearest_centers(sample, centers), places)
        sums = scipy.sparse.csr_matrix(owners, shape=(count, len(sample))) @ sample
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        centers = np.where(lengths > 0, sums / np.maximum(lengths, 1e-30), centers)
    return centers
