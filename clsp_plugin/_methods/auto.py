"""Spend an error budget on the least likely candidates."""

import numpy as np

from .._data.inputs import Floats, Ints, Mask

REVISION = 1
# No class is expected to lose more than this many times `max_error` of its own true labels.
# Without it the budget goes to rare classes first, whose candidates are all unlikely.
CLASS_ALLOWANCE = 6


def removal_order(candidates: Mask, probabilities: Floats, max_error: float) -> tuple[Ints, int]:
    """Candidates in the order they should go, and how many of them their classes can afford.

    They are numbered as in np.nonzero. A row's likeliest candidate is never listed.
    """
    rows, labels = np.nonzero(candidates)
    order = np.argsort(probabilities, kind="stable")
    best = np.zeros(len(candidates), dtype=np.int64)
    np.maximum.at(best, rows[order], np.arange(len(order)))
    order = np.delete(order, best)

    allowance = CLASS_ALLOWANCE * max_error * np.bincount(labels, probabilities)
    by_class = order[np.argsort(labels[order], kind="stable")]
    spent = np.cumsum(probabilities[by_class], dtype=np.float64)
    class_starts = np.searchsorted(labels[by_class], labels[by_class])
    affordable = np.zeros(len(rows), dtype=bool)
    affordable[by_class] = spent - np.append(0, spent)[class_starts] <= allowance[labels[by_class]]
    first = affordable[order]
    return np.append(order[first], order[~first]), int(first.sum())


def within_budget(candidates: Mask, probabilities: Floats, max_error: float) -> Ints:
    order, affordable = removal_order(candidates, probabilities, max_error)
    expected_losses = np.cumsum(probabilities[order[:affordable]], dtype=np.float64)
    return order[: np.searchsorted(expected_losses, max_error * len(candidates))]


def without(candidates: Mask, removed: Ints) -> Mask:
    kept = candidates.copy()
    kept.flat[np.flatnonzero(candidates)[removed]] = False
    return kept
