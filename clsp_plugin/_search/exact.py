"""Exact search on the CPU, at little more than the cost of half the matrix product.

Picking the best k from a whole row costs as much as computing it. So each row first meets a
sample, which gives it a floor that somewhat more than k of its similarities reach. Only those
hits are ever sorted. The matrix is symmetric, so each product serves its rows and its columns.
With the rows in order of their floors, one comparison finds the hits of both. The floors only
save time: a row with fewer than k hits is searched again in full.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from .._data.inputs import Floats, Ints
from .._util import distributed
from .._util.threads import parallel_concatenate, parallel_map, stream
from .ranking import Keys, nearest_of_all, to_ranks

# At most 1024. BLAS kernels divide this size evenly.
TILE = 960
SAMPLED_SHARE = 1 / 24
# The share of the rows whose floor may turn out too high.
SEARCHED_AGAIN = 0.003
# With fewer rows, in all or per neighbor, floors do not pay.
FEWEST_ROWS = 3000
FEWEST_ROWS_PER_NEIGHBOR = 40

# A hit is one number, so that one sort ranks a whole tile. From the highest bit down, it holds
# the owner's line in its tile, the rank of the similarity, and the other row.
_ROW_BITS, _LINE_SHIFT = np.uint64(22), np.uint64(54)
_MOST_ROWS = 2**22


class Pairs(NamedTuple):
    owners: Ints
    others: Ints
    similarities: Floats


def nearest(unit: Floats, k: int) -> Ints:
    rows = len(unit)
    if k == 0:
        return np.empty((rows, 0), np.int32)
    if not max(FEWEST_ROWS, FEWEST_ROWS_PER_NEIGHBOR * k) <= rows <= _MOST_ROWS:
        return nearest_of_all(unit, np.arange(rows), k)
    shuffled = np.random.default_rng(0).permutation(rows).astype(np.int32)
    sample, rest = np.split(shuffled, [int(rows * SAMPLED_SHARE)])
    floors, pairs = np.full(rows, np.inf, np.float32), []
    for group in (sample, rest):  # in turn, since the rest need the sample's floors
        for own, values, found in chain(
            *distributed.share(_with_sample, unit, group, sample, floors, k)
        ):
            floors[own] = values
            pairs += found
    rest = rest[np.argsort(floors[rest], kind="stable")]
    order = np.concatenate([rest, sample])
    by_tile = _by_tile(pairs, order)
    for start, hits in chain(*distributed.share(_among_the_rest, unit, rest, floors[rest])):
        by_tile[start].append(hits)
    neighbors = np.empty((rows, k), np.int32)

    def rank(start: int) -> Ints:
        own, hits = order[start : start + TILE], np.concatenate(by_tile.pop(start))
        hits.sort()
        firsts = np.searchsorted(hits, np.arange(len(own), dtype=np.uint64) << _LINE_SHIFT)
        is_full = np.diff(firsts, append=len(hits)) >= k
        best = hits[firsts[is_full, None] + np.arange(k)]
        neighbors[own[is_full]] = best & np.uint64(_MOST_ROWS - 1)
        return own[~is_full]

    if len(short := parallel_concatenate(rank, list(by_tile))):
        neighbors[short] = nearest_of_all(unit, short, k)
    return neighbors


def _with_sample(
    part: distributed.Part, unit: Floats, rows: Ints, sample: Ints, floors: Floats, k: int
) -> list[tuple[Ints, Floats, list[Pairs]]]:
    """The floors and hits of `rows`, and the hits of the sampled rows that have a floor."""
    points, their_floors = unit[sample], floors[sample]
    # The floor is too high if this many of a row's k nearest, or itself, are in the sample.
    place = 1 + int(np.argmax(bdtrc(np.arange(k + 2), k + 1, SAMPLED_SHARE) < SEARCHED_AGAIN))

    def meet(own: Ints) -> tuple[Ints, Floats, list[Pairs]]:
        similarity = unit[own] @ points.T

        def reaching(floor: Floats) -> Pairs:
            i, j = np.divmod(np.flatnonzero(similarity >= floor), len(sample))
            i, j = (index[own[i] != sample[j]] for index in (i, j))
            return Pairs(own[i], sample[j], similarity[i, j])

        own_floors = _floors(similarity, place)
        theirs = reaching(their_floors)
        theirs = theirs._replace(owners=theirs.others, others=theirs.owners)
        return own, own_floors, [reaching(own_floors[:, None]), theirs]

    return parallel_map(meet, part.of(np.array_split(rows, -(-2 * len(rows) // TILE))))


def _floors(similarity: Floats, place: int) -> Floats:
    top = np.sort(np.partition(similarity, -4 * place, axis=1)[:, -4 * place :], axis=1)
    # Among many duplicates nearly everything would be a hit. Such a row takes none.
    return np.where(top[:, -place] - top[:, 0] > 1e-6, top[:, -place], np.inf)


def _among_the_rest(
    part: distributed.Part, unit: Floats, rows: Ints, floors: Floats
) -> list[tuple[int, Keys]]:
    """Hits, each lot with the start of its owners' tile. The `floors` of the `rows` rise."""
    points = unit[rows]

    def tiles(left: int) -> Iterator[tuple[int, Keys]]:
        columns = points[left : left + TILE]
        products = np.empty((TILE, len(columns)), np.float32)
        for top in range(left, len(points), TILE):
            lines = points[top : top + TILE]
            tile = np.matmul(lines, columns.T, out=products[: len(lines)])
            if top == left:
                np.fill_diagonal(tile, -np.inf)
            cells = np.flatnonzero(tile >= floors[left : left + TILE])
            values, i = tile.take(cells), cells // len(columns)
            j = cells - i * len(columns)
            yield left, _hits(j, values, rows[top:].take(i))
            if top != left:
                both = np.flatnonzero(values >= floors[top:].take(i))
                yield top, _hits(i[both], values[both], rows[left:].take(j[both]))

    lefts = [left for left in range(0, len(points), TILE) if floors[left] < np.inf]
    return list(chain(*stream(lambda left: list(tiles(left)), part.of(lefts))))


def _hits(lines: Ints, similarities: Floats, others: Ints) -> Keys:
    hits = to_ranks(similarities).astype(np.uint64)
    hits <<= _ROW_BITS
    hits |= lines.astype(np.uint64) << _LINE_SHIFT
    hits |= others.astype(np.uint64)
    return hits


def _by_tile(pairs: list[Pairs], order: Ints) -> dict[int, list[Keys]]:
    owners, others, similarities = map(np.concatenate, zip(*pairs, strict=True))
    tiles, lines = np.divmod(np.argsort(order).astype(np.int32)[owners], TILE)
    hits = _hits(lines, similarities, others)[np.argsort(tiles.astype(np.uint16), kind="stable")]
    starts = range(0, len(order), TILE)
    lots = np.split(hits, np.bincount(tiles, minlength=len(starts)).cumsum()[:-1])
    return {start: [lot] for start, lot in zip(starts, lots, strict=True)}
