"""Predict each row's soft label from all the other rows.

The targets are an (n, m) table, dense or sparse. Predictions are made for a block of rows at a
time, so that no dense table of all rows and classes is needed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.blocks import each, summed
from .._core.inputs import Floats, Ints, to_numpy
from .._core.sets import row_blocks
from .._search.neighbors import neighbor_sums

LANDMARKS = 1000
# The Gaussian kernel is exp(-SHARPNESS) at the mean squared distance.
SHARPNESS = 3.0
NEIGHBOR_COUNTS = (10, 50)

Rows = slice | Ints
Guesses = tuple[list[Floats], list[Floats]]
"""Those of the regressions, and the means over neighbors."""


def _whitening(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not rounding noise, and the map that whitens along them."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = values > 1e-6 * max(values.max(), 1e-6)
    return values[real], vectors[:, real] / np.sqrt(values[real])


class Ridge:
    """Ridge regression with exact leave-one-out predictions, for any number of targets."""

    def __init__(self, points: Floats, landmarks: Floats | None = None) -> None:
        """Linear, or with `landmarks` on the Nystroem features of a Gaussian kernel."""
        design: Callable[[slice], Floats] = points.__getitem__
        weigh: Floats = np.eye(points.shape[1])
        if landmarks is not None:
            kernel = _gaussian_kernel(landmarks)
            design, weigh = (lambda block: kernel(points[block])), _whitening(kernel(landmarks))[1]
        self._blocks = row_blocks(len(points), len(weigh))

        def moments(block: slice) -> Floats:
            rows: Floats = design(block).astype(np.float32 if landmarks is None else np.float64)
            return np.vstack([rows.T @ rows, rows.sum(axis=0, dtype=np.float64)])

        totals = summed(moments, self._blocks)
        mean = totals[-1] / len(points)
        gram = weigh.T @ (totals[:-1] - np.outer(totals[-1], mean)) @ weigh
        self._spectrum, whiten = _whitening(gram)
        mean, whiten = mean.astype(np.float32), (weigh @ whiten).astype(np.float32)
        self._basis = np.empty((len(points), whiten.shape[1]), np.float32)
        each(lambda b: np.matmul(design(b) - mean, whiten, out=self._basis[b]), self._blocks)
        self._basis_sums = self._basis.sum(axis=0, dtype=np.float64)

    def fit(self, targets: Any, mean: Floats, variation: float) -> Callable[[Rows, Floats], Floats]:
        """Returns the prediction for some rows, from those rows' own targets less the mean."""
        basis = self._basis
        coordinates = summed(lambda block: targets[block].T @ basis[block], self._blocks).T
        coordinates -= np.outer(self._basis_sums, mean)
        shrink = self._shrinkage(np.square(coordinates).sum(axis=1), variation).astype(np.float32)
        weights = (shrink[:, None] * coordinates).astype(np.float32)

        def predict(rows: Rows, centered: Floats) -> Floats:
            some = basis[rows]
            own_weight = (np.square(some) @ shrink)[:, None] + 1 / len(basis)
            fitted = some @ weights
            fitted -= own_weight * centered
            fitted /= np.maximum(1 - own_weight, 1e-3)
            fitted += mean
            return fitted

        return predict

    def _shrinkage(self, explained: Floats, total: float) -> Floats:
        """Per direction, at the penalty that generalised cross-validation prefers."""
        if not len(self._spectrum):
            return self._spectrum
        penalties = self._spectrum.mean() * np.logspace(-3, 3, 25)
        shrink = self._spectrum / (self._spectrum + penalties[:, None])
        freedom = (shrink.sum(axis=1) + 1) / len(self._basis)
        error = (total - (shrink * (2 - shrink)) @ explained) / np.square(1 - freedom)
        # Near interpolation the criterion is too noisy to trust.
        return shrink[np.where(freedom > 0.5, np.inf, error).argmin()]


def _gaussian_kernel(landmarks: Floats) -> Callable[[Floats], Floats]:
    rate = SHARPNESS / max(float(2 - 2 * np.square(landmarks.mean(axis=0)).sum()), 1e-6)

    def kernel(rows: Floats) -> Floats:
        values = rows @ landmarks.T
        values -= 1
        np.minimum(values, 0, out=values)
        values *= 2 * rate
        return np.exp(values, out=values)

    return kernel


class Predictors:
    """A linear model, perhaps a kernel model, and averages over neighbors."""

    def __init__(self, unit: Floats, neighbors: Ints, shuffled_rows: Ints, kernel: bool) -> None:
        self._ridges = [Ridge(unit)]
        self._ridges += [Ridge(unit, unit[shuffled_rows[:LANDMARKS]])] if kernel else []
        self._neighbors = neighbors

    def fit(self, targets: Any) -> Callable[[Rows], Guesses]:
        rows = targets.shape[0]
        mean = np.ravel(targets.sum(axis=0, dtype=np.float64)) / rows
        values = targets.ravel() if isinstance(targets, np.ndarray) else targets.data
        variation = float(np.square(values).sum(dtype=np.float64) - rows * mean @ mean)
        mean = mean.astype(np.float32)
        regressions = [ridge.fit(targets, mean, variation) for ridge in self._ridges]

        def guess(some: Rows) -> Guesses:
            centered = to_numpy(targets[some]) - mean
            means = [self.neighbor_mean(targets, some, count) for count in NEIGHBOR_COUNTS]
            return [predict(some, centered) for predict in regressions], means

        return guess

    def neighbor_mean(self, table: Any, rows: Rows, count: int) -> Floats:
        nearest = self._neighbors[rows, :count]
        sums = neighbor_sums(table, nearest)
        sums /= nearest.shape[1]
        return sums
