"""The paper's rule and its settings. Its results never change."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..._data.inputs import Ints, Mask
from ..._data.sets import Sets, row_blocks
from ..._search.neighbors import neighbor_sums
from ..._util.threads import parallel_concatenate


class VoteSetting(NamedTuple):
    k: int
    tau: float


CAUTIOUS = VoteSetting(5, 0.1)

_PUBLISHED = {
    ("cifar10", "uniform"): VoteSetting(150, 0.6),
    ("cifar10", "label-dependent"): VoteSetting(50, 0.6),
    ("cifar10", "instance-dependent"): VoteSetting(5, 0.2),
    ("cifar10", "long-tailed"): VoteSetting(50, 0.2),
    ("cifar100", "uniform"): VoteSetting(150, 0.6),
    ("cifar100", "hierarchical"): VoteSetting(150, 0.6),
    ("cifar100", "instance-dependent"): VoteSetting(5, 0.2),
    ("cifar100", "long-tailed"): VoteSetting(50, 0.2),
    ("tiny-imagenet", "uniform"): VoteSetting(150, 0.4),
    ("tiny-imagenet", "instance-dependent"): VoteSetting(50, 0.2),
    ("voc", "real"): CAUTIOUS,
}


def paper_setting(dataset: str | None, generator: str | None) -> VoteSetting:
    """The paper's (k, tau) for, say, "cifar10" and "uniform"; else its cautious (5, 0.1)."""
    return _PUBLISHED.get((dataset or "", generator or ""), CAUTIOUS)


# Up to here, adding whole rows is faster than following their entries.
_MOST_DENSE_CLASSES = 200


def down_votes(sets: Sets, neighbors: Ints) -> Ints:
    """For each candidate: the neighbors whose set lacks it."""
    k = neighbors.shape[1]
    is_small = sets.shape[1] <= _MOST_DENSE_CLASSES
    table = sets.dense(np.min_scalar_type(k).type(1)) if is_small else sets.sparse()

    def count(block: slice) -> Ints:
        span, holding = sets.span(block), neighbor_sums(table, neighbors[block])
        return k - holding[sets.rows[span] - block.start, sets.labels[span]].astype(np.int32)

    return parallel_concatenate(count, row_blocks(len(sets), 4 * (sets.shape[1] + k)))


def most_removed(sizes: Ints, tau: float) -> Ints:
    """gamma = ceil(tau * (size - 1)), in exact arithmetic: 0.28 * 25 is above 7 in floats."""
    share = Fraction(str(tau))
    return np.array([math.ceil(share * false) for false in range(sizes.max())])[sizes - 1]


def keep_by_vote(sets: Sets, votes: Ints, tau: float) -> Mask:
    """Drop what has strictly more down-votes than the row's (gamma + 1)-th most."""
    # Each row gets a range of its own, so that one sort orders them all.
    offsets = sets.rows.astype(np.int64) * (int(votes.max()) + 1)
    rising = np.sort(offsets + votes) - offsets
    return votes <= rising[(sets.starts[1:] - 1 - most_removed(sets.sizes, tau))[sets.rows]]
