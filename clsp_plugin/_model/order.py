"""A random order of the rows that depends on their content, and not on where they stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.blocks import joined
from .._core.inputs import Ints
from .._core.sets import Sets, row_blocks
from .._core.voters import Votes
from . import constants


def shuffled_rows(features: NDArray[Any], sets: Sets) -> Ints:
    """Folds, landmarks and ties all follow this order, so no result depends on the user's."""
    # Halves, so that the difference cannot overflow.
    low, high = (end.astype(np.float64) / 2 for end in (features.min(axis=0), features.max(axis=0)))
    reach = np.where(high > low, high - low, np.inf)
    direction = np.random.default_rng(constants.SEED).normal(size=len(reach))

    def project(block: slice) -> NDArray[np.float64]:
        # Not a matrix product, which would round equal rows differently.
        return ((features[block].astype(np.float64) / 2 - low) / reach * direction).sum(axis=1)

    along = joined(project, row_blocks(len(features), 16 * len(reach)))
    by_content = np.lexsort((fingerprints(sets), along))
    return by_content[np.random.default_rng(constants.SEED).permutation(len(sets))]


def fingerprints(sets: Sets, votes: Votes | None = None) -> NDArray[np.uint64]:
    """A number per row, equal for equal sets with equally many votes for each label."""
    codes = np.random.default_rng(constants.SEED).integers(2**64, size=sets.shape[1], dtype="u8")
    found = np.add.reduceat(codes[sets.labels], sets.starts[:-1])
    if votes:
        np.add.at(found, votes.rows, codes[votes.labels] * np.rint(16 * votes.counts).astype("u8"))
    return found
