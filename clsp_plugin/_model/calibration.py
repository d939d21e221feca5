"""Mix rough predictions into class probabilities under which the observed sets are likely."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from .._core.blocks import each
from .._core.inputs import Floats
from .._core.sets import row_blocks
from .predictors import Guesses

# Multiples of the class prior, added before the logarithm. With several, the fit can choose how
# hard a score near zero counts against a class, which is the end that pruning depends on.
REGRESSION_FLOORS = (0.02, 0.2, 2.0)
NEIGHBOR_FLOOR = 0.1
_LOG_OUTLIER_RANGE = (-9.0, -0.5)


def evidence(guesses: Guesses, prior: Floats) -> Iterator[Floats]:
    """The terms of the class logits, one at a time because each is large."""
    regressions, neighbor_means = guesses
    for scores in regressions:
        yield scores
        positive = np.maximum(scores, 0)
        for floor in REGRESSION_FLOORS:
            yield np.log(positive + floor * prior)
    for shares in neighbor_means:
        yield np.log(shares + NEIGHBOR_FLOOR * prior)
    # Both signs, since weights are not negative.
    yield np.log(prior)
    yield -np.log(prior)


def _softmax(logits: Floats, axis: int) -> Floats:
    logits -= logits.max(axis=axis, keepdims=True)
    # The floor keeps out denormal numbers, which are very slow.
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= logits.sum(axis=axis, keepdims=True)
    return logits


@dataclass(frozen=True)
class Calibration:
    weights: list[float]
    outliers: float
    """The share of rows whose features say nothing about their set."""
    log_likelihoods: Floats
    """Of each row that it was fitted on."""

    def predict(self, guesses: Guesses, prior: Floats) -> Floats:
        logits = np.zeros_like(guesses[0][0])
        for weight, term in zip(self.weights, evidence(guesses, prior), strict=True):
            if weight:
                logits += weight * term
        predicted = _softmax(logits, axis=-1)
        predicted *= 1 - self.outliers
        predicted += self.outliers * prior
        return predicted


def calibrate(terms: Iterable[Floats], likelihood: Floats, prior: Floats) -> Calibration:
    """Fit on held-out rows. `likelihood[i, y]` is that of row i's set if its class were y."""
    rows, classes = likelihood.shape
    centered = [term - term.mean(axis=-1, keepdims=True) for term in terms]
    scales = np.array([np.sqrt(np.square(term).mean()) + 1e-3 for term in centered], np.float32)
    # Per block: (terms, C, rows), because sums over few classes are slow along the last axis.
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
        np.append(np.full(len(scales), 0.3), -4),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(scales) + [_LOG_OUTLIER_RANGE],
        # Stop on the gradient alone: one poor step, far from the optimum, also gains little.
        options={"maxiter": 60, "ftol": 0, "gtol": 1e-4},
    ).x
    return Calibration((best[:-1] / scales).tolist(), float(np.exp(best[-1])), fit(best)[0])
