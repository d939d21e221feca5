"""Mix rough predictions into class probabilities under which the observed sets are likely."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize

from ..._data.inputs import Floats

# Multiples of the class prior, added before the logarithm. With several, the fit can choose how
# hard a score near zero counts against a class, which is the end that pruning depends on.
REGRESSION_FLOORS = (0.02, 0.2, 2.0)
NEIGHBOR_FLOOR = 0.1
_LOG_OUTLIER_RANGE = (-9.0, -0.5)


def evidence(
    regressions: Sequence[torch.Tensor], neighbor_means: Sequence[torch.Tensor], prior: torch.Tensor
) -> Iterator[torch.Tensor]:
    """The terms of the class logits, one at a time because each is large."""
    for scores in regressions:
        yield scores
        for floor in REGRESSION_FLOORS:
            yield scores.clamp(min=0).add_(floor * prior).log_()
    for shares in neighbor_means:
        yield (shares + NEIGHBOR_FLOOR * prior).log_()
    # Both signs, since weights are not negative.
    yield prior.log()
    yield -prior.log()


@dataclass(frozen=True)
class Calibration:
    weights: list[float]
    outliers: float
    """The share of rows whose features say nothing about their set."""
    log_likelihoods: torch.Tensor
    """Of each row that it was fitted on."""

    def predict(
        self, terms: Iterable[torch.Tensor], prior: torch.Tensor, like: torch.Tensor
    ) -> torch.Tensor:
        logits = torch.zeros_like(like)
        for weight, term in zip(self.weights, terms, strict=True):
            logits.add_(term, alpha=weight)
        return (1 - self.outliers) * logits.softmax(dim=-1) + self.outliers * prior


def calibrate(
    terms: Iterable[torch.Tensor], likelihood: torch.Tensor, prior: torch.Tensor
) -> Calibration:
    """Fit on held-out rows. `likelihood[i, y]` is that of row i's set if its class were y."""
    stack = torch.stack([term.expand_as(likelihood) for term in terms])
    stack = (stack - stack.mean(dim=2, keepdim=True)).flatten(1)
    scales = stack.square().mean(dim=1).sqrt() + 1e-3
    stack /= scales[:, None]
    by_prior = likelihood @ prior
    rows = len(likelihood)

    def fit(parameters: Floats) -> tuple[torch.Tensor, Floats]:
        outliers = float(np.exp(parameters[-1]))
        predicted = (stack.new_tensor(parameters[:-1]) @ stack).view_as(likelihood).softmax(dim=1)
        joint = predicted * likelihood
        by_features = joint.sum(dim=1)
        total = (1 - outliers) * by_features + outliers * by_prior
        pull = (joint - predicted * by_features[:, None]) * ((1 - outliers) / total)[:, None]
        outlier_slope = outliers * float(((by_prior - by_features) / total).sum())
        return total.log().double(), np.append((stack @ pull.flatten()).numpy(), outlier_slope)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_likelihoods, slope = fit(parameters)
        weights = np.append(parameters[:-1], 0)  # a standard normal prior on each
        return (weights @ weights / 2 - float(log_likelihoods.sum())) / rows, (
            weights - slope
        ) / rows

    # A negative weight could subtract one predictor from another, and amplify what they leak.
    best = minimize(
        loss,
        np.append(np.full(len(stack), 0.3), -4),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(stack) + [_LOG_OUTLIER_RANGE],
        options={"maxiter": 60, "ftol": 1e-6},
    ).x
    return Calibration((best[:-1] / scales.numpy()).tolist(), float(np.exp(best[-1])), fit(best)[0])
