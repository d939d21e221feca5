"""Notice that a script trains on only a part of some sets, and holds the other rows out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.inputs import Ints, to_numpy
from .._data.sets import Sets
from . import reach
from .found_sets import FEWEST_ROWS, as_found_sets, codes_of, contains, length_of, with_transposes
from .matrix_views import MISFITS, is_array
from .reach import Place
from .steps import Step

_TRAINING = re.compile(r"(?i)train|(?<![a-z])trn?(?![a-z])")
# Of all rows. Without a loader, a smaller part is a test fold or a batch, unless its name differs.
_LEAST_SHARE, _LEAST_NAMED_SHARE = 0.45, 0.1
_IN_THE_LOSS = "the loss"


@dataclass(frozen=True, eq=False)
class Fold:
    """Some rows of a larger matrix of sets."""

    place: Place
    """Of their sets, or of their row numbers."""
    sets: Sets
    is_certain: bool
    """Without a DataLoader it may be only a batch, until it `lasts`."""

    def describe(self) -> str:
        return _IN_THE_LOSS if self.place.path == _IN_THE_LOSS else self.place.describe()

    def lasts(self, step: Step, places: Sequence[Place]) -> bool:
        """Whether the script still has it at the next step."""
        if self.place.path != _IN_THE_LOSS:
            return any(place.value is self.place.value for place in places)
        return any(np.array_equal(to_numpy(mask) > 0, self.sets.dense()) for mask in step.masks)


def training_folds(whole: Sets, step: Step, places: Sequence[Place]) -> list[Fold]:
    """The parts of `whole` that the step may train on, the likeliest first."""
    if (step.rows or 0) >= len(whole) or any(mask.shape == whole.shape for mask in step.masks):
        return []

    def fits(place: Place, rows: int) -> bool:
        least = _LEAST_NAMED_SHARE if _is_named(place) else _LEAST_SHARE
        is_large = rows == step.rows if step.rows else rows >= least * len(whole)
        return is_large and FEWEST_ROWS <= rows < len(whole)

    served = [Place("", step.dataset), Place("", step.sampler)]
    of_the_loader = {id(place.value) for start in served for place in reach.walk([start], None)}
    found = []
    for place in [*with_transposes(places), *(Place(_IN_THE_LOSS, mask) for mask in step.masks)]:
        if fits(place, length_of(place.value)) and (sets := _slice_of(whole, place)):
            found.append(Fold(place, sets, bool(step.rows)))
    lists = [(place, rows) for place, rows in row_lists(places) if rows.max() < len(whole)]
    for place, rows in lists:
        has_rest = any(not np.isin(others, rows).any() for _, others in lists)
        is_plain = not re.search(r"\[\d+\]$", place.path)  # and not one of a list of folds
        if fits(place, len(rows)) and (step.rows or (is_plain and (has_rest or _is_named(place)))):
            found.append(Fold(place, whole.take(rows)[0], bool(step.rows)))

    def likelihood(fold: Fold) -> tuple[int, ...]:
        is_served = any(id(one) in of_the_loader for one in (fold.place.value, _owner(fold.place)))
        return is_served, fold.place.path != _IN_THE_LOSS, _is_named(fold.place), len(fold.sets)

    # Row numbers may be left over from other work, and then the batch has rows outside them.
    read = [codes_of(to_numpy(mask) > 0) for mask in step.masks if mask.shape[1] == whole.shape[1]]
    batches = [codes for codes in read if contains(codes_of(whole), codes)]
    for codes in batches[:1]:
        found = [fold for fold in found if fold.is_certain or contains(codes_of(fold.sets), codes)]
    return sorted(found, key=likelihood, reverse=True)


def _owner(place: Place) -> Any:
    return next(place.owners(), place.value)


def _is_named(place: Place) -> bool:
    return bool(_TRAINING.search(place.path))


def _slice_of(whole: Sets, place: Place) -> Sets | None:
    sets = seen.sets if (seen := as_found_sets(place)) else None
    if sets is None:  # they may have weights, or one label each
        with suppress(*MISFITS):
            if np.shape(place.value[0]) == whole.shape[1:]:
                sets = Sets.of(to_numpy(place.value))
        # After a hard pruning, sets look like the one-hot labels of any other rows.
        if sets and sets.sizes.max() < 2 and not (_is_named(place) or place.path == _IN_THE_LOSS):
            return None
    if sets is None or sets.shape[1] > whole.shape[1]:
        return None
    sets = Sets(sets.rows, sets.labels, (len(sets), whole.shape[1]))  # lists may lack a class
    return sets if contains(codes_of(whole), codes_of(sets)) else None


def row_lists(places: Sequence[Place]) -> Iterator[tuple[Place, Ints]]:
    """All that could be the row numbers which a split or a shuffle has left."""
    for place in places:
        inner = reach.attributes(place.value)
        if "indices" in inner and (rows := _as_rows(inner["indices"])) is not None:
            # A Subset of a Subset counts within it.
            text, below = f"{place.path}.indices", place.path
            while "indices" in (inner := reach.attributes(inner.get("dataset"))):
                below += ".dataset"
                text = f"[{below}.indices[row] for row in {text}]"
                rows = np.asarray(inner["indices"])[rows]
            yield Place(text, place.value, "indices", place, place.where), rows
        elif (rows := _as_rows(place.value, is_mask=_is_named(place))) is not None:
            is_a_subsets = place.name == "indices" and place.parent  # it came above
            yield from [] if is_a_subsets else [(place, rows)]


def _as_rows(value: Any, *, is_mask: bool = False) -> Ints | None:
    is_list = type(value) in (list, tuple, range) and value and np.isscalar(value[0])
    if not (is_list or (is_array(value) and len(value.shape) == 1)):
        return None
    with suppress(*MISFITS):
        rows = to_numpy(value)
        rows = np.flatnonzero(rows) if rows.dtype == bool and is_mask else rows
        if rows.dtype.kind in "iu" and rows.min() >= 0 and len(np.unique(rows)) == len(rows):
            return rows
    return None
