"""Ridge regression with exact leave-one-out predictions, for any number of targets.

Predictions are made for a block of rows at a time, so that no dense table of all rows and
classes is needed.
"""

import numpy as np

from .._core.blocks import each, summed
from .._core.inputs import Floats, to_numpy
from .._core.sets import row_blocks
from . import constants
from .evidence import Rows, Targets


class GaussianKernel:
    """The similarities of unit rows to some landmarks."""

    def __init__(self, landmarks: Floats) -> None:
        self.landmarks = landmarks
        mean_squared_distance = float(2 - 2 * np.square(landmarks.mean(axis=0)).sum())
        self._rate = constants.SHARPNESS / max(mean_squared_distance, 1e-6)

    def __call__(self, rows: Floats) -> Floats:
        values = rows @ self.landmarks.T
        values -= 1
        np.minimum(values, 0, out=values)
        values *= 2 * self._rate
        return np.exp(values, out=values)


class Ridge:
    def __init__(self, points: Floats, kernel: GaussianKernel | None = None) -> None:
        """Do all that needs no targets. With `kernel`, it regresses on its Nystroem features."""
        self._kernel = kernel
        weigh = _whitening(kernel(kernel.landmarks))[1] if kernel else np.eye(points.shape[1])
        self._blocks = row_blocks(len(points), len(weigh))

        def moments(block: slice) -> Floats:
            rows: Floats = self._design(points[block]).astype(np.float64 if kernel else np.float32)
            return np.vstack([rows.T @ rows, rows.sum(axis=0, dtype=np.float64)])

        totals = summed(moments, self._blocks)
        center = totals[-1] / len(points)
        gram = weigh.T @ (totals[:-1] - np.outer(totals[-1], center)) @ weigh
        self._spectrum, whiten = _whitening(gram)
        self._center, self._whiten = center.astype(np.float32), (weigh @ whiten).astype(np.float32)
        self._basis = np.empty((len(points), whiten.shape[1]), np.float32)
        each(lambda block: self._project(points[block], out=self._basis[block]), self._blocks)
        self._basis_sums = self._basis.sum(axis=0, dtype=np.float64)

    def fit(self, targets: Targets) -> None:
        basis, table = self._basis, targets.table
        self._table, self._mean = table, targets.mean.astype(np.float32)
        coordinates = summed(lambda block: table[block].T @ basis[block], self._blocks).T
        coordinates -= np.outer(self._basis_sums, self._mean)
        explained = np.square(coordinates).sum(axis=1)
        self._shrink = self._shrinkage(explained, targets.variation).astype(np.float32)
        self._weights = (self._shrink[:, None] * coordinates).astype(np.float32)

    def predict(self, points: Floats) -> Floats:
        return self._project(points) @ self._weights + self._mean

    def leave_one_out(self, rows: Rows) -> Floats:
        """For each of some training rows, what a fit without that row would predict."""
        some = self._basis[rows]
        own_weight = (np.square(some) @ self._shrink)[:, None] + 1 / len(self._basis)
        fitted = some @ self._weights
        fitted -= own_weight * (to_numpy(self._table[rows]) - self._mean)
        fitted /= np.maximum(1 - own_weight, 1e-3)
        fitted += self._mean
        return fitted

    def _design(self, points: Floats) -> Floats:
        return self._kernel(points) if self._kernel else points

    def _project(self, points: Floats, out: Floats | None = None) -> Floats:
        return np.matmul(self._design(points) - self._center, self._whiten, out=out)

    def _shrinkage(self, explained: Floats, total: float) -> Floats:
        """Per direction, at the penalty that generalised cross-validation prefers."""
        if not len(self._spectrum):
            return self._spectrum
        penalties = self._spectrum.mean() * np.logspace(*constants.PENALTIES)
        shrink = self._spectrum / (self._spectrum + penalties[:, None])
        freedom = (shrink.sum(axis=1) + 1) / len(self._basis)
        error = (total - (shrink * (2 - shrink)) @ explained) / np.square(1 - freedom)
        return shrink[np.where(freedom > constants.MOST_FREEDOM, np.inf, error).argmin()]


def _whitening(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not rounding noise, and the map that whitens along them."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = values > 1e-6 * max(values.max(), 1e-6)
    return values[real], vectors[:, real] / np.sqrt(values[real])
