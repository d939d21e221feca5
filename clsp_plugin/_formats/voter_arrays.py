"""Arrays of class numbers: a matrix with a column per voter, or a vector for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import ClspError
from .._core.sets import Sets
from .._core.voters import NO_VOTE, Votes, as_votes, large_no_vote, zero_may_be_no_vote
from .classes import first_label
from .label_cells import ZERO_QUESTION
from .options import ReadOptions


class VoterMatrix:
    def __init__(self, matrix: NDArray[Any], options: ReadOptions, classes: int | None) -> None:
        """`matrix` is (n, voters). `classes` is their number, if they have names."""
        self._given, first = matrix, options.first_label
        numbers = matrix.astype(np.float64)
        for old, new in options.renamed_labels().items():
            try:
                numbers[matrix == int(old)] = int(new or NO_VOTE)
            except ValueError:
                raise ClspError(f"The labels are numbers, so {old!r} cannot be one.") from None
        if not classes and (number := large_no_vote(numbers)):
            raise ClspError(
                f"{number} is far above the other class numbers. If it stands for no vote, say "
                f"--ignore-label {number}. If it is a class, list all classes in --classes."
            )
        if first is None and zero_may_be_no_vote(numbers):
            raise ClspError(ZERO_QUESTION)
        if first is None and classes and (numbers >= 0).any():
            first = first_label(np.unique(numbers[numbers >= 0]).tolist(), classes)
        self.first = first or 0
        self.votes: Votes = as_votes(numbers, self.first)
        highest = int(self.votes.labels.max())
        if classes and highest >= classes:
            raise ClspError(
                f"A vote is for {highest + self.first}, but only {classes} classes are named."
            )
        self.sets = self.votes.as_sets((len(matrix), classes or highest + 1))

    def holding(self, after: Sets) -> NDArray[Any]:
        """Removed votes become none. Added labels get a further voter."""
        given, votes = self._given, self.votes
        is_float = given.dtype.kind == "f"
        no_vote: float = np.nan if is_float and np.isnan(given).any() else NO_VOTE
        if self.first == 1 and not (given == NO_VOTE).any() and no_vote == NO_VOTE:
            no_vote = 0
        new = given.astype(np.result_type(given.dtype, np.int8) if no_vote else given.dtype)
        gone = ~Sets(votes.rows, votes.labels, after.shape).among(after)
        assert votes.voters is not None
        new[votes.rows[gone], votes.voters[gone]] = no_vote
        if len((added := after.without(self.sets)).rows):
            new = np.c_[new, np.full(len(new), no_vote, new.dtype)]
            new[added.rows, -1] = added.labels + self.first
        return new
