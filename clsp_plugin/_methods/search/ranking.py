"""The best k of many similarities. Among equals, the earlier row wins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.inputs import Floats, Ints
from ..._work.blocks import joined

Keys = NDArray[np.uint64]

# Of the similarities that one thread holds at a time.
_CELLS = 2**23


def to_keys(similarities: Floats, rows: Ints) -> Keys:
    """One number for both, which rises as similarity falls and then with the row."""
    bits = (0 - similarities).view(np.int32)  # not a plain minus: -0.0 must equal 0.0
    rising = (bits ^ ((bits >> 31) | np.int32(-(2**31)))).view(np.uint32)
    return (rising.astype(np.uint64) << np.uint64(32)) | rows.astype(np.uint64)


def best_rows(keys: Keys, k: int) -> Ints:
    """The rows behind the k lowest keys of each line. Sorts `keys` in place."""
    keys.sort(axis=1)
    return keys[:, :k].astype(np.uint32).view(np.int32)


def nearest_among(unit: Floats, queries: Ints, k: int, among: Ints | None = None) -> Ints:
    """Compare the `queries` with all rows, or with the rising rows `among`, which hold them."""
    points = unit if among is None else unit[among]

    def search(some: Ints) -> Any:
        similarity = unit[some] @ points.T
        # Leave the row out by its index: with duplicates it need not be its own nearest.
        own = some if among is None else np.searchsorted(among, some)
        similarity[np.arange(len(some)), own] = -np.inf
        columns = best_columns(similarity, k)
        return columns if among is None else among[columns].astype(np.int32)

    step = min(max(_CELLS // len(points), 64), 1024)
    return joined(search, np.split(queries, range(step, len(queries), step)))


def best_columns(similarity: Floats, k: int) -> Ints:
    if k == 1:
        return similarity.argmax(axis=1)[:, None].astype(np.int32)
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
