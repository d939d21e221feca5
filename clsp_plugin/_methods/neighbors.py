"""Exact nearest neighbors by cosine similarity, a block of rows at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Floats, Ints

if TYPE_CHECKING:
    import torch

BLOCK_CELLS = 2**24


def row_blocks(rows: int, cells_per_row: int) -> list[slice]:
    step = max(1, BLOCK_CELLS // max(cells_per_row, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def unit_rows(features: NDArray[Any]) -> Floats:
    """A float32 copy with rows of length 1. Rows of zeros stay zero."""
    unit = np.empty(features.shape, dtype=np.float32)
    for block in row_blocks(len(features), 4 * features.shape[1]):
        rows = features[block].astype(np.float64)
        # Scale first, so that squaring neither overflows nor underflows.
        rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.finfo(float).tiny)
        unit[block] = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return unit


def nearest_neighbors(unit: Floats, k: int) -> Ints:
    """(n, k) other rows, nearest first. Among equally near rows the earlier one wins."""
    import torch

    points = torch.from_numpy(unit).to("cuda" if torch.cuda.is_available() else "cpu")
    found = np.empty((len(unit), k), dtype=np.int32)
    for block in row_blocks(len(unit), len(unit)) if k else []:
        similarity = points[block] @ points.T
        # Exclude the row by its index: with duplicates it need not be its own nearest.
        similarity.diagonal(block.start).fill_(-torch.inf)
        found[block] = _largest(similarity, k).cpu().numpy()
    return found


def _largest(similarity: "torch.Tensor", k: int) -> "torch.Tensor":
    """topk, but with ties in index order, which topk leaves to chance."""
    values, columns = similarity.topk(k + 1, dim=1)
    tied_at_cut = values[:, k - 1] == values[:, k]
    columns = columns[:, :k]
    if tied_at_cut.any():
        ranked = similarity[tied_at_cut].sort(dim=1, descending=True, stable=True).indices
        columns[tied_at_cut] = ranked[:, :k]
    columns = columns.sort(dim=1).values
    order = similarity.gather(1, columns).sort(dim=1, descending=True, stable=True).indices
    return columns.gather(1, order)
