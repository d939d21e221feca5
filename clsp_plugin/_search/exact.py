"""Exact search on the CPU, at little more than the cost of half the matrix product.

Picking the best k from a whole row costs as much as computing it. So a sample first gives each
row a floor, which about 2k of its similarities reach, and only those are ever sorted. The matrix
is symmetric, so each tile serves its rows and its columns. With the rows in order of their floors,
one comparison finds the hits of both. The floors only save time: a row with fewer than k hits is
searched again in full.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from .._core import team
from .._core.blocks import each, joined, stream
from .._core.inputs import Floats, Ints
from .ranking import WORST, Keys, best_rows, nearest_of_all, to_keys

TILE = 1024
SAMPLED_SHARE = 1 / 32
# The share of the rows whose floor may turn out too high.
SEARCHED_AGAIN = 0.01
# With fewer rows, in all or per neighbor, floors do not pay.
FEWEST_ROWS = 3000
FEWEST_ROWS_PER_NEIGHBOR = 40


class Hits(NamedTuple):
    tile: int
    lines: NDArray[np.uint16]
    """Each hit's row, counted from the start of that tile."""
    keys: Keys


def nearest(unit: Floats, k: int) -> Ints:
    rows = len(unit)
    if k == 0:
        return np.empty((rows, 0), np.int32)
    if rows < max(FEWEST_ROWS, FEWEST_ROWS_PER_NEIGHBOR * k):
        return nearest_of_all(unit, np.arange(rows), k)
    floors = np.empty(rows, np.float32)
    for part in team.share(_floors, unit, k):
        for start, values in part:
            floors[start : start + TILE] = values
    order = np.argsort(floors, kind="stable")
    by_tile: dict[int, list[Hits]] = {start: [] for start in range(0, rows, TILE)}
    for found in team.share(_hits, unit, order, floors[order]):
        while found:
            by_tile[found[-1].tile].append(found.pop())
    neighbors = np.empty((rows, k), np.int32)

    def rank(start: int) -> Ints:
        own = order[start : start + TILE]
        keys, counts = _by_line(by_tile.pop(start), len(own), k)
        neighbors[own] = best_rows(keys, k)
        return own[counts < k]

    if len(short := joined(rank, list(by_tile))):
        neighbors[short] = nearest_of_all(unit, short, k)
    return neighbors


def _floors(part: team.Part, unit: Floats, k: int) -> list[tuple[int, Floats]]:
    size = int(len(unit) * SAMPLED_SHARE)
    sample = unit[np.random.default_rng(0).choice(len(unit), size, replace=False)]
    # The floor is too high if this many of a row's k nearest, or itself, are in the sample.
    place = 1 + int(np.argmax(bdtrc(np.arange(k + 2), k + 1, SAMPLED_SHARE) < SEARCHED_AGAIN))

    def floors(start: int) -> tuple[int, Floats]:
        similarity = unit[start : start + TILE] @ sample.T
        similarity.partition(-4 * place, axis=1)
        top = np.sort(similarity[:, -4 * place :], axis=1)
        # Among many duplicates nearly everything would be a hit. Such a row takes none.
        return start, np.where(top[:, -place] - top[:, 0] > 1e-6, top[:, -place], np.inf)

    return each(floors, part.of(range(0, len(unit), TILE)))


def _hits(part: team.Part, unit: Floats, order: Ints, floors: Floats) -> list[Hits]:
    points = unit[order]

    def strip(top: int) -> list[Hits]:
        found, rows = [], points[top : top + TILE]
        products, reached = np.empty(TILE * TILE, np.float32), np.empty(TILE * TILE, bool)
        for left in range(top, len(points), TILE):
            columns = points[left : left + TILE]
            shape = len(rows), len(columns)
            tile, mask = (
                cells[: shape[0] * shape[1]].reshape(shape) for cells in (products, reached)
            )
            np.matmul(rows, columns.T, out=tile)
            if left == top:
                np.fill_diagonal(tile, -np.inf)
            cells = np.flatnonzero(np.greater_equal(tile, floors[top : top + TILE, None], out=mask))
            values = products[cells]
            i, j = np.divmod(cells.astype(np.int32), len(columns))
            found.append(Hits(top, i.astype(np.uint16), to_keys(values, order[left:][j])))
            if left != top:
                both = np.flatnonzero(values >= floors[left:][j])
                keys = to_keys(values[both], order[top:][i[both]])
                found.append(Hits(left, j[both].astype(np.uint16), keys))
        return found

    tops = [top for top in range(0, len(points), TILE) if floors[top] < np.inf]
    return [hits for found in stream(strip, part.of(tops)) for hits in found]


def _by_line(found: list[Hits], lines: int, k: int) -> tuple[Keys, Ints]:
    """A table with each line's keys, padded with the worst, and how many each has."""
    owners = np.concatenate([np.zeros(0, np.uint16), *(hits.lines for hits in found)])
    keys = np.concatenate([np.zeros(0, np.uint64), *(hits.keys for hits in found)])
    counts = np.bincount(owners, minlength=lines)
    table = np.full((lines, max(k, int(counts.max()))), WORST)
    table[np.arange(table.shape[1]) < counts[:, None]] = keys[np.argsort(owners, kind="stable")]
    return table, counts
