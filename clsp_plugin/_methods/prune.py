"""The one entry to the methods."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.cache import digest
from .._data.errors import ClspError, ClspWarning
from .._data.inputs import Ints, as_features, as_sets, read_only
from .._data.result import PruneResult
from .._data.sets import Sets
from .._data.settings import DEFAULT_CONFIDENCE, DEFAULT_MAX_ERROR, Settings
from . import auto, cautions, guarantee, vote
from .guarantee import Verified
from .neighbors import nearest_neighbors, unit_rows
from .presets import CAUTIOUS

if TYPE_CHECKING:
    from .estimation.posterior import Estimate

REVISIONS = {"auto": auto.REVISION, "vote": vote.REVISION}

AUTO_NEIGHBORS = 50
FEWEST_ROWS = 20

# The last estimate, because trying several budgets or samples on one data set is common.
_last: dict[bytes, tuple[Ints, Estimate]] = {}


def prune(
    features: Any,
    candidates: Any,
    *,
    method: str | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    k: int | None = None,
    tau: float | None = None,
    verified: Any = None,
    confidence: float = DEFAULT_CONFIDENCE,
) -> PruneResult:
    """Remove likely false labels from the candidate sets of n examples and C classes.

    Args:
        features: a real (n, d) array or tensor.
        candidates: an (n, C) matrix, dense or sparse, whose positive entries are the
            candidates; or one list of class numbers per row, like `[[0, 2], [1]]`.
        method: "auto", the default, or "vote", the paper's rule. `k` or `tau` implies "vote".
        max_error: the share of rows that may lose their true label. "vote" cannot aim at it,
            and only warns when it is far beyond.
        k: how many neighbors vote. Default 5.
        tau: the share of each row's false candidates that the vote may remove. Default 0.1.
        verified: `{row: true label}` for a random sample, as from `sample_to_verify`. With it,
            `max_error` is guaranteed instead of estimated.
        confidence: the probability with which that guarantee holds.
    """
    settings = Settings(method=method, max_error=max_error, k=k, tau=tau)
    if settings.method == "none":
        raise ClspError("The method none is a training run's baseline; prune() has no use for it.")
    guarantee.require_confidence(confidence)
    sets = as_sets(candidates)
    if verified is not None:
        verified = Verified(*guarantee.as_verified(verified, sets.shape), confidence)
    check_request(len(sets), settings, verified)
    result = run_method(as_features(features, len(sets)), sets, settings, verified)
    for message in result.warnings:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return result


def require_enough_rows(k: int | None, rows: int) -> None:
    if k is not None and k >= rows:
        raise ClspError(f"k is {k}, but each of the {rows} rows has {rows - 1} others. Lower k.")


def check_request(rows: int, settings: Settings, verified: Verified | None) -> None:
    """What can be refused without the features, whose extraction is slow."""
    require_enough_rows(settings.k, rows)
    if verified is not None:
        if settings.method == "vote":
            raise ClspError("Only the method auto uses verified rows. Leave out method, k and tau.")
        guarantee.require_enough(rows, len(verified.rows), settings.max_error, verified.confidence)


def run_method(
    features: NDArray[Any], sets: Sets, settings: Settings, verified: Verified | None = None
) -> PruneResult:
    """`prune` on inputs that are already checked."""
    neighbors, estimate = _estimate(features, sets)
    probabilities, max_error, tau = estimate.probabilities, float(settings.max_error), None
    if settings.method == "vote":
        tau = CAUTIOUS.tau if settings.tau is None else float(str(settings.tau))
        k = int(settings.k or min(CAUTIOUS.k, len(sets) - 1))
        neighbors = nearest_neighbors(unit_rows(features), k)
    votes = vote.down_votes(sets, neighbors)

    if tau is not None:
        kept = vote.keep_by_vote(sets, votes, tau)
    elif verified is not None:
        order, _ = auto.removal_order(sets, probabilities, max_error)
        kept = guarantee.keep_certified(sets, order, verified, max_error)
    elif estimate.informative:
        kept = auto.keep_within_budget(sets, probabilities, max_error)
    else:
        kept = np.ones(len(votes), dtype=bool)

    at_risk = ~kept if verified is None else ~kept & ~np.isin(sets.rows, verified.rows)
    doubts = cautions.doubts(estimate, len(sets))
    messages = cautions.about_losses(sets, at_risk, probabilities, settings)
    if verified is None:
        messages = cautions.about_estimate(doubts, estimate, len(sets), settings) + messages
    return PruneResult(
        method=str(settings.method),
        revision=REVISIONS[str(settings.method)],
        estimated_error=float(probabilities[at_risk].sum(dtype=np.float64)) / len(sets),
        reliable=not doubts,
        suspect_rows=read_only(estimate.suspect_rows),
        k=neighbors.shape[1],
        tau=tau,
        neighbors=read_only(neighbors),
        warnings=tuple(messages),
        _sets=sets,
        _kept=kept,
        _votes=votes,
        _probabilities=probabilities,
    )


def _estimate(features: NDArray[Any], sets: Sets) -> tuple[Ints, Estimate]:
    from .estimation.posterior import estimate, no_estimate
    from .estimation.predictors import standardized

    key = digest(features, sets.rows, sets.labels)
    if (found := _last.get(key)) is None:
        unit = standardized(features)
        neighbors = nearest_neighbors(unit, min(AUTO_NEIGHBORS, len(unit) - 1))
        if len(unit) >= FEWEST_ROWS and sets.sizes.max() > 1 and unit.any():
            found = neighbors, estimate(unit, neighbors, sets.dense())
        else:
            found = neighbors, no_estimate(sets.dense())
        _last.clear()
        _last[key] = found
    return found
