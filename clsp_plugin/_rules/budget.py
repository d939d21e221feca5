"""Spend an error budget on the least likely candidates."""

from typing import Any

import numpy as np

from .._core.inputs import Floats, Ints, Mask
from .._core.sets import Sets

# No class is expected to lose more than this many times `max_error` of its own true labels.
# Without it the budget goes to rare classes first, whose candidates are all unlikely.
CLASS_ALLOWANCE = 6


def removal_order(sets: Sets, probabilities: Floats, max_error: float) -> tuple[Ints, int]:
    """Candidates in the order they should go, and how many of them their classes can afford.

    A row's likeliest candidate is never listed.
    """
    labels = sets.labels
    order = np.argsort(probabilities, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    order = np.delete(order, np.maximum.reduceat(place, sets.starts[:-1]))

    allowance = CLASS_ALLOWANCE * max_error * sets.per_class(probabilities)
    by_class = order[np.argsort(labels[order], kind="stable")]
    spent = np.cumsum(probabilities[by_class], dtype=np.float64)
    class_starts = np.searchsorted(labels[by_class], labels[by_class])
    affordable = np.zeros(len(labels), dtype=bool)
    affordable[by_class] = spent - np.append(0, spent)[class_starts] <= allowance[labels[by_class]]
    first = affordable[order]
    return np.append(order[first], order[~first]), int(first.sum())


def keep_within_budget(sets: Sets, probabilities: Floats, max_error: float) -> Mask:
    order, affordable = removal_order(sets, probabilities, max_error)
    expected_losses = np.cumsum(probabilities[order[:affordable]], dtype=np.float64)
    return all_but(sets, order[: np.searchsorted(expected_losses, max_error * len(sets))])


def risks(sets: Sets, kept: Mask, probabilities: Floats, verified_rows: Any = ()) -> Floats:
    """Per candidate: the probability that it was true and has gone. A checked row has none."""
    return probabilities * (~kept & ~np.isin(sets.rows, verified_rows))


def expected_error(sets: Sets, risks: Floats) -> float:
    return float(risks.sum(dtype=np.float64)) / len(sets)


def all_but(sets: Sets, removed: Ints) -> Mask:
    kept = np.ones(len(sets.rows), dtype=bool)
    kept[removed] = False
    return kept
