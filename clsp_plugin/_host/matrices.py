"""Write pruned sets into a host's own matrices."""

from typing import Any

import numpy as np

from .._core.errors import ClspError, name_rows
from .._core.inputs import Ints, Mask, to_numpy
from .._core.verified import Verified
from .._plugins.adapter import TrainingSet


def _matrices(data: TrainingSet) -> list[tuple[Any, Ints]]:
    return [
        (entry[0], np.asarray(entry[1]))
        if isinstance(entry, tuple)
        else (entry, np.arange(len(entry)))
        for entry in (data.candidates, *data.copies)
    ]


def _values(sets: Mask, normalized: bool) -> Any:
    return sets / sets.sum(axis=1, keepdims=True).clip(min=1) if normalized else sets


def check_matrices(data: TrainingSet) -> None:
    """Make sure that the adapter's picture of the host still holds, before any slow work."""
    if not all(hasattr(m, "shape") and len(m.shape) == 2 for m, _ in _matrices(data)):
        raise ClspError("its candidates are not an (n, C) array or tensor that can be overwritten")
    sets = to_numpy(data.candidates) > 0
    expected = _values(sets, data.normalized)
    for matrix, rows in _matrices(data):
        held = to_numpy(matrix)[rows]
        if held.shape != sets.shape:
            raise ClspError(f"its candidate matrices differ in shape: {sets.shape}, {held.shape}")
        if len(odd := np.flatnonzero(~np.isclose(held, expected, rtol=1e-2).all(axis=1))):
            form = "equal weights that sum to 1" if data.normalized else "zeros and ones"
            raise ClspError(f"its matrices do not all hold the same {form} in {name_rows(odd)}")


def require_same_rows(verified: Verified | None, true_labels: Ints | None) -> None:
    """Some scripts shuffle their rows, and the checked labels would then go to other examples."""
    if verified is None or true_labels is None:
        return
    if (agreeing := np.mean(true_labels[verified.rows] == verified.labels)) < 0.7:
        raise ClspError(
            f"Only {agreeing:.0%} of the verified labels are the script's own labels for those "
            "rows, so its rows or classes are in another order. Count rows from 0 in the order "
            "that the script loads them, and fix its seed if it shuffles."
        )


def overwrite(data: TrainingSet, sets: Mask) -> None:
    # Rows that stay are not written, so they keep their exact bits.
    changed = np.flatnonzero(((to_numpy(data.candidates) > 0) != sets).any(axis=1))
    values = _values(sets[changed], data.normalized)
    for matrix, rows in _matrices(data):
        is_tensor = hasattr(matrix, "new_tensor")
        matrix[rows[changed]] = matrix.new_tensor(values) if is_tensor else values


def holds(data: TrainingSet, sets: Mask) -> bool:
    return all(np.array_equal(to_numpy(m)[rows] > 0, sets) for m, rows in _matrices(data))


def stays_within(data: TrainingSet, sets: Mask) -> bool:
    """True if no label has come back. A host may drop rows, and then there is no telling."""
    held = (to_numpy(matrix)[rows] > 0 for matrix, rows in _matrices(data))
    return not any(now.shape == sets.shape and (now & ~sets).any() for now in held)
