"""The paper's error bounds for the method "vote", and the quantities that they rest on.

Data is (k, delta, rho)-distinguishable if each of a row's k neighbors holds the row's true label
with probability at least 1 - delta, and any one of its false candidates with at most rho.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from ._builtin.pruning.options import DEFAULT_MAX_ERROR
from ._builtin.pruning.vote import VoteSetting, down_votes, keep_by_vote, most_removed
from ._data.inputs import Floats, Ints, as_features, as_labels, as_sets
from ._data.sets import Sets
from ._data.verified import NO_CLASS, as_verified
from ._search.neighbors import depth_for_votes, graph_of, require_enough_rows, unit_rows
from ._util.cache import cache_beside
from ._util.checks import as_budget, require_range
from ._util.errors import ClspError

__all__ = ["distinguishability", "error_bound", "extra_error_bound", "suggest_vote_setting"]

_KS = (5, 10, 20, 50, 100, 150)
_TAUS = tuple(tenths / 10 for tenths in range(11))


def _terms(k: int, delta: float, rho: float) -> tuple[Floats, Floats]:
    """For j = 1..k down-votes on the true label: their chance, and the chance that a false
    candidate gets fewer, which is the paper's incomplete beta function."""
    j = np.arange(1, k + 1)
    return binom.pmf(j, k, delta), binom.sf(k - j, k, rho)


def _check(k: int, delta: float, rho: float, size: int, **gammas: int) -> None:
    require_range("k", k, Integral, 1)
    require_range("delta", delta, Real, 0, 1)
    require_range("rho", rho, Real, 0, 1)
    require_range("size", size, Integral, 1)
    for name, gamma in gammas.items():
        require_range(name, gamma, Integral, 0, size - 1)


def error_bound(k: int, delta: float, rho: float, size: int, gamma: int) -> float:
    """Theorem 1: the chance of losing the true label when up to `gamma` of `size` labels go."""
    _check(k, delta, rho, size, gamma=gamma)
    chance, outvoted = _terms(k, delta, rho)
    return min(float(chance @ binom.sf(size - 1 - gamma, size - 1, outvoted)), 1.0)


def extra_error_bound(
    k: int, delta: float, rho: float, size: int, gamma1: int, gamma2: int
) -> float:
    """Theorem 2: how much that chance grows when `gamma1` is raised to `gamma2`."""
    _check(k, delta, rho, size, gamma1=gamma1, gamma2=gamma2)
    if gamma2 < gamma1:
        raise ClspError(f"gamma2 must be at least gamma1, got {gamma2} and {gamma1}. Swap them.")
    chance, outvoted = _terms(k, delta, rho)
    # A sum of small terms: the difference of two bounds would cancel to zero.
    counts = np.arange(size - gamma2, size - gamma1)[:, None]
    terms = np.exp(binom.logpmf(counts, size - 1, outvoted))
    return min(float(terms.sum(axis=0) @ chance), 1.0)


class Distinguishability(NamedTuple):
    k: int
    delta: float
    rho: float


class _Neighborhoods:
    """The neighbors of all rows, and the labelled rows whose sets hold their labels."""

    def __init__(
        self, features: Any, candidates: Any, labels: Any, ks: Sequence[int] | None
    ) -> None:
        self._all = sets = as_sets(candidates)
        if isinstance(labels, Mapping):
            rows, truth = as_verified(labels, sets.shape)
        else:
            rows, truth = np.arange(len(sets)), as_labels(labels, sets.shape)
        known = np.full(len(sets), NO_CLASS)
        known[rows] = truth
        is_true = sets.are_true(known)
        usable = sets.rows[is_true]
        if not len(usable):
            raise ClspError("No labelled row has its label among its candidates. Check the labels.")
        self._chosen = np.isin(sets.rows, usable)
        some = sets.where(self._chosen)
        renumbered = np.searchsorted(usable, some.rows)
        self.sets = Sets.of_pairs(renumbered, some.labels, (len(usable), sets.shape[1]))
        self.is_true = is_true[self._chosen]
        self.ks = [k for k in _KS if k < len(sets)] or [1] if ks is None else list(ks)
        for k in self.ks:
            require_range("k", k, Integral, 1)
            require_enough_rows(k, len(sets))
        depth = depth_for_votes(max(self.ks, default=1), len(sets))
        checked, cache = as_features(features, len(sets)), cache_beside(features)
        self._neighbors = graph_of(checked, unit_rows, depth, cache=cache).neighbors

    def votes(self, k: int) -> Ints:
        return down_votes(self._all, self._neighbors[:, :k])[self._chosen]

    def rates(self, k: int, votes: Ints) -> Distinguishability:
        holding = 1 - votes / k
        most_false = np.maximum.reduceat(holding * ~self.is_true, self.sets.starts[:-1])
        delta = 1 - holding[self.is_true].mean()
        return Distinguishability(k, float(delta), float(most_false.mean()))


def distinguishability(
    features: Any, candidates: Any, labels: Any, ks: Sequence[int] | None = None
) -> list[Distinguishability]:
    """Measure (k, delta, rho) for each k, as means over the labelled rows.

    `labels` is one true label per row, or `{row: label}` for some. Delta is the share of
    neighbors that lack the row's label, and rho the largest share that hold one false candidate.
    """
    data = _Neighborhoods(features, candidates, labels, ks)
    return [data.rates(k, data.votes(k)) for k in data.ks]


def suggest_vote_setting(
    features: Any, candidates: Any, labels: Any, *, max_error: float = DEFAULT_MAX_ERROR
) -> VoteSetting:
    """The (k, tau) that removes most within `max_error`; tau is 0 if none stays within it.

    Theorem 1 at the measured delta and rho must allow it, and so must the labelled rows' own
    losses: the mean rates hide the few hard rows that cause most of them.
    """
    max_error = as_budget("max_error", max_error)
    data = _Neighborhoods(features, candidates, labels, None)
    sizes, counts = np.unique(data.sets.sizes, return_counts=True)
    options = []
    for k in data.ks:
        votes = data.votes(k)
        rates = data.rates(k, votes)
        for tau in _TAUS:
            pairs = zip(sizes.tolist(), most_removed(sizes, tau), strict=True)
            bounds = [error_bound(*rates, size, gamma) for size, gamma in pairs]
            kept = keep_by_vote(data.sets, votes, tau)
            lost = np.mean(~kept[data.is_true])
            if max(np.average(bounds, weights=counts), lost) > max_error:
                break
            options.append((kept.sum(), lost, VoteSetting(k, tau)))
    return min(options)[2]
