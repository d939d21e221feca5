"""Predict each row's soft label from all the other rows."""

import numpy as np
import torch
from numpy.typing import NDArray

from ..._data.inputs import Floats, Ints
from ..neighbors import unit_rows

LANDMARKS = 1000
# The Gaussian kernel is exp(-SHARPNESS) at the mean squared distance.
SHARPNESS = 3.0
NEIGHBOR_COUNTS = (10, 50)
# Standard deviations. A column that is nearly always zero would otherwise dominate its few rows.
CLIP = 5.0


def standardized(features: NDArray[np.generic]) -> Floats:
    """Unit rows of standardised columns, so that a column's unit and offset do not matter."""
    columns = np.empty(features.shape, dtype=np.float32)
    for start in range(0, features.shape[1], 64):
        block = features[:, start : start + 64].astype(np.float64)
        block -= block[0].copy()  # makes a constant column exactly zero
        block /= np.maximum(np.abs(block).max(axis=0), np.finfo(float).tiny)
        block -= block.mean(axis=0)
        columns[:, start : start + 64] = block / np.maximum(block.std(axis=0), 1e-12)
    return unit_rows(columns.clip(-CLIP, CLIP, out=columns))


def _eigen(gram: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The eigenvalues that are not rounding noise, and the map that whitens along them."""
    values, vectors = torch.linalg.eigh(gram.double())
    real = values > 1e-6 * values.max().clamp(min=1e-6)
    return values[real].float(), (vectors[:, real] / values[real].sqrt()).float()


class Ridge:
    """Ridge regression with exact leave-one-out predictions, for any number of targets."""

    def __init__(self, design: torch.Tensor) -> None:
        design = design - design.mean(dim=0)
        self._spectrum, whiten = _eigen(design.T @ design)
        self._basis = design @ whiten

    def predict(self, targets: torch.Tensor) -> torch.Tensor:
        mean = targets.mean(dim=0)
        centered = targets - mean
        coordinates = self._basis.T @ centered
        shrink = self._shrinkage(coordinates.square().sum(dim=1), centered.square().sum())
        own_weight = torch.cat([rows.square() @ shrink for rows in self._basis.split(2048)])
        own_weight = own_weight[:, None] + 1 / len(targets)
        fitted = self._basis @ (shrink[:, None] * coordinates)
        return mean + (fitted - own_weight * centered) / (1 - own_weight).clamp(min=1e-3)

    def _shrinkage(self, explained: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
        """Per direction, at the penalty that generalised cross-validation prefers."""
        penalties = self._spectrum.mean() * torch.logspace(-3, 3, 25, dtype=torch.float32)
        shrink = self._spectrum / (self._spectrum + penalties[:, None])
        freedom = (shrink.sum(dim=1) + 1) / len(self._basis)
        error = (total - (shrink * (2 - shrink)) @ explained) / (1 - freedom).square()
        # Near interpolation the criterion is too noisy to trust.
        return shrink[error.masked_fill(freedom > 0.5, torch.inf).argmin()]


def _kernel_design(points: torch.Tensor, landmarks: torch.Tensor) -> torch.Tensor:
    """Nystroem features of a Gaussian kernel."""
    rate = SHARPNESS / (2 - 2 * landmarks @ landmarks.T).mean().clamp(min=1e-6)

    def kernel(rows: torch.Tensor) -> torch.Tensor:
        return (rows @ landmarks.T).sub_(1).clamp_(max=0).mul_(2 * rate).exp_()

    _, whiten = _eigen(kernel(landmarks))
    return torch.cat([kernel(rows) @ whiten for rows in points.split(4096)])


class Predictors:
    """A linear model, a kernel model, and averages over neighbors."""

    def __init__(self, unit: Floats, neighbors: Ints, shuffled_rows: torch.Tensor) -> None:
        points = torch.from_numpy(unit)
        landmarks = points[shuffled_rows[:LANDMARKS]]
        self._ridges = [Ridge(points), Ridge(_kernel_design(points, landmarks))]
        self._neighbors = [torch.tensor(neighbors[:, :k]).long() for k in NEIGHBOR_COUNTS]

    def regressions(self, targets: torch.Tensor) -> list[torch.Tensor]:
        return [ridge.predict(targets.flatten(1)).view_as(targets) for ridge in self._ridges]

    def neighbor_means(self, targets: torch.Tensor) -> list[torch.Tensor]:
        return [
            torch.nn.functional.embedding_bag(rows, targets.flatten(1)).view_as(targets)
            for rows in self._neighbors
        ]
