"""Standardise the columns, so that a column's unit and offset do not matter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.blocks import each
from .._core.inputs import Floats, Ints
from .._core.sets import row_blocks
from .._search.neighbors import to_length_one
from . import constants


class Scaling:
    def __init__(self, features: NDArray[Any]) -> None:
        self.width = features.shape[1]
        low, high = (end.astype(np.float64) for end in (features.min(axis=0), features.max(axis=0)))
        # Halves, so that the difference cannot overflow. A constant column always becomes zero.
        self._middle, reach = low / 2 + high / 2, high / 2 - low / 2
        self._reach = np.where(reach > 0, np.maximum(reach, np.finfo(float).tiny), np.inf)
        blocks, rows = _blocks(features), len(features)
        self._mean = sum(each(lambda b: self._bounded(features[b]).sum(axis=0), blocks)) / rows
        squares = each(lambda b: np.square(self._centered(features[b])).sum(axis=0), blocks)
        self._spread = np.maximum(np.sqrt(sum(squares) / rows), 1e-12)

    def apply(self, features: NDArray[Any], rows: Ints | None = None) -> Floats:
        """Unit rows of the standardised columns and a constant one, for all or some rows."""
        count, clip = len(features if rows is None else rows), constants.CLIP
        columns = np.empty((count, self.width + 1), np.float32)

        def fill(block: slice) -> None:
            some = features[block if rows is None else rows[block]]
            scores = self._centered(some)
            scores /= self._spread
            columns[block, :-1] = scores.clip(-clip, clip, out=scores)
            columns[block, -1] = constants.LIFT
            columns[block] = to_length_one(columns[block])

        each(fill, _blocks(columns))
        return columns

    def _bounded(self, rows: NDArray[Any]) -> Floats:
        bounded = rows - self._middle
        bounded /= self._reach
        return bounded

    def _centered(self, rows: NDArray[Any]) -> Floats:
        centered = self._bounded(rows)
        centered -= self._mean
        return centered


def standardized(features: NDArray[Any], rows: Ints | None = None) -> Floats:
    return Scaling(features).apply(features, rows)


def _blocks(features: NDArray[Any]) -> list[slice]:
    return row_blocks(len(features), 16 * features.shape[1])
