"""The one entry to the methods."""

import warnings
from typing import Any

from numpy.typing import NDArray

from .._data.errors import ClspError, ClspWarning
from .._data.inputs import Mask, as_candidates, as_features
from .._data.result import PruneResult
from .._data.settings import Settings
from . import vote
from .neighbors import nearest_neighbors, unit_rows
from .presets import CAUTIOUS

REVISIONS = {"vote": vote.REVISION, "none": 1}


def prune(
    features: Any,
    candidates: Any,
    *,
    method: str | None = None,
    k: int | None = None,
    tau: float | None = None,
) -> PruneResult:
    """Remove likely false labels from the candidate sets of n examples and C classes.

    Args:
        features: a real (n, d) array or tensor.
        candidates: an (n, C) matrix, dense or sparse, whose positive entries are the
            candidates; or one list of class numbers per row, like `[[0, 2], [1]]`.
        method: "vote", the paper's rule.
        k: how many neighbors vote. Default 5.
        tau: the share of each row's false candidates that may go. Default 0.1.
    """
    settings = Settings(method=method, k=k, tau=tau)
    if settings.method == "none":
        raise ClspError("The method none is a training run's baseline; prune() has no use for it.")
    mask = as_candidates(candidates)
    result = run_method(as_features(features, len(mask)), mask, settings)
    for message in result.warnings:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return result


def require_enough_rows(k: int | None, rows: int) -> None:
    if k is not None and k >= rows:
        raise ClspError(f"k is {k}, but each of the {rows} rows has {rows - 1} others. Lower k.")


def run_method(features: NDArray[Any], candidates: Mask, settings: Settings) -> PruneResult:
    """`prune` on inputs that are already checked."""
    require_enough_rows(settings.k, len(candidates))
    k = int(settings.k or min(CAUTIOUS.k, len(candidates) - 1))
    tau = CAUTIOUS.tau if settings.tau is None else float(str(settings.tau))
    neighbors = nearest_neighbors(unit_rows(features), k)
    votes = vote.down_votes(candidates, neighbors)
    return PruneResult(
        candidates=vote.keep_by_vote(candidates, votes, tau),
        original=candidates,
        method="vote",
        revision=vote.REVISION,
        k=k,
        tau=tau,
        neighbors=neighbors,
        _votes=votes,
    )
