"""Labels fixed by hand: they replace their rows' sets before the steps run, and afterwards."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._data.sets import Sets
from ..._data.verified import NO_CLASS, Verified
from .result import PruneResult


def with_corrections(sets: Sets, corrections: Verified) -> Sets:
    """A row of no class has no label, and so teaches nothing."""
    has_class = corrections.labels != NO_CLASS
    others = sets.where(~np.isin(sets.rows, corrections.rows))
    return others.joined(corrections.rows[has_class], corrections.labels[has_class])


def about_the_input(
    result: PruneResult, original: Sets, training_corrections: Verified, corrections: Verified
) -> PruneResult:
    """From a result on the sets `with_corrections`, to one on the user's."""
    of_no_class = corrections.rows[corrections.labels == NO_CLASS]
    untouched = original.where(np.isin(original.rows, of_no_class))
    after = with_corrections(result.after, corrections).joined(untouched.rows, untouched.labels)
    is_free, was_free = (
        ~np.isin(sets.rows, training_corrections.rows) for sets in (original, result.before)
    )
    is_true = training_corrections.among(original)

    def widened(values: Any, fixed: Any) -> Any:
        table = np.empty((*values.shape[:-1], len(original.rows)), values.dtype)
        table[...] = fixed
        table[..., is_free] = values[..., was_free]
        return table

    estimate, votes = result.estimate, result.down_votes
    if estimate is not None:
        given_one_is = original.normalized(is_true + 1e-20)
        probabilities = widened(estimate.probabilities, given_one_is)
        estimate = replace(
            estimate, probabilities=probabilities, chances=widened(estimate.chances, is_true)
        )
    return replace(
        result,
        before=original,
        after=after,
        soft=result.after.carried(result.soft, after),
        estimate=estimate,
        guesses=result.guesses and result.guesses.checked(original, corrections),
        down_votes=None if votes is None else widened(votes, -1),
        suspect_rows=np.setdiff1d(result.suspect_rows, corrections.rows),
        corrections=corrections,
    )
