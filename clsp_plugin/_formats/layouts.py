"""What a layout gives, and those layouts that have a place for every class."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data.annotations import Annotations
from .._data.inputs import Floats
from .._data.sets import Sets
from .._util.errors import ClspError
from .cells import Cell
from .classes import Classes, distinct
from .tables.table import Edits, Table
from .text import as_number, as_text, fold

# What marks a candidate, each with what takes its place when the candidate goes.
_MARKS = {"true": "false", "yes": "no", "y": "n", "t": "f", "x": "", "wahr": "falsch", "✓": ""}
_BLANKS = {"", *_MARKS.values()}


@dataclass(frozen=True, eq=False)
class Layout:
    sets: Sets
    classes: Classes
    edits: Callable[[Sets], Edits]
    """Those that make the table hold other sets."""
    first_rows: Sequence[int]
    """Each example's first row in the table."""
    votes: Annotations | None = None
    warnings: list[str] = field(default_factory=list)


def mark(text: str) -> float | None:
    """How much a cell says "candidate": 0 for no, and None if it is not that kind of cell."""
    text = fold(text)
    return 0 if text in _BLANKS else 1 if text in _MARKS else as_number(text.replace(",", "."))


def _unmarked(value: Any, minus: bool = False) -> Any:
    if minus:
        return type(value)(-1)
    if not isinstance(value, str):
        return type(value)(0)
    if (word := _MARKS.get(fold(value))) is not None:
        return word.upper() if value.isupper() else word.title() if value.istitle() else word
    return re.sub(r"\d", "0", value) if re.fullmatch(r"1[.,]0+", value) else "0"


def _least_mark(values: Iterable[Any]) -> Any:
    """How the table writes a candidate. Where it counts votes, that is the fewest."""
    marks = {value: mark(as_text(value)) or 0 for value in values}
    return min((value for value in marks if marks[value] > 0), key=marks.__getitem__, default=1)


def _marks(table: Table, values: Sequence[Any], heading: str) -> Floats:
    texts = [as_text(value) for value in values]
    marks = {text: mark(text) for text in set(texts)}
    if bad := [row for row, text in enumerate(texts) if marks[text] is None]:
        raise ClspError(
            f"The column {heading!r} should hold 0 or 1, but has {texts[bad[0]][:40]!r} in "
            f"{table.at(bad)}. Correct it, or name the class columns with --candidates-in."
        )
    return np.array([marks[text] for text in texts], np.float32)


def of_class_columns(table: Table, columns: list[int], first: int | None) -> Layout:
    values = [table.column(column) for column in columns]
    headings = [table.header[column] for column in columns]
    weights = np.stack([_marks(table, *pair) for pair in zip(values, headings, strict=True)], 1)
    sets = Sets.of(weights)
    prefixes = {re.sub(r"[^_:=]*$", "", heading) for heading in headings}  # as in label_cat
    prefix = min(prefixes) if all(one.startswith(min(prefixes)) for one in prefixes) else ""
    names = distinct([heading.removeprefix(prefix) for heading in headings], str(table.path))

    def edits(after: Sets) -> Edits:
        changes = Edits()
        minus = any(as_text(value) == "-1" for column in values for value in column)
        for row, label in sets.without(after).pairs():
            changes.cells.setdefault(row, {})[columns[label]] = _unmarked(values[label][row], minus)
        added = after.without(sets).pairs()
        marks = {label: _least_mark(values[label]) for label in {label for _, label in added}}
        for row, label in added:
            changes.cells.setdefault(row, {})[columns[label]] = marks[label]
        return changes

    return Layout(sets, Classes(names, first), edits, range(len(sets)), counted(sets, weights))


def of_indicator_lists(
    table: Table, column: int, cells: list[Cell], listed: Classes | None, first: int | None
) -> Layout:
    classes = max(len(cell.labels) for cell in cells)
    if listed and len(listed.names) != classes:
        raise ClspError(f"There are {len(listed.names)} names for {classes} classes.")
    marks = {label: mark(label) or 0 for cell in cells for label in cell.labels}
    rows = [[marks[label] for label in cell.labels] or [0] * classes for cell in cells]
    sets = Sets.of(weights := np.array(rows))

    def edits(after: Sets) -> Edits:
        removed, added = sets.without(after).pairs(), after.without(sets).pairs()
        items = {row: cells[row].items.copy() for row, _ in removed + added}
        for row, label in removed:
            items[row][label] = _unmarked(items[row][label], minus=-1 in marks.values())
        marked = _least_mark(item for cell in cells for item in cell.items) if added else None
        for row, label in added:
            items[row][label] = marked
        return Edits({row: {column: cells[row].holding(new)} for row, new in items.items()})

    names = listed or Classes.numbered(classes, first or 0)
    return Layout(sets, names, edits, range(len(sets)), counted(sets, weights))


def counted(sets: Sets, weights: Any) -> Annotations | None:
    """The counts or shares in an (n, C) table. None if it has only marks."""
    counts = np.ravel(weights[sets.rows, sets.labels])
    return (
        Annotations(sets.rows, sets.labels, counts)
        if len(set(counts[:100_000].tolist())) > 1
        else None
    )
