"""Mix rough predictions into class probabilities under which the observed sets are likely."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from .._core.blocks import each
from .._core.inputs import Floats
from .._core.sets import row_blocks
from . import constants

Logits = Iterable[tuple[str, Floats]]
"""Tables of class logits, each with the name of its term."""


def _softmax(logits: Floats, axis: int) -> Floats:
    logits -= logits.max(axis=axis, keepdims=True)
    # The floor keeps out denormal numbers, which are very slow.
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= logits.sum(axis=axis, keepdims=True)
    return logits


@dataclass(frozen=True)
class Calibration:
    weights: list[tuple[str, float]]
    """Of each table of logits, with the name of its term."""
    outliers: float
    """The share of rows whose features say nothing about their set."""
    log_likelihoods: Floats
    """Of each row that it was fitted on."""

    def predict(self, logits: Logits, prior: Floats, shape: tuple[int, ...]) -> Floats:
        mixed = np.zeros(shape, np.float32)
        for (_, weight), (_, table) in zip(self.weights, logits, strict=True):
            if weight:
                mixed += weight * table
        predicted = _softmax(mixed, axis=-1)
        predicted *= 1 - self.outliers
        predicted += self.outliers * prior
        return predicted


def calibrate(logits: Logits, likelihood: Floats, prior: Floats) -> Calibration:
    """Fit on held-out rows. `likelihood[i, y]` is that of row i's set if its class were y."""
    rows, classes = likelihood.shape
    names, centered = zip(
        *((n, t - t.mean(axis=-1, keepdims=True)) for n, t in logits), strict=True
    )
    scales = np.array([np.sqrt(np.square(term).mean()) + 1e-3 for term in centered], np.float32)
    # Per block: (tables, C, rows), because sums over few classes are slow along the last axis.
    blocks = []
    for block in row_blocks(rows, 16 * classes):
        stack = np.empty((len(centered), classes, block.stop - block.start), np.float32)
        for place, term in enumerate(centered):
            stack[place] = np.broadcast_to(term, likelihood.shape)[block].T / scales[place]
        chances = np.ascontiguousarray(likelihood[block].T)
        blocks.append((stack.reshape(len(stack), -1), chances, prior @ chances))
    del centered

    def fit(parameters: Floats) -> tuple[Floats, Floats]:
        weights, outliers = parameters[:-1].astype(np.float32), float(np.exp(parameters[-1]))

        def fit_block(block: tuple[Floats, Floats, Floats]) -> tuple[Floats, Floats]:
            stack, chances, by_prior = block
            predicted = _softmax((weights @ stack).reshape(chances.shape), axis=0)
            by_features = np.einsum("ci,ci->i", predicted, chances)
            total = (1 - outliers) * by_features + outliers * by_prior
            pull = chances - by_features
            pull *= predicted
            pull *= (1 - outliers) / total
            outlier_slope = outliers * float(((by_prior - by_features) / total).sum())
            return np.log(total, dtype=np.float64), np.append(stack @ pull.ravel(), outlier_slope)

        logs, slopes = zip(*each(fit_block, blocks), strict=True)
        return np.concatenate(logs), np.sum(slopes, axis=0)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_likelihoods, slope = fit(parameters)
        weights = np.append(parameters[:-1], 0)  # a standard normal prior on each
        value = weights @ weights / 2 - float(log_likelihoods.sum())
        return value / rows, (weights - slope) / rows

    # A negative weight could subtract one predictor from another, and amplify what they leak.
    best = minimize(
        loss,
        np.append(np.full(len(scales), constants.FIRST_WEIGHT), constants.FIRST_LOG_OUTLIERS),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(scales) + [constants.LOG_OUTLIER_RANGE],
        options=dict(constants.CALIBRATION_STOP),
    ).x
    weights = list(zip(names, (best[:-1] / scales).tolist(), strict=True))
    return Calibration(weights, float(np.exp(best[-1])), fit(best)[0])
