"""Does the data behave as the model assumes? If not, its probabilities are flattened."""

from typing import NamedTuple

import numpy as np

from .._core.blocks import joined
from .._core.inputs import Floats, Ints
from .._core.sets import Sets, row_blocks
from .._search.neighbors import neighbor_means
from . import constants
from .calibration import calibrate
from .evidence import Training, prior_logits
from .rounds import Classifier
from .set_model import SetModel


class Misfit(NamedTuple):
    dependent: bool
    popular: bool
    temperature: float


def beats_the_prior(classifier: Classifier, sets: Sets, held: Ints) -> bool:
    """Whether the evidence predicts the held-out sets better than class frequencies do."""
    fit, prior = classifier.calibration, classifier.prior
    blind = calibrate(prior_logits(prior), sets.sparse()[held].toarray(), prior)
    gains = fit.log_likelihoods - blind.log_likelihoods
    # The weights were fitted on these rows, so each must also earn its keep.
    return _is_positive(gains) and float(gains.sum()) > len(fit.weights)


def find_misfit(
    sets: Sets, soft: Floats, training: Training, classifier: Classifier, set_model: SetModel
) -> Misfit:
    rates, order = set_model.false_rates(), training.shuffled_rows
    checked = order[: constants.CHECKED_ROWS]
    warmth = constants.BY_CLASS_WARMTH * set_model.varies_by_class()
    if dependence := _dependence(sets, soft, rates, training.neighbors, checked):
        rows = order[: max(constants.LEANING_CELLS // sets.shape[1], constants.CHECKED_ROWS)]
        lean = _lean(sets, soft, rates, classifier.for_training_rows(training, rows), rows)
        shared = min(constants.DEPENDENCE_WARMTH * dependence, constants.MOST_DEPENDENCE_WARMTH)
        leaning = constants.LEAN_WARMTH * max(lean - constants.HARMLESS_LEAN, 0)
        # Dependence brings popular labels with it, and this has paid for them.
        return Misfit(dependent=True, popular=False, temperature=1 + max(warmth, shared) + leaning)
    if _has_popular_label(sets, training.neighbors, order[: 2 * constants.CHECKED_ROWS]):
        return Misfit(dependent=False, popular=True, temperature=constants.POPULAR_TEMPERATURE)
    return Misfit(dependent=False, popular=False, temperature=1 + warmth)


def _is_positive(values: Floats) -> bool:
    return bool(values.mean() > constants.SIGNIFICANT * values.std(ddof=1) / len(values) ** 0.5)


def _has_popular_label(sets: Sets, neighbors: Ints, rows: Ints) -> bool:
    members, many = sets.sparse(), constants.NEIGHBOR_COUNTS[-1]
    among_neighbors = joined(
        lambda block: neighbor_means(members, neighbors[rows[block], :many]),
        row_blocks(len(rows), 8 * sets.shape[1]),
    )
    median = np.partition(among_neighbors, (len(rows) - 1) // 2, axis=0)[(len(rows) - 1) // 2]
    unexpected = among_neighbors <= median
    rates = np.sort((members[rows].toarray() * unexpected).sum(axis=0) / unexpected.sum(axis=0))
    return bool(rates[-1] - rates[(len(rates) - 1) // 2] > constants.POPULAR)


def _dependence(sets: Sets, soft: Floats, rates: Floats, neighbors: Ints, rows: Ints) -> float:
    """How far neighbors share candidates that the model does not explain. Zero if it is right."""
    members, weights = sets.sparse(), sets.sparse(soft)

    def surprise(held: Floats, true: Floats) -> Floats:
        return held - true - joined(lambda b: true[b] @ rates, row_blocks(*true.shape))

    own = surprise(members[rows].toarray(), weights[rows].toarray())
    nearest = neighbors[rows, : constants.NEIGHBOR_COUNTS[0]]
    around = surprise(neighbor_means(members, nearest), neighbor_means(weights, nearest))
    shared = (own * around).sum(axis=1)
    dependence = float(shared.sum() / (np.square(own).sum() + 1e-9))
    matters = dependence >= constants.NEGLIGIBLE_DEPENDENCE and _is_positive(shared)
    return dependence if matters else 0.0


def _lean(sets: Sets, soft: Floats, rates: Floats, predicted: Floats, rows: Ints) -> float:
    """How fast a false candidate's log-odds rise with the log of its predicted probability."""
    weights = sets.sparse(soft)[rows]
    true, expected = weights.toarray(), weights @ rates
    scores = np.log(predicted, out=predicted)
    scores -= weights @ ((weights.T @ scores) / (true.sum(axis=0)[:, None] + 1e-6))
    surprise = sets.sparse()[rows].toarray() - true - expected
    variance = expected * np.maximum(1 - expected / np.maximum(1 - true, 1e-6), 0)
    return float((surprise * scores).sum() / ((variance * scores**2).sum() + 1e-9))
