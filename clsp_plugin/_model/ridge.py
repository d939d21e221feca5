"""Ridge regression with exact leave-one-out predictions, for any number of targets.

Predictions are made for a block of rows at a time, so that no dense table of all rows and
classes is needed.
"""

import numpy as np

from .._core.blocks import each, summed
from .._core.inputs import Floats, to_numpy
from .._core.sets import row_blocks
from . import constants
from .designs import Design, whitening
from .evidence import Rows, Targets


class Ridge:
    def __init__(self, points: Floats, design: Design | None = None) -> None:
        """Do all that needs no targets. With `design`, it regresses on that of the points."""
        self._design = design or _unchanged
        weigh = design.weights if design else np.eye(points.shape[1])
        self._blocks = row_blocks(len(points), len(weigh))

        def moments(block: slice) -> Floats:
            rows: Floats = self._design(points[block]).astype(np.float64 if design else np.float32)
            return np.vstack([rows.T @ rows, rows.sum(axis=0, dtype=np.float64)])

        totals = summed(moments, self._blocks)
        center = totals[-1] / len(points)
        gram = weigh.T @ (totals[:-1] - np.outer(totals[-1], center)) @ weigh
        self._spectrum, whiten = whitening(gram)
        self._center, self._whiten = center.astype(np.float32), (weigh @ whiten).astype(np.float32)
        self._points, self._kept = points, None
        # On large data the basis would be one more copy of the features, so it is made as needed.
        if len(points) <= constants.MOST_KERNEL_ROWS:
            self._kept = kept = np.empty((len(points), whiten.shape[1]), np.float32)
            each(lambda block: self._project(points[block], out=kept[block]), self._blocks)
        self._basis_sums = summed(lambda b: self._basis(b).sum(0, dtype=np.float64), self._blocks)

    def fit(self, targets: Targets) -> None:
        table = targets.table
        self._table, self._mean = table, targets.mean.astype(np.float32)
        coordinates = summed(lambda block: table[block].T @ self._basis(block), self._blocks).T
        coordinates -= np.outer(self._basis_sums, self._mean)
        explained = np.square(coordinates).sum(axis=1)
        self._shrink = self._shrinkage(explained, targets.variation).astype(np.float32)
        self._weights = (self._shrink[:, None] * coordinates).astype(np.float32)

    def predict(self, points: Floats) -> Floats:
        return self._project(points) @ self._weights + self._mean

    def leave_one_out(self, rows: Rows) -> Floats:
        """For each of some training rows, what a fit without that row would predict."""
        some = self._basis(rows)
        own_weight = (np.square(some) @ self._shrink)[:, None] + 1 / len(self._points)
        fitted = some @ self._weights
        fitted -= own_weight * (to_numpy(self._table[rows]) - self._mean)
        fitted /= np.maximum(1 - own_weight, 1e-3)
        fitted += self._mean
        return fitted

    def _basis(self, rows: Rows) -> Floats:
        return self._project(self._points[rows]) if self._kept is None else self._kept[rows]

    def _project(self, points: Floats, out: Floats | None = None) -> Floats:
        return np.matmul(self._design(points) - self._center, self._whiten, out=out)

    def _shrinkage(self, explained: Floats, total: float) -> Floats:
        """Per direction, at the penalty that generalised cross-validation prefers."""
        if not len(self._spectrum):
            return self._spectrum
        penalties = self._spectrum.mean() * np.logspace(*constants.PENALTIES)
        shrink = self._spectrum / (self._spectrum + penalties[:, None])
        freedom = (shrink.sum(axis=1) + 1) / len(self._points)
        error = (total - (shrink * (2 - shrink)) @ explained) / np.square(1 - freedom)
        return shrink[np.where(freedom > constants.MOST_FREEDOM, np.inf, error).argmin()]


def _unchanged(points: Floats) -> Floats:
    return points
