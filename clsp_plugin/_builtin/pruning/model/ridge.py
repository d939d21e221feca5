"""Ridge regression with exact leave-one-out predictions, on the features or on a kernel."""

from typing import Protocol

import numpy as np

from ...._data.inputs import Floats, to_numpy
from ...._data.sets import row_blocks
from ...._util.threads import parallel_map, parallel_sum
from . import constants
from .ensemble import Rows, Targets


class Design(Protocol):
    weights: Floats
    """The map from its columns to those that the penalty treats alike."""

    def __call__(self, rows: Floats) -> Floats: ...


class GaussianKernel:
    """The similarities of unit rows to some landmarks: Nystroem's method."""

    def __init__(self, landmarks: Floats) -> None:
        self._landmarks = landmarks
        mean_squared_distance = float(2 - 2 * np.square(landmarks.mean(axis=0)).sum())
        self._rate = constants.SHARPNESS / max(mean_squared_distance, 1e-6)
        self.weights = whitening(self(landmarks))[1]

    def __call__(self, rows: Floats) -> Floats:
        values = rows @ self._landmarks.T
        values -= 1
        np.minimum(values, 0, out=values)
        values *= 2 * self._rate
        return np.exp(values, out=values)


class MainDirections:
    """Wide rows along their directions of most variance, at a cost linear in their width."""

    def __init__(self, points: Floats) -> None:
        self._directions = first = points[: constants.MOST_DIRECTIONS]
        if len(first) < len(points):  # otherwise these span every row
            # One step of the power method. Blocks are tall, since each gives a table this wide.
            blocks = row_blocks(len(points), len(first))
            pulled = parallel_sum(lambda b: (first @ points[b].T) @ points[b], blocks).astype(
                np.float32
            )
            self._directions = pulled / np.linalg.norm(pulled, axis=1, keepdims=True)
        self.weights = whitening(self(self._directions))[1]

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self._directions.T


def whitening(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not rounding noise, and the map that whitens along them."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = values > 1e-6 * max(values.max(initial=0), 1e-6)
    return values[real], vectors[:, real] / np.sqrt(values[real])


class Ridge:
    def __init__(self, points: Floats, design: Design | None = None) -> None:
        """Do all that needs no targets. With `design`, it regresses on that of the points."""
        self._design = design or _unchanged
        weigh = design.weights if design else np.eye(points.shape[1])
        self._blocks = row_blocks(len(points), len(weigh))

        def moments(block: slice) -> Floats:
            rows: Floats = self._design(points[block]).astype(np.float64 if design else np.float32)
            return np.vstack([rows.T @ rows, rows.sum(axis=0, dtype=np.float64)])

        totals = parallel_sum(moments, self._blocks)
        center = totals[-1] / len(points)
        gram = weigh.T @ (totals[:-1] - np.outer(totals[-1], center)) @ weigh
        self._spectrum, whiten = whitening(gram)
        self._center, self._whiten = center.astype(np.float32), (weigh @ whiten).astype(np.float32)
        self._points, self._kept = points, None
        # On large data the basis would be one more copy of the features, so it is made as needed.
        if len(points) <= constants.MOST_KERNEL_ROWS:
            self._kept = kept = np.empty((len(points), whiten.shape[1]), np.float32)
            parallel_map(lambda block: self._project(points[block], out=kept[block]), self._blocks)
        self._basis_sums = parallel_sum(
            lambda b: self._basis(b).sum(0, dtype=np.float64), self._blocks
        )

    def fit(self, targets: Targets) -> None:
        table = targets.table
        self._table, self._mean = table, targets.mean.astype(np.float32)
        coordinates = parallel_sum(
            lambda block: table[block].T @ self._basis(block), self._blocks
        ).T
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
