"""Say, in an adapter's terms, where one finished call has the sets and what goes with them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.errors import listing
from .._core.inputs import to_numpy
from .._core.sets import Sets
from .._host.holders import MISFITS, Holder, is_array, readings
from .._host.reach import Place
from . import sightings
from .sightings import Sighting

_SAMPLE = 500


@dataclass
class Reading:
    fields: dict[str, Any] = field(default_factory=dict)
    """The arguments of a TrainingSet, as Python."""
    fault: str = ""
    notes: list[str] = field(default_factory=list)
    has_labels: bool = False
    rank: int = 0
    """That of its examples."""

    @property
    def needs_variables(self) -> bool:
        return "call.variables" in str(self.fields)


def read(seen: Sighting, places: Sequence[Place]) -> Reading:
    """`places` are all that the call can reach, each under every name."""
    reading = Reading({"candidates": seen.place.path})
    copies = _copies(seen, places)
    homes = [seen.place, *copies.values()]
    if copies:
        reading.fields["copies"] = list(copies)
    if seen.normalized:
        reading.fields["normalized"] = "True"

    def remoteness(place: Place) -> int:
        """Neighbors in one data set, or in one call, are the likeliest to share a row order."""
        if place.path.startswith("call.variables"):
            return 3
        if any(place.parent is home.parent is not None for home in homes):
            return 0
        return 1 if place.parent is None or place.parent.path == "call.result" else 2

    examples = [one for place in places if (one := sightings.as_examples(place, seen.sets))]
    examples.sort(key=lambda one: (remoteness(one.place), one.rank))
    order = [(remoteness(one.place), one.rank) for one in examples]
    rivals = {one.key: one for one in reversed(examples[: order.count(order[0])])} if order else {}
    if len(rivals) == 1:
        reading.fields[examples[0].field], reading.rank = examples[0].text, examples[0].rank
    elif rivals:
        names = listing(sorted(one.text for one in rivals.values()))
        reading.fault = f"its images or features could be any of {names}"
    else:
        reading.fault = f"it has no images or features with {len(seen.sets)} rows"

    labels = [
        (p, found) for p in places if (found := sightings.as_labels(p, seen.sets)) is not None
    ]
    labels.sort(key=lambda pair: remoteness(pair[0]))
    reading.has_labels = bool(labels)
    if len({found.tobytes() for _, found in labels}) > 1:
        names = listing([place.path for place, _ in labels])
        reading.notes.append(f"The true labels were left out, since these differ: {names}.")
    elif labels and (remoteness(labels[0][0]) < 3 or reading.needs_variables):
        reading.fields["true_labels"] = labels[0][0].path
    for place in sightings.class_names(places, seen.sets.shape[1]):
        if remoteness(place) == 0:
            reading.fields.setdefault("class_names", place.path)
    return reading


def _copies(seen: Sighting, places: Sequence[Place]) -> dict[str, Place]:
    """By their text. A second name for one matrix counts: another data set may make it a copy."""
    some = np.arange(len(seen.sets))[:: max(len(seen.sets) // _SAMPLE, 1)]
    expected, found = seen.sets.take(some)[0].dense(), {}
    known = [seen.place.value]
    for place in places:
        is_alias = any(_shares_memory(place.value, other) for other in known)
        if place is seen.place or (is_alias and place.path.startswith("call.variables")):
            continue
        with suppress(*MISFITS):
            for holder in filter(lambda h: h.is_writable, readings(place.value, *seen.sets.shape)):
                for text, rows in _row_orders(place, holder, places, seen.sets):
                    if np.array_equal(holder.read(rows[some]) > 0, expected):
                        found[text] = place
                        known.append(place.value)
                        break
    return found


def _row_orders(
    place: Place, holder: Holder, places: Sequence[Place], sets: Sets
) -> Iterator[tuple[str, Any]]:
    """The sets' own, and every list of row numbers that a split or a shuffle has left."""
    text = place.path + holder.part
    if holder.rows == len(sets):
        yield text, np.arange(len(sets))
    for other in places:
        value = other.value
        is_list = type(value) is list and len(value) == len(sets) and np.isscalar(value[0])
        if is_list or (is_array(value) and tuple(value.shape) == (len(sets),)):
            rows = to_numpy(value)
            if rows.dtype.kind in "iu" and rows.max() < holder.rows and len(set(rows)) == len(rows):
                yield f"({text}, {other.path})", rows


def _shares_memory(one: Any, other: Any) -> bool:
    return one is other or _address(one) == _address(other) != 0


def _address(value: Any) -> int:
    with suppress(*MISFITS):
        if is_array(value):
            return value.ctypes.data if isinstance(value, np.ndarray) else value.data_ptr()
    return 0
