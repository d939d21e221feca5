"""Add a likely true label that a set lacks."""

import numpy as np

from .._core.estimate import RowGuesses
from .._core.sets import Sets

# Below one half, since a false candidate harms training less than a missing true label does.
LEAST_PROBABILITY = 0.3


def restored(sets: Sets, guesses: RowGuesses) -> Sets:
    rows = np.flatnonzero(guesses.outside_probabilities > LEAST_PROBABILITY)
    return sets.joined(rows, guesses.outside_labels[rows])
