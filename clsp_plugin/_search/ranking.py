"""The best k of many similarities. Among equals, the earlier row wins."""

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Floats, Ints
from .._data.sets import row_blocks
from .._util.threads import parallel_concatenate

Keys = NDArray[np.uint64]
WORST = np.uint64(2**64 - 1)

# Of the similarities that one thread holds at a time.
_CELLS = 2**23
_SPARE = 16


def to_ranks(similarities: Floats) -> NDArray[np.uint32]:
    """Whole numbers that rise as similarity falls."""
    bits = (0 - similarities).view(np.int32)  # not a plain minus: -0.0 must equal 0.0
    return (bits ^ ((bits >> 31) | np.int32(-(2**31)))).view(np.uint32)


def to_keys(similarities: Floats, rows: Ints) -> Keys:
    """One number for both, which rises as similarity falls and then with the row."""
    return (to_ranks(similarities).astype(np.uint64) << np.uint64(32)) | rows.astype(np.uint64)


def _similarities(keys: Keys) -> Floats:
    rising = (keys >> np.uint64(32)).astype(np.uint32).view(np.int32)
    return -(rising ^ ((~rising >> 31) | np.int32(-(2**31)))).view(np.float32)


def best_rows(keys: Keys, k: int) -> Ints:
    """The rows behind the k lowest keys of each line. Sorts `keys` in place."""
    keys.sort(axis=1)
    return keys[:, :k].astype(np.uint32).view(np.int32)


def rising_order(values: Floats) -> Ints:
    """A stable argsort of the values as float32, in a fraction of numpy's time."""
    keys = to_keys(-values.astype(np.float32), np.arange(len(values)))
    return best_rows(keys[None], len(values))[0]


class Shortlists:
    """For each of some lines, the best k of the rows offered so far."""

    def __init__(self, lines: int, k: int, most_at_once: int) -> None:
        self.floors = np.full(lines, -np.inf, np.float32)
        """Each line's kth best similarity, as of its last trim."""
        self._k = k
        self._keys = np.full((lines, 2 * k + most_at_once), WORST)
        self._counts = np.zeros(lines, np.int64)

    def offer(self, lines: Ints, rows: Ints, similarity: Floats) -> None:
        if len(full := lines[self._counts[lines] + len(rows) > self._keys.shape[1]]):
            self.trim(full)
        cells = np.flatnonzero(similarity > self.floors[lines, None])
        i, j = np.divmod(cells, len(rows))
        added = np.bincount(i, minlength=len(lines))
        slots = (self._counts[lines] - (added.cumsum() - added))[i] + np.arange(len(i))
        self._keys[lines[i], slots] = to_keys(similarity.ravel()[cells], rows[j])
        self._counts[lines] += added

    def trim(self, lines: Ints) -> None:
        keys = np.sort(self._keys[lines], axis=1)
        keys[:, self._k :] = WORST
        self._keys[lines], self._counts[lines] = keys, self._counts[lines].clip(max=self._k)
        last = keys[:, self._k - 1]
        self.floors[lines] = np.where(last == WORST, -np.inf, _similarities(last))

    def rows(self) -> Ints:
        return best_rows(self._keys, self._k)


def nearest_of_all(unit: Floats, queries: Ints, k: int) -> Ints:
    """Compare the `queries` with all rows."""

    def search(some: Ints) -> Ints:
        similarity = unit[some] @ unit.T
        # Leave the row out by its index: with duplicates it need not be its own nearest.
        similarity[np.arange(len(some)), some] = -np.inf
        return best_columns(similarity, k)

    step = min(max(_CELLS // len(unit), 64), 1024)
    return parallel_concatenate(search, np.split(queries, range(step, len(queries), step)))


def nearest_to(unit: Floats, points: Floats, k: int) -> Ints:
    """The k rows of `unit` that are nearest to each of some new points."""
    spare = min(k + _SPARE, len(unit))

    def search(block: slice) -> Ints:
        near = best_columns(points[block] @ unit.T, spare)
        # A matrix product rounds differently in each size of batch, so it only makes a shortlist.
        similarity = np.einsum("id,ikd->ik", points[block], unit[near], dtype=np.float64)
        return best_rows(to_keys(similarity.astype(np.float32), near), k)

    return parallel_concatenate(
        search, row_blocks(len(points), max(len(unit) // 4, spare * unit.shape[1]))
    )


def best_columns(similarity: Floats, k: int) -> Ints:
    columns = np.empty((len(similarity), k), dtype=np.int64)
    # A few lines at a time stay in the processor's cache.
    step = max(2**16 // similarity.shape[1], 1)
    for start in range(0, len(similarity), step):
        lines = similarity[start : start + step]
        cut = np.partition(lines, -k, axis=1)[:, -k, None]
        cells = np.flatnonzero(lines >= cut)
        if len(cells) > k * len(lines):
            above, tied = lines > cut, lines == cut
            room = k - above.sum(axis=1, keepdims=True)
            cells = np.flatnonzero(above | (tied & (tied.cumsum(axis=1) <= room)))
        columns[start : start + step] = cells.reshape(-1, k) % lines.shape[1]
    return best_rows(to_keys(np.take_along_axis(similarity, columns, axis=1), columns), k)
