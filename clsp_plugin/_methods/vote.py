"""The paper's rule. Its results never change."""

import math
from fractions import Fraction

import numpy as np

from .._data.inputs import Ints, Mask
from .neighbors import row_blocks

REVISION = 1


def down_votes(candidates: Mask, neighbors: Ints) -> Ints:
    """For each candidate, in the order of np.nonzero: the neighbors whose set lacks it."""
    rows, labels = np.nonzero(candidates)
    k = neighbors.shape[1]
    votes = np.empty(len(rows), dtype=np.int32)
    for block in row_blocks(len(rows), 8 * k):
        votes[block] = k - candidates[neighbors[rows[block]], labels[block, None]].sum(axis=1)
    return votes


def most_removed(sizes: Ints, tau: float) -> Ints:
    """gamma = ceil(tau * (size - 1)), in exact arithmetic: 0.28 * 25 is above 7 in floats."""
    share = Fraction(str(tau))
    return np.array([math.ceil(share * false) for false in range(sizes.max())])[sizes - 1]


def keep_by_vote(candidates: Mask, votes: Ints, tau: float) -> Mask:
    """Drop what has strictly more down-votes than the row's (gamma + 1)-th most."""
    sizes = candidates.sum(axis=1)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    falling = votes[np.lexsort((-votes, rows))]
    cut = falling[np.cumsum(sizes) - sizes + most_removed(sizes, tau)]
    kept = candidates.copy()
    kept[candidates] = votes <= cut[rows]
    return kept
