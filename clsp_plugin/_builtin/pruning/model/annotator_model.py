"""What the votes say about a row's class: Dawid and Skene's model, with one reliability a voter.

A voter knows the class, or guesses. The features join as one more voter, of bounded strength.
"""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from ...._data.annotations import Annotations
from ...._data.inputs import Floats, Ints, Mask
from ...._data.sets import Sets
from . import vote_constants as constants


def are_rules(votes: Annotations, voters: Ints) -> Mask:
    """Per voter: whether it gives one class only."""
    table = scipy.sparse.csr_matrix((votes.counts, (voters, votes.labels)))
    totals = np.ravel(table.sum(axis=1))
    most = table.max(axis=1).toarray().ravel()
    gives_one = most >= constants.RULE_SHARE * totals
    is_clear = gives_one & (totals >= constants.FEWEST_RULE_VOTES)
    # A few votes for one class may be a person's, unless most others come from rules.
    return gives_one if 2 * totals[is_clear].sum() > totals.sum() else is_clear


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
    count, groups = connected_components(links)
    # Copies do harm by drowning out others. If there are none, these may just be careful.
    return groups if count > 1 else np.arange(len(groups))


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


def disagreement(votes: Annotations, shape: tuple[int, int]) -> float:
    """The share of the pairs of votes on one row that differ."""
    table = votes.table(shape)
    totals = np.ravel(table.sum(axis=1))
    differing = totals @ totals - table.data @ table.data
    return float(differing / max(totals @ totals - totals.sum(), differing, 1))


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
        self._share_of_rules = float(self._is_rule.mean())
        self.voted = votes.as_sets(sets.shape)
        by_rules = np.bincount(self._votes.rows, self._is_rule, len(sets)) > 0
        self._is_unopposed = by_rules & (self.voted.sizes == 1)
        cells = (self.voted.rows, self._votes.rows), (self.voted.labels, self._votes.labels)
        known, own = (r.astype(np.int64) * self._classes + c for r, c in zip(*cells, strict=True))
        self._place = np.searchsorted(known, own)
        has_votes = ((self.voted.sizes > 0) & ~is_known)[sets.rows]
        self.made_the_sets = bool(sets.among(self.voted)[has_votes].all())
        """If so, a set says no more than its votes, and lacks its label as often as they do."""

        # Only other voters can show that a vote is wrong, and not merely surprising.
        misleading = 0.5 - constants.MISLEADING_SLOPE * disagreement(votes, sets.shape)
        self._misleading = max(misleading, constants.LEAST_MISLEADING)

        totals = np.bincount(self._votes.labels, self._votes.counts, self._classes) + 1
        shares = totals / totals.sum()
        self._set_reliabilities(np.full(self._voters.max() + 1, 0.5), shares)
        self.fit_voters(shares[self.voted.labels], shares)

    def of_each_voter(self) -> Floats | None:
        """The reliabilities, with one for each voter of a group. None if only counts are known."""
        return self.reliabilities[self._groups] if len(self._groups) else None

    def likelihood(self, rows: slice | Ints) -> Floats:
        """(rows, C), of the votes alone, with a mean of 1."""
        shares = self._unless_known(rows, softmax(self._log_odds[rows].toarray(), axis=1))
        return (self._classes * shares + 1e-12).astype(np.float32)

    def probabilities(self, rows: slice, predicted: Floats) -> Floats:
        """From (rows, folds, C) predictions without the votes."""
        log_odds = self._log_odds[rows].toarray()[:, None]
        # Rules do not tell a large class from one that has broader rules, so its size is no reason.
        predicted = predicted / self._prior**self._share_of_rules
        predicted /= predicted.sum(axis=2, keepdims=True)
        floor = self._misleading * softmax(log_odds, axis=2)
        bounded = (1 - self._misleading) * predicted + floor
        # The features learnt from the rules, so they can only settle the rules' conflicts.
        is_unopposed = self._is_unopposed[rows, None, None] & (log_odds > 0)
        logs = log_odds + np.log(
            np.where(is_unopposed, bounded.max(axis=2, keepdims=True), bounded)
        )
        logs /= self._temperatures[rows, None, None]
        # The classes that the features point to rise with the voted ones, above all the others.
        logs += np.log1p(self._lifts[rows, None, None] * np.where(log_odds > 0, 1, predicted))
        return (self._unless_known(rows, softmax(logs, axis=2)) + 1e-20).astype(np.float32)

    def _unless_known(self, rows: slice | Ints, probabilities: Floats) -> Floats:
        lines = np.flatnonzero((known := self._known[rows]) >= 0)
        probabilities[lines] = 0
        probabilities[lines, ..., known[lines]] = 1
        return probabilities

    def spread(self) -> float:
        """Of the log-odds that it adds, as for a table of the classifier."""
        means = np.ravel(self._log_odds.mean(axis=1))
        return float(np.sqrt(self._log_odds.power(2).mean() - np.mean(means**2)))

    def fit_voters(self, predicted: Floats, prior: Floats) -> None:
        """Judge each vote by the row's other votes, and by `predicted` for each voted label."""
        counts, chance = self._votes.counts, prior[self._votes.labels]
        totals, known = np.bincount(self._voters, counts), self._known[self._votes.rows]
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
        self._set_reliabilities(reliabilities, prior)

    def _usual(self, reliabilities: Floats, per_vote: Floats) -> float:
        """A mean that voters who only guess do not change."""
        is_useful = reliabilities[self._voters] >= min(constants.LEAST_USEFUL, reliabilities.max())
        return float(np.average(per_vote, weights=self._votes.counts * is_useful + 1e-12))

    def _set_reliabilities(self, reliabilities: Floats, prior: Floats) -> None:
        self.reliabilities, self._prior, own = reliabilities, prior, reliabilities[self._voters]
        counts, labels, even = self._votes.counts, self._votes.labels, 1 / self._classes
        trusted, guesses = own.clip(*constants.TRUSTED), prior**constants.GUESS_POWER
        # A rule that fires blindly is right as often as its class occurs.
        chance = np.where(self._is_rule, prior[labels], guesses[labels] / guesses.sum())
        usual = _log_odds(self._usual(reliabilities, trusted), even)
        alone = _log_odds(trusted, chance) * min(_log_odds(constants.MOST_USUAL, even) / usual, 1)
        # Voters who are always right agree without copying, so they all count.
        self._weights = constants.VOTE_WEIGHT * alone * self._repeats ** (own**2)
        summed = np.bincount(self._place, counts * self._weights)
        self._log_odds = self.voted.sparse(summed)
        # People's mistakes on a row go together, so n of them make us only as sure as root n would.
        people = np.bincount(self._votes.rows, counts * own * ~self._is_rule, len(self.voted))
        people = people / np.average(own, weights=counts * own + 1e-12)
        power = np.interp(self._usual(reliabilities, own), (constants.CAREFUL, 1), (0.5, 0))
        self._temperatures = people.clip(min=1) ** power
        self._lifts = self._lifts_to(alone, summed / self._temperatures[self.voted.rows])
        # Voters also seem careful if they share all their mistakes, so the rival gives no credit.
        credit = float(np.mean(people.clip(min=1) ** (0.5 - power)))
        rivals = (1 - constants.DOUBT_OF_PEOPLE) / credit, 1 - constants.DOUBT_OF_RULES
        self._rival_sureness = float(np.interp(self._share_of_rules, (0, 1), rivals))

    def _lifts_to(self, alone: Floats, tempered: Floats) -> Floats:
        """Per row: by what share its labels' odds must rise to be those of one whole vote each.

        Else, among many classes, split votes would seem to be all wrong, and cheap to remove.
        """
        best = np.zeros(len(tempered))
        np.maximum.at(best, self._place, alone)
        with np.errstate(over="ignore"):  # such odds need no lift
            odds = np.exp([best, tempered])
        least, now = (np.bincount(self.voted.rows, one, len(self.voted)) for one in odds)
        return (least / now.clip(min=1) - 1).clip(min=0)

    def rival_powers(self, has_second_opinion: bool) -> tuple[float, float]:
        """Of the probabilities: the one that pruning allows for, and that of the worst error."""
        power = self._rival_sureness ** (1 if has_second_opinion else constants.DOUBTS_IF_ALONE)
        return power, power**constants.FURTHER_DOUBT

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


def _log_odds(reliability: Any, chance: Any) -> Any:
    """How much likelier a vote is if its label is true, for a voter who otherwise guesses."""
    return np.log1p(reliability / (1 - reliability) / chance)
