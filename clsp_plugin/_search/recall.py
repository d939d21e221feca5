"""How many of the true neighbors a search finds, measured on a sample of its rows."""

import numpy as np

from .._core.inputs import Floats, Ints
from .ranking import nearest_of_all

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
