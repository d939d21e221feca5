"""Other columns for a ridge regression than the features themselves."""

from typing import Protocol

import numpy as np

from .._core.blocks import summed
from .._core.inputs import Floats
from .._core.sets import row_blocks
from . import constants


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
            pulled = summed(lambda b: (first @ points[b].T) @ points[b], blocks).astype(np.float32)
            self._directions = pulled / np.linalg.norm(pulled, axis=1, keepdims=True)
        self.weights = whitening(self(self._directions))[1]

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self._directions.T


def whitening(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not rounding noise, and the map that whitens along them."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    real = values > 1e-6 * max(values.max(initial=0), 1e-6)
    return values[real], vectors[:, real] / np.sqrt(values[real])
