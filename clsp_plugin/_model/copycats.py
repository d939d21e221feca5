"""Voters who copy each other, as labelling rules often do. They count as one."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._core.inputs import Ints, Mask
from .._core.voters import Votes
from . import constants


def are_rules(votes: Votes, voters: Ints) -> Mask:
    """Per voter: whether it gives one class only."""
    table = scipy.sparse.csr_matrix((votes.counts, (voters, votes.labels)))
    totals = np.ravel(table.sum(axis=1))
    most = table.max(axis=1).toarray().ravel()
    return (most >= constants.RULE_SHARE * totals) & (totals >= constants.FEWEST_RULE_VOTES)


def groups_of_copies(votes: Votes, voters: Ints) -> Ints:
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


def without_copies(votes: Votes) -> tuple[Votes, Ints, Ints]:
    """The votes of the groups, each voter's group, and how many copies gave each of those votes."""
    if votes.voters is None:
        ones = np.ones(len(votes.rows), np.int64)
        return Votes(votes.rows, votes.labels, votes.counts, ones - 1), np.arange(0), ones
    groups = groups_of_copies(votes, votes.voters)
    triples = np.stack([votes.rows, votes.labels, groups[votes.voters]], axis=1)
    distinct, repeats = np.unique(triples, axis=0, return_counts=True)
    rows, labels, voters = distinct.T
    return Votes(rows, labels, np.ones(len(rows)), voters), groups, repeats
