"""What the annotators' votes say about a row's class, allowing for those who copy each other."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln, softmax

from ...._data.annotations import Annotations
from ...._data.inputs import Floats, Ints, Mask
from ...._data.sets import Sets
from . import constants


def are_rules(votes: Annotations, voters: Ints) -> Mask:
    """Per voter: whether it gives one class only."""
    table = scipy.sparse.csr_matrix((votes.counts, (voters, votes.labels)))
    totals = np.ravel(table.sum(axis=1))
    most = table.max(axis=1).toarray().ravel()
    return (most >= constants.RULE_SHARE * totals) & (totals >= constants.FEWEST_RULE_VOTES)


def groups_of_copies(votes: Annotations, voters: Ints) -> Ints:
    """Per voter: the number of its group."""
    cells = np.unique(
        votes.rows.astype(np.int64) * (votes.labels.max() + 1) + votes.labels, return_inverse=True
    )[1]
    # Copies agree on any part of the cells, and the work grows with the pairs in each.
    pairs = float(np.square(np.bincount(cells), dtype=np.float64).sum())
    some = cells % int(pairs // constants.MOST_VOTER_PAIRS + 1) == 0
    shape = int(voters.max()) + 1, int(cells.max()) + 1
    gave = scipy.sparse.csr_matrix((np.ones(some.sum()), (voters[some], cells[some])), shape).sign()
    shared = (gave @ gave.T).tocoo()
    one, other, totals, is_rule = (
        shared.row,
        shared.col,
        shared.diagonal(),
        are_rules(votes, voters),
    )
    least = np.where(is_rule[one] & is_rule[other], constants.SAME_RULE, constants.SAME_VOTER)
    same = shared.data >= np.maximum(
        least * np.maximum(totals[one], totals[other]), constants.FEWEST_SHARED_VOTES
    )
    links = scipy.sparse.csr_matrix((shared.data[same], (one[same], other[same])), shared.shape)
    return connected_components(links)[1]


def without_copies(votes: Annotations) -> tuple[Annotations, Ints, Ints]:
    """The votes of the groups, each voter's group, and how many copies gave each of those votes."""
    if votes.voters is None:
        ones = np.ones(len(votes.rows), np.int64)
        return Annotations(votes.rows, votes.labels, votes.counts, ones - 1), np.arange(0), ones
    groups = groups_of_copies(votes, votes.voters)
    triples = np.stack([votes.rows, votes.labels, groups[votes.voters]], axis=1)
    distinct, repeats = np.unique(triples, axis=0, return_counts=True)
    rows, labels, voters = distinct.T
    return Annotations(rows, labels, np.ones(len(rows)), voters), groups, repeats


