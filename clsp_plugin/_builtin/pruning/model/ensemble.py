"""What a base learner is, and how the learners of a model are asked together."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._data.inputs import Floats, Ints
from ...._data.sets import row_blocks
from ...._util.threads import parallel_map
from . import constants

Rows = slice | Ints
FREQUENCIES = "class frequencies"


@dataclass(frozen=True, eq=False)
class Examples:
    """Some rows to guess the classes of."""

    features: NDArray[Any]
    """As they were given."""
    unit: Floats
    """Standardised, and of length 1."""
    neighbors: Ints
    """The nearest training rows of each, without itself."""
    rows: Ints | None = None
    """Their numbers in the user's data. None for new rows."""
    places: Rows | None = None
    """Their places among the training rows, and so in the targets. None for new rows."""


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model is fitted on: shuffled, and without near duplicates."""

    features: NDArray[Any]
    """Of all rows, as they were given."""
    rows: Ints
    """Which of those each training row is."""
    unit: Floats
    neighbors: Ints
    classes: Ints
    """The C classes that some set holds. Guesses have a column for each of these, and no other."""
    is_large: bool
    """True if a costly learner should stay out."""

    def examples(self, places: Rows) -> Examples:
        rows = self.rows[places]
        return Examples(
            self.features[rows], self.unit[places], self.neighbors[places], rows, places
        )


@dataclass(frozen=True, eq=False)
class Targets:
    """The soft labels of one round."""

    table: Any
    """(n, folds * C), dense or sparse. The folds differ in the rows that they hold out."""

    @cached_property
    def mean(self) -> Floats:
        return np.ravel(self.table.sum(axis=0, dtype=np.float64)) / self.table.shape[0]

    @cached_property
    def variation(self) -> float:
        """The sum of squares around the mean."""
        values = self.table.ravel() if isinstance(self.table, np.ndarray) else self.table.data
        blocks = row_blocks(len(values), 32)
        squares = sum(parallel_map(lambda b: np.square(values[b]).sum(dtype=np.float64), blocks))
        return float(squares - self.table.shape[0] * self.mean @ self.mean)


class BaseLearner(ABC):
    """One opinion about the classes. The model learns how far to trust it, on held-out sets."""

    name: str

    def prepare(self, training: Training) -> bool:
        """Called once, on the model's own copy of the learner. False leaves the learner out."""
        return True

    def fit(self, targets: Targets) -> None:  # noqa: B027
        """Called in every round. A learner that does not learn from the sets can ignore it."""

    @abstractmethod
    def predict(self, examples: Examples) -> Floats:
        """(rows, folds * C) like the targets, or (rows, C) if the learner ignores those.

        The guess for a training row must not use that row's own target.
        """

    def logits(self, guess: Floats, prior: Floats) -> Iterable[Floats]:
        """One or more tables of class logits, each of which gets a weight of at least zero."""
        return [guess]


class Ensemble:
    """The learners of one model. The class frequencies are always among them."""

    def __init__(self, learners: Sequence[BaseLearner], folds: int, classes: int) -> None:
        self.learners, self.shape = learners, (folds, classes)

    def blocks(self, rows: int) -> list[slice]:
        """Small enough for the processor's cache, yet with enough rows for a matrix product."""
        return row_blocks(rows, min(16 * self.shape[0] * self.shape[1], 2**13))

    def guesses(self, examples: Examples) -> list[Floats]:
        """One (rows, folds, C) table per learner."""
        rows, (folds, classes) = len(examples.unit), self.shape
        tables = (np.asarray(learner.predict(examples), np.float32) for learner in self.learners)
        return [
            np.broadcast_to(t.reshape(rows, -1, classes), (rows, folds, classes)) for t in tables
        ]

    def logits(self, guesses: Sequence[Floats], prior: Floats) -> Iterator[tuple[str, Floats]]:
        """With the name of their learner. One table at a time, because each is large."""
        for learner, guess in zip(self.learners, guesses, strict=True):
            for table in learner.logits(guess, prior):
                yield learner.name, table
        yield from prior_logits(prior)


def rows_that_fit(wanted: int, classes: int) -> int:
    """For work that holds dense tables of these rows and all classes."""
    return min(wanted, max(constants.MOST_HELD_CELLS // classes, constants.FEWEST_HELD_ROWS))


def prior_logits(prior: Floats) -> list[tuple[str, Floats]]:
    """Both signs, since weights are not negative."""
    return [(FREQUENCIES, sign * np.log(prior)) for sign in (1, -1)]
