"""The paper's rule. Its results never change."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from .._data.inputs import Ints, Mask
from .._data.sets import Sets, row_blocks

REVISION = 1


def neighbor_sums(table: Any, neighbors: Ints) -> Any:
    """For each row of `neighbors`, the sum of those rows of a sparse table, as a dense array."""
    from scipy.sparse import csr_matrix

    rows, k = neighbors.shape
    links = np.ones(rows * k, table.dtype), neighbors.ravel(), np.arange(rows + 1) * k
    return (csr_matrix(links, shape=(rows, table.shape[0])) @ table).toarray()


def down_votes(sets: Sets, neighbors: Ints) -> Ints:
    """For each candidate: the neighbors whose set lacks it."""
    k, table = neighbors.shape[1], sets.sparse()
    votes = np.empty(len(sets.rows), dtype=np.int32)
    for block in row_blocks(len(sets), sets.shape[1] + k):
        span = sets.span(block)
        holding = neighbor_sums(table, neighbors[block])
        votes[span] = k - holding[sets.rows[span] - block.start, sets.labels[span]]
    return votes


def most_removed(sizes: Ints, tau: float) -> Ints:
    """gamma = ceil(tau * (size - 1)), in exact arithmetic: 0.28 * 25 is above 7 in floats."""
    share = Fraction(str(tau))
    return np.array([math.ceil(share * false) for false in range(sizes.max())])[sizes - 1]


def keep_by_vote(sets: Sets, votes: Ints, tau: float) -> Mask:
    """Drop what has strictly more down-votes than the row's (gamma + 1)-th most."""
    # Each row gets a range of its own, so that one sort orders them all.
    offsets = sets.rows.astype(np.int64) * (int(votes.max()) + 1)
    rising = np.sort(offsets + votes) - offsets
    return votes <= rising[sets.starts[1:] - 1 - most_removed(sets.sizes, tau)][sets.rows]
