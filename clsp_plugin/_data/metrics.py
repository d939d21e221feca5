"""Score a pruning against true labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import ClspError, name_rows
from .inputs import Mask, as_candidates, as_labels, as_mask


@dataclass(frozen=True)
class Scores:
    """The paper's three measures, as fractions."""

    alpha: float
    """Rows whose true label was removed, over all rows."""
    beta: float
    """Candidates removed, over the most that could be: the sum of (set size - 1)."""
    f_score: float
    """F with weight 0.5, of precision 1 - alpha and recall beta. The paper calls it F1."""


def removed_share(original: Mask, pruned: Mask) -> float:
    """Beta, which needs no true labels."""
    before, after = int(np.count_nonzero(original)), int(np.count_nonzero(pruned))
    return (before - after) / max(before - len(original), 1)


def evaluate(candidates: Any, pruned: Any, true_labels: Any) -> Scores:
    """Score `pruned` against the `candidates` it came from.

    Both are (n, C) matrices or one list of labels per row. A row that never had its true label
    does not count towards alpha.
    """
    # Label lists do not say how many classes there are, so each side may widen the other.
    before = as_candidates(candidates, as_mask(pruned).shape[1])
    after = as_mask(pruned, before.shape[1])
    if before.shape != after.shape:
        raise ClspError(f"The sets have shape {before.shape} before and {after.shape} after.")
    if len(grown := np.flatnonzero((after & ~before).any(axis=1))):
        raise ClspError(
            f"The pruned sets hold labels that the candidates lack in {name_rows(grown)}. "
            "The order is evaluate(candidates, pruned, true_labels)."
        )
    truth = np.arange(len(before)), as_labels(true_labels, before.shape)
    alpha = float(np.mean(before[truth] & ~after[truth]))
    beta = removed_share(before, after)
    kept = 1 - alpha
    return Scores(alpha, beta, 1.25 * kept * beta / (0.25 * kept + beta) if beta else 0.0)
