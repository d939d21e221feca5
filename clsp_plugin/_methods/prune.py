"""The one entry to the methods."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.cache import digest
from .._data.errors import ClspError, ClspWarning
from .._data.inputs import Ints, Mask, as_candidates, as_features, read_only
from .._data.result import PruneResult
from .._data.settings import DEFAULT_MAX_ERROR, Settings
from . import auto, cautions, guarantee, vote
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
    confidence: float = 0.95,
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
    mask = as_candidates(candidates)
    if verified is not None:
        if settings.method == "vote":
            raise ClspError("Only the method auto uses verified rows. Leave out method, k and tau.")
        verified = guarantee.as_verified(verified, mask.shape)
        guarantee.require_enough(len(mask), len(verified[0]), max_error, confidence)
    result = run_method(as_features(features, len(mask)), mask, settings, verified, confidence)
    for message in result.warnings:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return result


def require_enough_rows(k: int | None, rows: int) -> None:
    if k is not None and k >= rows:
        raise ClspError(f"k is {k}, but each of the {rows} rows has {rows - 1} others. Lower k.")


def run_method(
    features: NDArray[Any],
    candidates: Mask,
    settings: Settings,
    verified: tuple[Ints, Ints] | None = None,
    confidence: float = 0.95,
) -> PruneResult:
    """`prune` on inputs that are already checked."""
    require_enough_rows(settings.k, len(candidates))
    neighbors, estimate = _estimate(features, candidates)
    probabilities, max_error, tau = estimate.probabilities, float(settings.max_error), None
    if settings.method == "vote":
        tau = CAUTIOUS.tau if settings.tau is None else float(str(settings.tau))
        k = int(settings.k or min(CAUTIOUS.k, len(candidates) - 1))
        neighbors = nearest_neighbors(unit_rows(features), k)
    votes = vote.down_votes(candidates, neighbors)

    if tau is not None:
        kept = vote.keep_by_vote(candidates, votes, tau)
    elif verified is not None:
        order, _ = auto.removal_order(candidates, probabilities, max_error)
        kept = guarantee.certified(candidates, order, verified, max_error, confidence)
    elif estimate.informative:
        kept = auto.without(candidates, auto.within_budget(candidates, probabilities, max_error))
    else:
        kept = candidates.copy()

    at_risk = candidates & ~kept
    if verified is not None:
        at_risk[verified[0]] = False
    expected = float(probabilities[at_risk[candidates]].sum(dtype=np.float64)) / len(candidates)
    doubts = cautions.doubts(estimate, candidates)
    messages = cautions.about_losses(candidates, at_risk, probabilities, settings)
    if verified is None:
        messages = cautions.about_estimate(doubts, estimate, len(kept), settings) + messages
    return PruneResult(
        candidates=kept,
        original=candidates,
        method=str(settings.method),
        revision=REVISIONS[str(settings.method)],
        estimated_error=expected,
        reliable=not doubts,
        suspect_rows=read_only(estimate.suspect_rows),
        k=neighbors.shape[1],
        tau=tau,
        neighbors=read_only(neighbors),
        warnings=tuple(messages),
        _votes=votes,
        _probabilities=probabilities,
    )


def _estimate(features: NDArray[Any], candidates: Mask) -> tuple[Ints, Estimate]:
    from .estimation.posterior import estimate, no_estimate
    from .estimation.predictors import standardized

    key = digest(features, candidates)
    if (found := _last.get(key)) is None:
        unit = standardized(features)
        neighbors = nearest_neighbors(unit, min(AUTO_NEIGHBORS, len(unit) - 1))
        has_choice = np.count_nonzero(candidates) > len(candidates)
        if len(unit) >= FEWEST_ROWS and has_choice and unit.any():
            found = neighbors, estimate(unit, neighbors, candidates)
        else:
            found = neighbors, no_estimate(candidates)
        _last.clear()
        _last[key] = found
    return found
