"""The one entry to the methods."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.cache import digest
from .._core.device import Device
from .._core.errors import ClspError, ClspWarning, say
from .._core.inputs import as_features, as_sets, read_only
from .._core.options import DEFAULT_CONFIDENCE, Settings, to_settings
from .._core.result import PruneResult, describe_search
from .._core.sets import Sets
from .._model.posterior import Estimate, estimate
from .._rules import budget as auto
from .._rules import cautions, guarantee, vote
from .._rules.guarantee import Verified
from .._rules.presets import CAUTIOUS
from .._search.graph import MOST_EXACT_ROWS, Graph
from .._search.neighbors import Remember, as_graph, graph_of, in_memory, standardized, unit_rows

REVISIONS = {"auto": auto.REVISION, "vote": vote.REVISION}

AUTO_NEIGHBORS = 50
# vote searches for a multiple of this many, so that a sweep over the paper's k searches once.
VOTE_NEIGHBORS = 200

# The last estimate, because trying several budgets or samples on one data set is common.
_last: dict[bytes, Estimate] = {}


@dataclass(frozen=True, eq=False)
class Request:
    """What to prune and how, with every input checked."""

    sets: Sets
    settings: Settings
    verified: Verified | None = None
    graph: Graph | None = None
    """The user's own."""
    device: Device = field(default_factory=Device)

    def __post_init__(self) -> None:
        """Refuse what can be refused without the features, whose extraction is slow."""
        settings, verified, rows = self.settings, self.verified, len(self.sets)
        require_enough_rows(settings.k, rows)
        if self.graph and (settings.k or 0) > (most := self.graph.neighbors.shape[1]):
            raise ClspError(f"k is {settings.k}, but some rows have {most} neighbors. Lower k.")
        if verified and settings.method == "vote":
            raise ClspError("Only the method auto uses verified rows. Leave out method, k and tau.")
        if verified:
            guarantee.require_enough(
                rows, len(verified.rows), settings.max_error, verified.confidence
            )


def prune(
    features: Any,
    candidates: Any,
    *,
    method: str | None = None,
    max_error: float | None = None,
    k: int | None = None,
    tau: float | None = None,
    verified: Any = None,
    confidence: float = DEFAULT_CONFIDENCE,
    search: str = "auto",
    neighbors: Any = None,
    device: Any = None,
) -> PruneResult:
    """Remove likely false labels from the candidate sets of n examples and C classes.

    Args:
        features: a real (n, d) array or tensor.
        candidates: an (n, C) matrix, dense or sparse, whose positive entries are the
            candidates; or one list of class numbers per row, like `[[0, 2], [1]]`.
        method: "auto", the default, or "vote", the paper's rule. `k` or `tau` implies "vote".
        max_error: the share of rows that may lose their true label. Default 0.005. "vote" cannot
            aim at it, and only warns beyond it; there the default is 0.02.
        k: how many neighbors vote. Default 5.
        tau: the share of each row's false candidates that the vote may remove. Default 0.1.
        verified: `{row: true label}` for a random sample, as from `sample_to_verify`. With it,
            `max_error` is guaranteed instead of estimated.
        confidence: the probability with which that guarantee holds.
        search: "exact", "approximate" or "faiss". By default it is exact up to 200,000 rows, and
            on a GPU.
        neighbors: your own (n, k) row numbers, nearest first, instead of a search.
        device: where the search runs, such as "cpu" or "cuda:1". By default a GPU, for large data.
    """
    settings = to_settings(
        {
            "method": method,
            "max_error": max_error,
            "k": k,
            "tau": tau,
            "search": search,
            "device": device,
        }
    )
    if settings.method == "none":
        raise ClspError("The method none is a training run's baseline; prune() has no use for it.")
    guarantee.require_confidence(confidence)
    sets = as_sets(candidates)
    if verified is not None:
        verified = Verified(*guarantee.as_verified(verified, sets.shape), confidence)
    graph = None if neighbors is None else as_graph(neighbors, len(sets))
    request = Request(sets, settings, verified, graph, Device(settings.device))
    request.device.require_present()
    result = run_method(as_features(features, len(sets)), request)
    if result.recall is not None:
        say(describe_search(result.search, result.recall))
    for message in result.warnings:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return result


def require_enough_rows(k: int | None, rows: int) -> None:
    if k is not None and k >= rows:
        raise ClspError(f"k is {k}, but each of the {rows} rows has {rows - 1} others. Lower k.")


def run_method(
    features: NDArray[Any], request: Request, remember: Remember = in_memory
) -> PruneResult:
    sets, settings, verified = request.sets, request.settings, request.verified
    max_error, is_vote = float(settings.max_error), settings.method == "vote"
    k, depth, tau = AUTO_NEIGHBORS, AUTO_NEIGHBORS, None
    if is_vote:
        k = int(settings.k or CAUTIOUS.k)
        tau = CAUTIOUS.tau if settings.tau is None else float(str(settings.tau))
        step = VOTE_NEIGHBORS if len(sets) <= MOST_EXACT_ROWS else AUTO_NEIGHBORS
        depth = -(-k // step) * step
    prepare = unit_rows if is_vote else standardized
    graph = request.graph or graph_of(
        features, prepare, depth, settings.search, request.device, remember
    )
    found = _estimate(features, sets, graph, quick=is_vote)
    neighbors, probabilities = graph.neighbors[:, :k], found.probabilities
    votes = vote.down_votes(sets, neighbors)

    if tau is not None:
        kept = vote.keep_by_vote(sets, votes, tau)
    elif verified is not None:
        order, _ = auto.removal_order(sets, probabilities, max_error)
        kept = guarantee.keep_certified(sets, order, verified, max_error)
    elif found.informative:
        kept = auto.keep_within_budget(sets, probabilities, max_error)
    else:
        kept = np.ones(len(votes), dtype=bool)

    at_risk = ~kept if verified is None else ~kept & ~np.isin(sets.rows, verified.rows)
    doubts = cautions.doubts(found, len(sets))
    messages: list[str] = []
    if verified is None:
        messages += cautions.about_estimate(doubts, found, settings)
    else:
        messages += cautions.about_sample(sets, found, verified)
    messages += cautions.about_suspects(found, len(sets), settings)
    messages += cautions.about_losses(sets, at_risk, probabilities, settings)
    return PruneResult(
        method=str(settings.method),
        revision=REVISIONS[str(settings.method)],
        estimated_error=float(probabilities[at_risk].sum(dtype=np.float64)) / len(sets),
        reliable=not doubts,
        suspect_rows=read_only(found.suspect_rows),
        k=neighbors.shape[1],
        tau=tau,
        neighbors=read_only(neighbors),
        search=graph.route,
        recall=graph.recall,
        warnings=tuple(messages),
        _sets=sets,
        _kept=kept,
        _votes=votes,
        _probabilities=probabilities,
    )


def _estimate(features: NDArray[Any], sets: Sets, graph: Graph, *, quick: bool) -> Estimate:
    nearest = graph.neighbors[:, :AUTO_NEIGHBORS]
    key = digest(features, sets.rows, sets.labels, nearest, quick)
    if (found := _last.get(key)) is None:
        _last.clear()
        found = _last[key] = estimate(standardized(features), nearest, sets, quick=quick)
    return found
