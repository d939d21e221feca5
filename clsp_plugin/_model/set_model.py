"""How likely each false label is to be a candidate, given the true class."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from .._core.blocks import each
from .._core.inputs import Floats
from .._core.sets import Sets, row_blocks
from .constants import MOST_PAIRS, PRIOR_WEIGHTS
from .constants import SET_MODEL_FOLDS as FOLDS


class SetModel:
    """Fitted to the sets and to `soft`, each candidate's weight as the true label."""

    def __init__(self, sets: Sets, soft: Floats) -> None:
        self._sets, self._members = sets, sets.sparse()
        weights = sets.sparse(soft.astype(np.float64))

        def count(fold: int) -> tuple[Any, Floats]:
            some = weights[fold::FOLDS]
            return some.T @ self._members[fold::FOLDS], np.ravel(some.sum(axis=0))[:, None]

        self._folds = each(count, range(FOLDS))
        self._counts: Floats = np.zeros((sets.shape[1], sets.shape[1]))
        for counts, _ in self._folds:
            self._counts += counts.toarray()
        self._sizes: Floats = np.sum([sizes for _, sizes in self._folds], axis=0)
        self._rate, self._weight = _prior(self._counts, self._sizes)

    def false_rates(self) -> Floats:
        """(C, C): P(j is a candidate | class y) at [y, j], with zeros on the diagonal."""
        return self._shrunk(self._counts, self._sizes)

    def varies_by_class(self) -> bool:
        """Whether a typical class's own rows outweigh the overall rate."""
        return self._weight < float(self._sizes.mean())

    def likelihood(self) -> Floats:
        """Per candidate: P(its row's set | it is true), up to a factor per row."""
        sets = self._sets
        logs = np.empty(len(sets.rows), np.float32)
        for fold, (counts, sizes) in enumerate(self._folds):
            rates = self._shrunk(self._counts - counts.toarray(), self._sizes - sizes)
            log_odds = np.ascontiguousarray(np.log(np.maximum(rates, 1e-6) / (1 - rates)).T)
            np.fill_diagonal(log_odds, 0)
            absent = np.log1p(-rates).sum(axis=1)
            for block in row_blocks(len(sets), sets.shape[1] // FOLDS):
                span = sets.span(block)
                own = span.start + np.flatnonzero(sets.rows[span] % FOLDS == fold)
                first = block.start + (fold - block.start) % FOLDS
                table = self._members[first : block.stop : FOLDS] @ log_odds + absent
                logs[own] = table[(sets.rows[own] - first) // FOLDS, sets.labels[own]]
        logs -= np.maximum.reduceat(logs, sets.starts[:-1])[sets.rows]
        return np.exp(np.maximum(logs, -50))

    def _shrunk(self, counts: Floats, sizes: Floats) -> Floats:
        rates = (counts + self._weight * self._rate) / (sizes + self._weight)
        rates = rates.clip(1e-6, 1 - 1e-6).astype(np.float32)
        np.fill_diagonal(rates, 0)
        return rates


def _prior(counts: Floats, sizes: Floats) -> tuple[float, float]:
    """The overall rate, and how many rows it is worth. Uniform noise makes that very many."""
    classes = len(counts)
    some = np.arange(0, classes, -(-(classes**2) // MOST_PAIRS))
    pairs = some[:, None] != np.arange(classes)
    hits, trials = counts[some][pairs], np.broadcast_to(sizes[some], pairs.shape)[pairs]
    overall = (counts.sum() - counts.trace()) / (sizes.sum() * (classes - 1))
    rate = float(np.clip(overall, 1e-4, 1 - 1e-4))
    misses = np.maximum(trials - hits, 0)

    def beta_binomial(weight: float) -> float:
        yes, no = weight * rate, weight * (1 - rate)
        after = gammaln(hits + yes) + gammaln(misses + no) - gammaln(trials + weight)
        return float((after - gammaln(yes) - gammaln(no) + gammaln(weight)).sum())

    return rate, max(np.logspace(*PRIOR_WEIGHTS).tolist(), key=beta_binomial)
