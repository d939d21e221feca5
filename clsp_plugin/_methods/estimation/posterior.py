"""Alternate between predicting classes and explaining sets, then check the outcome."""

from dataclasses import dataclass

import numpy as np
import torch

from ..._data.inputs import Floats, Ints, Mask
from .calibration import Calibration, calibrate, evidence
from .predictors import Predictors
from .set_model import false_rates, set_likelihood, varies_by_class

# Each fold is held out by one copy of the whole procedure. Copies run side by side, as many as
# fit in COPY_CELLS; large data needs only one to have enough held-out rows.
FOLDS = 10
COPY_CELLS = 5_000_000
CALIBRATION_CELLS = 500_000
FEWEST_CALIBRATION_ROWS = 5000
# Per round: whether false rates depend on the class, and the round's share of the answer. More
# rounds only harden early mistakes. The last can swap two labels that nearly always appear
# together, and the one before it, which cannot, keeps that doubt in the answer.
ROUNDS = ((False, 0.0), (False, 0.3), (True, 0.7))
# Standard errors by which a statistic must exceed zero.
SIGNIFICANT = 3.0
NEGLIGIBLE_DEPENDENCE = 0.01
# A row is suspect if the features clearly favour a class outside its set, and give the set less
# than this part of what the prior does.
SUSPECT = 0.5
# How much more often than the typical label one must appear, where it is least expected, to be
# popular. The first rounds take such a label for a large class.
POPULAR = 0.3
POPULAR_TEMPERATURE = 1.6
# Not a small number: a user's sample of verified rows must not repeat our shuffle.
_SEED = int.from_bytes(b"clsp folds", "big")


@dataclass(frozen=True, eq=False)
class Estimate:
    probabilities: Floats
    """Per candidate, in the order of np.nonzero. Each row's sum to 1."""
    suspect_rows: Ints
    informative: bool
    """False if the features predict the sets no better than class frequencies do."""
    dependent: bool = False
    """True if false candidates depend on the example, which the model leaves out."""
    popular: bool = False
    """True if some label is a candidate far more often than the others, whatever the example."""


def no_estimate(candidates: Mask) -> Estimate:
    sizes = candidates.sum(axis=1)
    return Estimate(np.repeat(1 / sizes, sizes).astype(np.float32), np.arange(0), False)


def estimate(unit: Floats, neighbors: Ints, candidates: Mask) -> Estimate:
    # Classes that no set holds would distort every rate.
    sets = torch.tensor(candidates[:, candidates.any(axis=0)]).float()
    rows, classes = sets.shape
    order = torch.from_numpy(np.random.default_rng(_SEED).permutation(rows))
    predictors = Predictors(unit, neighbors, order)
    copies = min(max(COPY_CELLS // (rows * classes), 1), FOLDS)
    folds = torch.arange(rows) % FOLDS
    held = order[folds < copies], folds[folds < copies]
    most = max(FEWEST_CALIBRATION_ROWS, CALIBRATION_CELLS // classes)
    sample = held[0][:most], held[1][:most]

    soft = _normalized(sets)
    # (n, copies, C). A copy never sees the sets of its held-out rows: it trains on its own guess.
    targets = soft[:, None].repeat(1, copies, 1)
    targets[held] = soft.mean(dim=0)
    answer = torch.zeros_like(sets)
    for number, (by_class, share) in enumerate(ROUNDS):
        prior = (soft.sum(dim=0) + 1) / (rows + classes)
        likelihood = set_likelihood(soft, sets) if by_class else sets
        guesses = predictors.regressions(targets), predictors.neighbor_means(targets)
        terms = evidence([g[sample] for g in guesses[0]], [g[sample] for g in guesses[1]], prior)
        fit = calibrate(terms, likelihood[sample[0]], prior)
        if number == 0 and not _beats_the_prior(fit, sets[sample[0]], prior):
            return no_estimate(candidates)
        predicted = fit.predict(evidence(*guesses, prior), prior, like=targets)
        targets = _normalized(predicted * likelihood[:, None])
        soft = targets.mean(dim=1)
        targets[held] = predicted[held]
        answer += share * soft

    predicted = predicted.mean(dim=1)
    dependence, lean = _misfit(soft, sets, predicted, neighbors, order)
    temperature = _temperature(varies_by_class(soft, sets), dependence, lean)
    # Dependence has been paid for already, and brings popular labels with it.
    popular = not dependence and _has_popular_label(sets, predictors.neighbor_means(sets)[-1])
    answer = _normalized(answer ** (1 / (POPULAR_TEMPERATURE if popular else temperature)))
    favours_another = (predicted * (1 - sets)).amax(dim=1) > 0.5
    unsupported = (predicted * sets).sum(dim=1) < SUSPECT * (sets @ prior)
    return Estimate(
        probabilities=answer[sets > 0].numpy(),
        suspect_rows=np.flatnonzero((favours_another & unsupported).numpy()),
        informative=True,
        dependent=dependence > 0,
        popular=popular,
    )


def _normalized(weights: torch.Tensor) -> torch.Tensor:
    return weights / weights.sum(dim=-1, keepdim=True)


def _is_positive(values: torch.Tensor) -> bool:
    return bool(values.mean() > SIGNIFICANT * values.std() / len(values) ** 0.5)


def _beats_the_prior(fit: Calibration, sets: torch.Tensor, prior: torch.Tensor) -> bool:
    blind = calibrate(evidence([], [], prior), sets, prior)
    gains = fit.log_likelihoods - blind.log_likelihoods
    # The weights were fitted on these rows, so each must also earn its keep.
    return _is_positive(gains) and float(gains.sum()) > len(fit.weights)


def _has_popular_label(sets: torch.Tensor, among_neighbors: torch.Tensor) -> bool:
    unexpected = among_neighbors <= among_neighbors.median(dim=0).values
    rates = (sets * unexpected).sum(dim=0) / unexpected.sum(dim=0)
    return bool(rates.max() - rates.median() > POPULAR)


def _misfit(
    soft: torch.Tensor,
    sets: torch.Tensor,
    predicted: torch.Tensor,
    neighbors: Ints,
    order: torch.Tensor,
) -> tuple[float, float]:
    """Two measures of what the model leaves unexplained. Both are zero if it is right.

    Dependence: how far neighbors share the same unexplained candidates.
    Lean: how fast a false candidate's log-odds rise with the log of its predicted probability.
    """
    expected = soft @ false_rates(soft, sets)
    surprise = sets - soft - expected
    some = order[:FEWEST_CALIBRATION_ROWS]
    nearest = torch.tensor(neighbors[some.numpy(), :10]).long()
    shared = (surprise[some] * torch.nn.functional.embedding_bag(nearest, surprise)).sum(dim=1)
    dependence = float(shared.sum() / (surprise[some].square().sum() + 1e-9))
    if dependence < NEGLIGIBLE_DEPENDENCE or not _is_positive(shared):
        return 0.0, 0.0
    scores = predicted.log()
    scores -= soft @ ((soft.T @ scores) / (soft.sum(dim=0)[:, None] + 1e-6))
    variance = expected * (1 - expected / (1 - soft).clamp(min=1e-6)).clamp(min=0)
    return dependence, float((surprise * scores).sum() / ((variance * scores**2).sum() + 1e-9))


def _temperature(by_class: bool, dependence: float, lean: float) -> float:
    """Flatten the probabilities where false candidates can pass for correct predictions: in
    rates fitted per class, and more so where they follow the example. The constants are empirical.
    """
    return 1 + max(0.08 * by_class, min(10 * dependence, 0.2)) + 6 * max(lean - 0.12, 0)
