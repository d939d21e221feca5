"""The table of a random sample to check by eye, and whether it still covers the input."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.errors import ClspError, name_rows
from .._core.keys import digest
from .._core.sets import Sets
from .._core.verified import NONE_OF_THEM, Verified
from . import tables
from .checked_rows import (
    CORRECTED,
    TRUE,
    as_classes,
    require_same_sets,
    row_numbers,
    rows_by_name,
)
from .classes import Classes
from .options import ReadOptions
from .reading import require_format
from .tables import headings
from .text import plain

DRAWN_FROM = "drawn from"


class Sample(NamedTuple):
    labels: dict[int, int | None]
    """By row. None is not filled in yet."""
    covered_rows: int
    """The input's first so many are those that it was drawn from."""


def population(rows: int, names: list[str] | None) -> str:
    """For the column DRAWN_FROM. It does not change when the rows are sorted."""
    return f"{rows} rows" + (
        f", {digest(sorted(map(plain, names[:rows]))).hex()[:8]}" if names else ""
    )


def read_sample(path: Path, sets: Sets, names: list[str] | None, classes: Classes) -> Sample:
    """Of a data set with these `sets`, perhaps with `names` for its rows."""
    require_format(path, tables.READERS)
    table, rows = tables.read_table(path, ReadOptions()), len(sets)
    mark = table.find(None, [DRAWN_FROM])
    if table.find(None, [CORRECTED]) is not None:
        raise ClspError(
            f"{path} holds corrections. Those rows were chosen, so they cannot stand for a random "
            "sample. Pass the file as corrections, and draw a sample with `clsp sample`."
        )
    column = table.find(None, ("verified label", *headings.TRUE))
    if column is None:
        raise ClspError(f"{path} has no column {TRUE!r}. `clsp sample` writes one to fill in.")
    found: Sequence[int | str] | None = rows_by_name(table, names)
    if found is None:
        found = numbers = row_numbers(table, names)
        if mark is not None:  # else we did not write it, and it may spell its sets in any way
            require_same_sets(table, numbers, sets, classes)
    if bad := [i for i, row in enumerate(found) if isinstance(row, str) or not 0 <= row < rows]:
        raise ClspError(
            f"The examples in {table.at(bad)} are not the input's. Rows count from 0 to "
            f"{rows - 1}, in the order that the input had when the sample was drawn."
        )
    filled, labels = as_classes(table, column, classes), dict[int, int | None]()
    for line, row in enumerate(map(int, found)):
        if labels.setdefault(row, filled.get(line)) != filled.get(line):
            raise ClspError(f"Row {row} gets a second label in {table.at([line])}. Keep one.")
    marks = [] if mark is None else table.texts(mark)
    return Sample(
        labels, min((_covered(path, m, rows, names) for m in {*marks} - {""}), default=rows)
    )


def _covered(path: Path, mark: str, rows: int, names: list[str] | None) -> int:
    count = int(number) if (number := mark.partition(" ")[0]).isdecimal() else 0
    if count <= rows and mark.startswith(population(count, names if "," in mark else None)):
        return count
    raise ClspError(
        f"{path} was drawn from other rows than the input has now, so it is no random sample of "
        "them. If rows were only added, move them to the end, and top the sample up with "
        "`clsp sample INPUT --top-up FILE`. Otherwise draw a new one."
    )


def read_verified(
    path: Path, sets: Sets, names: list[str] | None, classes: Classes, confidence: float
) -> Verified:
    (labels, covered), rows = read_sample(path, sets, names, classes), len(sets)
    if blank := [row for row, label in labels.items() if label is None]:
        raise ClspError(
            f"There is no true label for {name_rows(blank, names)} in {path}. Leaving out hard "
            f"rows would void the guarantee, so fill in every one; write '{NONE_OF_THEM[0]}' where "
            "no class is right."
        )
    if covered < rows:
        raise ClspError(
            f"{path} was drawn from {covered} rows, so it says nothing of the {rows - covered} "
            f"added since. Top it up: clsp sample INPUT --top-up {path} --out topped-up.csv"
        )
    return Verified(np.array(list(labels)), np.array(list(labels.values())), confidence)
