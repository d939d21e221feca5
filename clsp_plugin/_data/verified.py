"""Rows whose true labels a person has checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._util.errors import ClspError, name_rows
from .inputs import Ints, Mask
from .sets import Sets

# The label of a checked row that belongs to no class at all.
NO_CLASS = -1
NONE_OF_THEM = ("none", "(no class)")
"""How people write it. The second is for data with a class called none."""


@dataclass(frozen=True, eq=False)
class Verified:
    """A random sample of rows, or corrected ones, with their true labels."""

    rows: Ints
    labels: Ints
    confidence: float = 0.0
    """Of the guarantee that a sample is for."""

    def without(self, rows: Ints) -> "Verified":
        others = ~np.isin(self.rows, rows)
        return Verified(self.rows[others], self.labels[others], self.confidence)

    def among(self, sets: Sets) -> Mask:
        """Which candidates are checked labels."""
        labels = np.full(len(sets), NO_CLASS)
        labels[self.rows] = self.labels
        return sets.are_true(labels)


def says_no_class(label: Any) -> bool:
    return isinstance(label, str) and label.strip().casefold() in NONE_OF_THEM


def as_verified(verified: Any, shape: tuple[int, ...], what: str = "verified") -> tuple[Ints, Ints]:
    """The rows and the labels of a `{row: label}` mapping."""
    if not isinstance(verified, Mapping):
        option = "corrections" if what == "corrected" else what
        raise ClspError(f"{option} must be a mapping, like {{row: true label}}, or a file.")
    pairs = [[getattr(n, "item", lambda n=n: n)() for n in pair] for pair in verified.items()]

    def is_below(number: Any, end: int) -> bool:
        return isinstance(number, Real) and number in range(end)

    bad = [
        row
        for row, label in pairs
        if not (is_below(row, shape[0]) and (is_below(label, shape[1]) or says_no_class(label)))
    ]
    if bad:
        raise ClspError(
            f"{what.title()} rows run from 0 to {shape[0] - 1} and their labels from 0 to "
            f'{shape[1] - 1}, but see {name_rows(bad)}. Write "none" where no class is right.'
        )
    pairs = [[row, NO_CLASS if says_no_class(label) else label] for row, label in pairs]
    table = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    return table[:, 0], table[:, 1]