class AnnotatorModel:
    reliabilities: Floats
    """Per group of voters: the share of its votes that come from knowing the class."""

    def __init__(self, votes: Annotations, sets: Sets, is_known: Mask) -> None:
        """All are about the training rows. Where the label is known, it is the whole set."""
        self._known = np.where(is_known, sets.labels[sets.starts[:-1]], -1)
        self._votes, self._groups, self._repeats = without_copies(votes)
        assert self._votes.voters is not None
        self._voters, self._classes = self._votes.voters, sets.shape[1]
        self._is_rule = are_rules(self._votes, self._voters)[self._voters]
        self.share_of_rules = float(self._is_rule.mean())
        self.voted = votes.as_sets(sets.shape)
        cells = (self.voted.rows, self._votes.rows), (self.voted.labels, self._votes.labels)
        known, own = (r.astype(np.int64) * self._classes + c for r, c in zip(*cells, strict=True))
        self._place = np.searchsorted(known, own)
        has_votes = ((self.voted.sizes > 0) & ~is_known)[sets.rows]
        self.made_the_sets = bool(sets.among(self.voted)[has_votes].all())
        """If so, a set says no more than its votes, and lacks its label as often as they do."""

        totals = np.bincount(self._votes.labels, self._votes.counts, self._classes) + 1
        shares = totals / totals.sum()
        self._crowd: Floats = np.array([np.log(self._classes), 0.0])
        self._set_reliabilities(np.full(self._voters.max() + 1, 0.5))
        self.fit_voters(shares[self.voted.labels], shares)

    def of_each_voter(self) -> Floats | None:
        """The reliabilities, with one for each voter of a group. None if only counts are known."""
        return self.reliabilities[self._groups] if len(self._groups) else None

    def likelihood(self, rows: slice | Ints) -> Floats:
        """(rows, C), by the first account, with a mean of 1."""
        shares = self._unless_known(rows, softmax(self._log_odds[rows].toarray(), axis=1))
        return (self._classes * shares + 1e-12).astype(np.float32)

    def probabilities(self, rows: slice, predicted: Floats) -> Floats:
        """The mean of both accounts, from (rows, folds, C) predictions without the votes."""
        independent = predicted * self.likelihood(rows)[:, None]
        independent /= independent.sum(axis=2, keepdims=True)
        opinions = self._pseudo_votes(predicted) + self._weighted[rows].toarray()[:, None]
        # The roots of Dirichlet shares are nearly normal, with equal variance.
        shared = softmax(constants.FAVOURITE_SLOPE * np.sqrt(opinions), axis=2)
        return (self._unless_known(rows, (independent + shared) / 2) + 1e-20).astype(np.float32)

    def _unless_known(self, rows: slice | Ints, probabilities: Floats) -> Floats:
        lines = np.flatnonzero((known := self._known[rows]) >= 0)
        probabilities[lines] = 0
        probabilities[lines, ..., known[lines]] = 1
        return probabilities

    def spread(self, rows: Ints) -> float:
        """Of the log-odds that it adds, as for a table of the classifier."""
        return float(np.sqrt(self._log_odds[rows].toarray().var(axis=1).mean()))

    def fit_voters(self, predicted: Floats, prior: Floats) -> None:
        """Judge each vote by the row's other votes, and by `predicted` for each voted label."""
        counts, chance = self._votes.counts, prior[self._votes.labels]
        totals, known = np.bincount(self._voters, counts), self._known[self._votes.rows]
        for _ in range(constants.VOTER_ROUNDS):
            # Rules for one class can only agree with each other, and would all seem right.
            right = np.where(self._is_rule, predicted[self._place], self._held_out(predicted))
            right = np.where(known >= 0, known == self._votes.labels, right)
            reliabilities = np.full(len(totals), 0.5)
            for _ in range(constants.VOTER_STEPS):
                knew = reliabilities[self._voters] * right
                knew = counts * knew / (knew + (1 - reliabilities[self._voters]) * chance)
                usual = constants.VOTER_PRIOR * self._usual(reliabilities, knew / counts)
                reliabilities = (np.bincount(self._voters, knew) + usual) / (
                    totals + constants.VOTER_PRIOR
                )
            self._set_reliabilities(reliabilities)

    def fit_crowd(self, rows: Ints, predicted: Floats) -> None:
        """How many votes the (rows, C) predictions are worth, by the Dirichlet-multinomial."""
        # Whole votes, since fractions of one would pass for agreement with the predictions.
        counts = self._table(self._votes.counts * self._are_useful(self.reliabilities))[
            rows
        ].tocoo()
        totals = np.ravel(counts.sum(axis=1))

        def loss(parameters: Floats) -> float:
            self._crowd, worth = parameters, np.exp(parameters[0])
            base = self._pseudo_votes(predicted.astype(np.float64))[counts.row, counts.col]
            labels = (gammaln(base + counts.data) - gammaln(base)).sum()
            return float((gammaln(worth + totals) - gammaln(worth)).sum() - labels) / len(rows)

        self._crowd = minimize(
            loss, self._crowd, method="L-BFGS-B", bounds=constants.CROWD_RANGES
        ).x

    def meant_sets(self) -> Sets:
        """The labels that somebody gave who does more than guess."""
        return self._votes.where(self._are_useful(self.reliabilities)).as_sets(self.voted.shape)

    def _are_useful(self, reliabilities: Floats) -> Mask:
        """Per vote."""
        return reliabilities[self._voters] >= min(constants.LEAST_USEFUL, reliabilities.max())

    def _usual(self, reliabilities: Floats, per_vote: Floats) -> float:
        """A mean that voters who only guess do not change."""
        weights = self._votes.counts * self._are_useful(reliabilities) + 1e-12
        return float(np.average(per_vote, weights=weights))

    def _pseudo_votes(self, predicted: Floats) -> Floats:
        worth, power = np.exp(self._crowd).tolist()
        flattened = np.maximum(predicted, 1e-12) ** power
        return worth * flattened / flattened.sum(axis=-1, keepdims=True)

    def _set_reliabilities(self, reliabilities: Floats) -> None:
        self.reliabilities, counts = reliabilities, self._votes.counts
        trusted = reliabilities.clip(1e-3, constants.MOST_TRUSTED)
        odds = self._odds(trusted)[self._voters]
        usual = self._usual(reliabilities, trusted[self._voters])
        odds *= min(self._odds(constants.MOST_USUAL) / self._odds(usual), 1)
        self._weights = constants.INDEPENDENCE * odds * self._repeats**constants.COPY_POWER
        self._log_odds = self._table(counts * self._weights)
        # A typical useful vote counts as one, however many useless ones there are.
        self._weighted = self._log_odds * ((counts @ self._weights) / (counts @ self._weights**2))

    def _odds(self, reliability: Any) -> Any:
        """The log of how much likelier a vote is if its label is true."""
        return np.log1p(self._classes * reliability / (1 - reliability))

    def _table(self, values: Floats) -> scipy.sparse.csr_matrix:
        return self.voted.sparse(np.bincount(self._place, values))

    def _held_out(self, predicted: Floats) -> Floats:
        """Per vote: the probability of its label without it."""
        voted, rows = self.voted, self._votes.rows
        logs = np.bincount(self._place, self._votes.counts * self._weights)
        highest = np.zeros(len(voted))
        np.maximum.at(highest, voted.rows, logs)
        masses = predicted * np.exp(logs - highest[voted.rows])
        others = (1 - np.bincount(voted.rows, predicted, len(voted))).clip(min=0) * np.exp(-highest)
        totals, own = np.bincount(voted.rows, masses, len(voted)) + others, masses[self._place]
        without = own * np.exp(-self._weights * self._votes.counts.clip(max=1))
        return without / (np.maximum(totals[rows] - own, 0) + without + 1e-300)
