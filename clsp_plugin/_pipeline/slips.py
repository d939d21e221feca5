"""Arguments of the Python calls that are valid, and probably not what their caller meant."""

from typing import Any

import numpy as np

from .._core.inputs import Floats, to_numpy
from .._core.voters import zero_may_be_no_vote

_SAMPLED_CELLS = 100_000


def about_swap(examples: Any, candidates: Any) -> list[str]:
    """Any real matrix is valid as candidates, and any mask as features."""
    if not _are_like_features(_first_rows(candidates)) or not _are_like_sets(_first_rows(examples)):
        return []
    return [
        "The arguments look swapped: the features hold only 0 and 1, and the candidates hold real "
        "numbers. Pass the features first. If the order is right, pass candidates > 0."
    ]


def about_zero_votes(annotations: Any) -> list[str]:
    """For votes that nothing else gives the classes of."""
    if not zero_may_be_no_vote(to_numpy(annotations)):
        return []
    return [
        "0 in annotations counted as a class, but it behaves like no vote. If it is none, and the "
        "classes count from 1, subtract 1 from the table."
    ]


def _first_rows(table: Any) -> Floats:
    """Empty unless it is a matrix of numbers."""
    if getattr(table, "ndim", None) != 2:
        return np.empty((0, 0))
    # One row of a sparse matrix can be gigabytes when dense, so the columns are cut too.
    corner = np.s_[: _SAMPLED_CELLS // max(table.shape[1], 1) + 1, :_SAMPLED_CELLS]
    some = to_numpy(table.tocsr()[corner] if hasattr(table, "tocsr") else table)[corner]
    return np.nan_to_num(some.astype(np.float64)) if some.dtype.kind in "biuf" else np.empty((0, 0))


def _are_like_features(table: Floats) -> bool:
    """Weights of candidates are fractions too, but never negative, and add up to at most 1."""
    return bool((table % 1).any() and (table.min() < 0 or table.sum(axis=1).max() > 1.05))


def _are_like_sets(table: Floats) -> bool:
    return bool(table.size and np.isin(table, (0, 1)).all() and table.any(axis=1).all())
