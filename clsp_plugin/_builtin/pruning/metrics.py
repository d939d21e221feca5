"""Score a pruning against true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.inputs import UNKNOWN, Ints, Mask, as_labels, as_sets
from ..._data.sets import Sets
from ..._util.errors import ClspError, name_rows


@dataclass(frozen=True)
class Scores:
    """The paper's three measures, as fractions."""

    alpha: float
    """Rows whose true label was removed, over all rows."""
    beta: float
    """Candidates removed, over the most that could be: the sum of (set size - 1)."""
    f_score: float
    """F with weight 0.5, of precision 1 - alpha and recall beta. The paper calls it F1."""


def removed_share(sets: Sets, kept: Mask) -> float:
    """Beta, which needs no true labels."""
    # A row that is corrected to a label outside its set loses more than its surplus.
    return min(int(np.count_nonzero(~kept)) / max(len(kept) - len(sets.labelled), 1), 1.0)


def scored_rows(sets: Sets, true_labels: Ints) -> int:
    """Those that have both candidates and a true label."""
    return int(np.count_nonzero(true_labels[sets.labelled] != UNKNOWN))


def score(sets: Sets, kept: Mask, true_labels: Ints) -> Scores:
    lost = int(np.count_nonzero(sets.are_true(true_labels) & ~kept))
    alpha = lost / max(scored_rows(sets, true_labels), 1)
    beta, precision = removed_share(sets, kept), 1 - alpha
    return Scores(alpha, beta, 1.25 * precision * beta / (0.25 * precision + beta) if beta else 0.0)


def evaluate(candidates: Any, pruned: Any, true_labels: Any) -> Scores:
    """For matrices, or lists of class numbers."""
    # Label lists do not say how many classes there are, so each side may widen the other.
    before = as_sets(
        candidates,
        as_sets(pruned, allow_empty=True).shape[1],
        allow_empty=isinstance(candidates, Sets),
    )
    after = as_sets(pruned, before.shape[1], allow_empty=True)
    if before.shape != after.shape:
        raise ClspError(f"The sets have shape {before.shape} before and {after.shape} after.")
    kept, gains = before.among(after), after.without(before).sizes
    # The option restore adds one label to some rows. Anything more is a mistake.
    if gains.max() > 1 or (kept.all() and gains.mean() > 0.5):
        raise ClspError(
            "The pruned sets hold labels that the candidates lack in "
            f"{name_rows(np.flatnonzero(gains))}. "
            "The order is evaluate(candidates, pruned, true_labels)."
        )
    return score(before, kept, as_labels(true_labels, before.shape))
