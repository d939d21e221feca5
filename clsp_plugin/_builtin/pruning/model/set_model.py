"""How likely each false label is to be a candidate, given the true class."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from ...._data.inputs import Floats
from ...._data.sets import Sets, row_blocks
from ...._util.threads import parallel_map
from .constants import EXACT_RATES, MOST_PAIRS, PRIOR_WEIGHTS, UNIFORM_WEIGHT
from .constants import SET_MODEL_FOLDS as FOLDS


class SetModel:
    """Fitted to the sets and to `soft`, each candidate's weight as the true label."""

    def __init__(self, sets: Sets, soft: Floats) -> None:
        self._sets, self._members = sets, sets.sparse()
        weights = sets.sparse(soft.astype(np.float64))

        def count(fold: int) -> tuple[Any, Floats]:
            some = weights[fold::FOLDS]
            together = (some.T @ self._members[fold::FOLDS]).tocsr()
            return together, np.ravel(some.sum(axis=0))[:, None]

        self._folds = parallel_map(count, range(FOLDS))
        self._counts: Any = sum(counts for counts, _ in self._folds)
        self._sizes: Floats = np.sum([sizes for _, sizes in self._folds], axis=0)
        self._rate, self._weight = _prior(self._counts, self._sizes)

    def varies_by_class(self) -> bool:
        return self._weight < UNIFORM_WEIGHT * float(self._sizes.mean())

    def likelihood(self) -> Floats:
        """Per candidate: P(its row's set | the set's size, it is true), with a mean of 1 per row.

        Sizes tell more about how hard an example is than about its class, so they are given.
        """
        sets = self._sets
        logs = np.empty(len(sets.rows), np.float32)
        for fold in range(FOLDS):
            members, own = self._members[fold::FOLDS], np.flatnonzero(sets.rows % FOLDS == fold)
            # A few true classes at a time: a table of all pairs of classes can be gigabytes.
            for some in row_blocks(sets.shape[1], sets.shape[1]):
                rates = self._rates_without(fold, some)
                log_odds = np.ascontiguousarray(np.log(np.maximum(rates, 1e-6) / (1 - rates)).T)
                np.fill_diagonal(log_odds[some], 0)
                by_size = _log_odds_of_sizes(rates, int(sets.sizes.max()))
                places = own[(sets.labels[own] >= some.start) & (sets.labels[own] < some.stop)]
                for part in (places[block] for block in row_blocks(len(places), len(rates))):
                    rows, labels = sets.rows[part], sets.labels[part] - some.start
                    distinct, lines = np.unique(rows // FOLDS, return_inverse=True)
                    logs[part] = (members[distinct] @ log_odds)[lines, labels]
                    logs[part] -= by_size[labels, sets.sizes[rows] - 1]
        logs -= np.maximum.reduceat(logs, sets.starts[:-1])[sets.rows]
        weights = sets.normalized(np.exp(np.maximum(logs, -50)))
        return (weights * sets.sizes[sets.rows]).astype(np.float32)

    def _rates_without(self, fold: int, some: slice) -> Floats:
        """(some, C): P(j is a candidate | class y) at [y, j], and zero where j is y."""
        own_counts, own_sizes = self._folds[fold]
        counts = (self._counts[some] - own_counts[some]).toarray()
        sizes = (self._sizes - own_sizes)[some]
        rates = (counts + self._weight * self._rate) / (sizes + self._weight)
        rates = rates.clip(1e-6, 1 - 1e-6).astype(np.float32)
        np.fill_diagonal(rates[:, some], 0)
        return rates


def _log_odds_of_sizes(rates: Floats, sizes: int) -> Floats:
    """At [y, m]: the log of P(m false labels | class y) / P(none | class y)."""
    rest = max(rates.shape[1] - 1 - EXACT_RATES, 0)
    # The lowest is the class's own zero.
    odds = np.partition(rates / (1 - rates), [0, rest], axis=1)[:, 1:]
    logs, counts = np.full((len(rates), sizes), -np.inf), np.arange(min(rest + 1, sizes))
    ways = gammaln(rest + 1) - gammaln(counts + 1) - gammaln(rest - counts + 1)
    typical = np.log(odds[:, :rest].mean(axis=1, keepdims=True)) if rest else 0
    logs[:, counts] = ways + counts * typical
    for one in np.log(odds[:, rest:]).T:
        logs[:, 1:] = np.logaddexp(logs[:, 1:], logs[:, :-1] + one[:, None])
    return logs


def _prior(counts: Any, sizes: Floats) -> tuple[float, float]:
    """The overall rate, and how many rows it is worth. Uniform noise makes that very many."""
    classes = len(sizes)
    some = np.arange(0, classes, -(-(classes**2) // MOST_PAIRS))
    pairs = some[:, None] != np.arange(classes)
    hits, trials = counts[some].toarray()[pairs], np.broadcast_to(sizes[some], pairs.shape)[pairs]
    overall = (counts.sum() - counts.diagonal().sum()) / (sizes.sum() * (classes - 1))
    rate = float(np.clip(overall, 1e-4, 1 - 1e-4))
    misses = np.maximum(trials - hits, 0)

    def beta_binomial(weight: float) -> float:
        yes, no = weight * rate, weight * (1 - rate)
        after = gammaln(hits + yes) + gammaln(misses + no) - gammaln(trials + weight)
        return float((after - gammaln(yes) - gammaln(no) + gammaln(weight)).sum())

    return rate, max(np.logspace(*PRIOR_WEIGHTS).tolist(), key=beta_binomial)
