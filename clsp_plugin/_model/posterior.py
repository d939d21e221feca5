"""Alternate between predicting classes and explaining sets, then check the outcome."""

from dataclasses import dataclass

import numpy as np

from .._core.blocks import joined, own_threads
from .._core.inputs import Floats, Ints
from .._core.sets import Sets, row_blocks
from .calibration import Calibration, calibrate, evidence
from .predictors import NEIGHBOR_COUNTS, Predictors
from .rounds import COPY_CELLS, Rounds, normalized
from .set_model import SetModel

FEWEST_ROWS = 20
# The kernel model keeps a thousand numbers per row. With more rows, neighbors take its place.
MOST_KERNEL_ROWS = 200_000
# An estimate that only accompanies another method does without it sooner, and with fewer copies.
MOST_KERNEL_ROWS_IF_QUICK = 20_000
# Per round: whether false rates depend on the class, and the round's share of the answer. More
# rounds only harden early mistakes. The last can swap two labels that nearly always appear
# together, and the one before it, which cannot, keeps that doubt in the answer.
ROUNDS = ((False, 0.0), (False, 0.3), (True, 0.7))
# Standard errors by which a statistic must exceed zero.
SIGNIFICANT = 3.0
NEGLIGIBLE_DEPENDENCE = 0.01
# How much more often than the typical label one must appear, where it is least expected, to be
# popular. The first rounds take such a label for a large class.
POPULAR = 0.3
POPULAR_TEMPERATURE = 1.6
# The checks of the outcome look at a random part of the rows.
CHECKED_ROWS = 5000
LEANING_CELLS = 20_000_000
# Not a small number: a user's sample of verified rows must not repeat our shuffle.
_SEED = int.from_bytes(b"clsp folds", "big")


@dataclass(frozen=True, eq=False)
class Estimate:
    probabilities: Floats
    """Per candidate. Each row's sum to 1."""
    suspect_rows: Ints
    informative: bool
    """False if the features predict the sets no better than class frequencies do."""
    dependent: bool = False
    """True if false candidates depend on the example, which the model leaves out."""
    popular: bool = False
    """True if some label is a candidate far more often than the others, whatever the example."""


@own_threads()
def estimate(unit: Floats, neighbors: Ints, sets: Sets, *, quick: bool) -> Estimate:
    nothing = Estimate((1 / sets.sizes[sets.rows]).astype(np.float32), np.arange(0), False)
    if len(sets) < FEWEST_ROWS or sets.sizes.max() == 1 or not unit.any():
        return nothing
    # Classes that no set holds would distort every rate.
    used = sets.per_class() > 0
    sets = Sets(
        sets.rows, (used.cumsum() - 1).astype(np.int32)[sets.labels], (len(sets), int(used.sum()))
    )
    order = np.random.default_rng(_SEED).permutation(len(sets))
    kernel = len(sets) <= (MOST_KERNEL_ROWS_IF_QUICK if quick else MOST_KERNEL_ROWS)
    predictors = Predictors(unit, neighbors, order, kernel)
    rounds = Rounds(sets, predictors, order, COPY_CELLS if kernel or not quick else 0)
    answer = np.zeros_like(rounds.soft)
    for number, (by_class, share) in enumerate(ROUNDS):
        likelihood = SetModel(sets, rounds.soft).likelihood() if by_class else np.ones_like(answer)
        fit = rounds.calibrate(likelihood)
        if number == 0 and not _beats_the_prior(fit, sets, rounds):
            return nothing
        rounds.reweight(likelihood)
        answer += share * rounds.soft

    model = SetModel(sets, rounds.soft)
    rates = model.false_rates()
    dependence = _dependence(sets, rounds.soft, rates, predictors, order[:CHECKED_ROWS])
    some = order[: max(LEANING_CELLS // sets.shape[1], CHECKED_ROWS)]
    lean = _lean(sets, rounds, rates, some) if dependence else 0.0
    # Dependence has been paid for already, and brings popular labels with it.
    popular = not dependence and _has_popular_label(sets, predictors, order[: 2 * CHECKED_ROWS])
    temperature = _temperature(model.varies_by_class(), dependence, lean)
    return Estimate(
        probabilities=normalized(
            sets, answer ** (1 / (POPULAR_TEMPERATURE if popular else temperature))
        ),
        suspect_rows=np.flatnonzero(rounds.suspects),
        informative=True,
        dependent=dependence > 0,
        popular=popular,
    )


def _is_positive(values: Floats) -> bool:
    return bool(values.mean() > SIGNIFICANT * values.std(ddof=1) / len(values) ** 0.5)


def _beats_the_prior(fit: Calibration, sets: Sets, rounds: Rounds) -> bool:
    members = sets.sparse()[rounds.held].toarray()
    blind = calibrate(evidence(([], []), rounds.prior), members, rounds.prior)
    gains = fit.log_likelihoods - blind.log_likelihoods
    # The weights were fitted on these rows, so each must also earn its keep.
    return _is_positive(gains) and float(gains.sum()) > len(fit.weights)


def _has_popular_label(sets: Sets, predictors: Predictors, rows: Ints) -> bool:
    members = sets.sparse()
    among_neighbors = joined(
        lambda block: predictors.neighbor_mean(members, rows[block], NEIGHBOR_COUNTS[-1]),
        row_blocks(len(rows), 8 * sets.shape[1]),
    )
    median = np.partition(among_neighbors, (len(rows) - 1) // 2, axis=0)[(len(rows) - 1) // 2]
    unexpected = among_neighbors <= median
    rates = np.sort((members[rows].toarray() * unexpected).sum(axis=0) / unexpected.sum(axis=0))
    return bool(rates[-1] - rates[(len(rates) - 1) // 2] > POPULAR)


def _dependence(
    sets: Sets, soft: Floats, rates: Floats, predictors: Predictors, rows: Ints
) -> float:
    """How far neighbors share candidates that the model does not explain. Zero if it is right."""
    members, weights = sets.sparse(), sets.sparse(soft)

    def surprise(held: Floats, true: Floats) -> Floats:
        return held - true - joined(lambda b: true[b] @ rates, row_blocks(*true.shape))

    own = surprise(members[rows].toarray(), weights[rows].toarray())
    around = (predictors.neighbor_mean(table, rows, 10) for table in (members, weights))
    shared = (own * surprise(*around)).sum(axis=1)
    dependence = float(shared.sum() / (np.square(own).sum() + 1e-9))
    return dependence if dependence >= NEGLIGIBLE_DEPENDENCE and _is_positive(shared) else 0.0


def _lean(sets: Sets, rounds: Rounds, rates: Floats, rows: Ints) -> float:
    """How fast a false candidate's log-odds rise with the log of its predicted probability."""
    weights = sets.sparse(rounds.soft)[rows]
    soft, expected = weights.toarray(), weights @ rates
    scores = np.log(rounds.predicted(rows))
    scores -= weights @ ((weights.T @ scores) / (soft.sum(axis=0)[:, None] + 1e-6))
    surprise = sets.sparse()[rows].toarray() - soft - expected
    variance = expected * np.maximum(1 - expected / np.maximum(1 - soft, 1e-6), 0)
    return float((surprise * scores).sum() / ((variance * scores**2).sum() + 1e-9))


def _temperature(by_class: bool, dependence: float, lean: float) -> float:
    """Flatten the probabilities where false candidates can pass for correct predictions: in
    rates fitted per class, and more so where they follow the example. The constants are empirical.
    """
    return 1 + max(0.08 * by_class, min(10 * dependence, 0.2)) + 6 * max(lean - 0.12, 0)
