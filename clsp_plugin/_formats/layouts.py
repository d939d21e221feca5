"""The ways in which a table holds candidates: as lists, as votes, or as a column per class."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.errors import ClspError, listing
from .._core.inputs import Ints, Mask
from .._core.sets import Sets
from .additions import Spelling, add_votes
from .cells import Cell
from .classes import Classes, discover, distinct
from .limits import MOST_SET_CELLS, check_cells
from .tables.table import Edits, Table
from .text import as_number, as_text, fold

# What marks a candidate, each with what takes its place when the candidate goes.
_MARKS = {"true": "false", "yes": "no", "y": "n", "t": "f", "x": "", "wahr": "falsch", "✓": ""}
# What R, pandas and spreadsheets write for nothing.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL"}
_BLANKS = {"", *_MARKS.values()}


@dataclass(frozen=True, eq=False)
class Layout:
    sets: Sets
    classes: Classes
    edits: Callable[[Sets], Edits]
    """Those that make the table hold other sets."""
    first_rows: Sequence[int]
    """Each example's first row in the table."""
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


def _marks(table: Table, values: Sequence[Any], heading: str) -> Mask:
    texts = [as_text(value) for value in values]
    marks = {text: mark(text) for text in set(texts)}
    if bad := [row for row, text in enumerate(texts) if marks[text] is None]:
        raise ClspError(
            f"The column {heading!r} should hold 0 or 1, but has {texts[bad[0]][:40]!r} in "
            f"{table.at(bad)}. Correct it, or name the class columns with --candidates-in."
        )
    return np.array([(marks[text] or 0) > 0 for text in texts])


def of_class_columns(table: Table, columns: list[int], first: int | None) -> Layout:
    values = [table.column(column) for column in columns]
    headings = [table.header[column] for column in columns]
    sets = Sets.of(
        np.stack([_marks(table, *pair) for pair in zip(values, headings, strict=True)], 1)
    )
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

    return Layout(sets, Classes(names, first), edits, range(len(sets)))


def of_indicator_lists(
    table: Table, column: int, cells: list[Cell], listed: Classes | None, first: int | None
) -> Layout:
    classes = max(len(cell.labels) for cell in cells)
    if listed and len(listed.names) != classes:
        raise ClspError(f"There are {len(listed.names)} names for {classes} classes.")
    marks = {label: (mark(label) or 0) > 0 for cell in cells for label in cell.labels}
    rows = [[marks[label] for label in cell.labels] or [False] * classes for cell in cells]
    sets = Sets.of(np.array(rows))

    def edits(after: Sets) -> Edits:
        removed, added = sets.without(after).pairs(), after.without(sets).pairs()
        items = {row: cells[row].items.copy() for row, _ in removed + added}
        for row, label in removed:
            items[row][label] = _unmarked(items[row][label])
        marked = _least_mark(item for cell in cells for item in cell.items) if added else None
        for row, label in added:
            items[row][label] = marked
        return Edits({row: {column: cells[row].holding(new)} for row, new in items.items()})

    return Layout(sets, listed or Classes.numbered(classes, first or 0), edits, range(len(sets)))


def of_label_cells(
    table: Table,
    columns: list[int],
    cells: list[Cell],
    examples: Ints,
    listed: Classes | None,
    first: int | None,
    *,
    are_votes: bool,
) -> Layout:
    """`cells` go row by row. `examples` has each row's, and rows of votes share one."""
    counts = Counter(label for cell in cells for label in cell.labels)
    missing = sorted(x for x in _MISSING & counts.keys() if not listed or listed.named(x) is None)
    for label in missing:
        del counts[label]
    if not counts:
        raise ClspError(f"The column {table.header[columns[0]]!r} of {table.path} is empty.")

    def locate(label: str) -> str:
        return table.at([next(i for i, c in enumerate(cells) if label in c.labels) // len(columns)])

    classes, warnings = (listed, []) if listed else discover(counts, first, locate)
    if missing:
        warnings.append(
            f"{listing(missing)} was read as no label. If it is a class, give --classes."
        )
    places = classes.places(counts, locate)
    first_rows = np.unique(examples, return_index=True)[1]
    shape = len(first_rows), len(classes.names)
    check_cells(table.path, shape, MOST_SET_CELLS)
    owners = examples.repeat(len(columns))
    labels = np.array([places.get(label, -1) for cell in cells for label in cell.labels])
    rows = owners.repeat([len(cell.labels) for cell in cells])
    sets = Sets.of_pairs(rows[labels >= 0], labels[labels >= 0], shape)

    def edits(after: Sets) -> Edits:
        changes, removed = Edits(label_columns=columns), sets.without(after)
        added = {int(first_rows[example]): label for example, label in after.without(sets).pairs()}
        spelling = Spelling(cells, places, classes)
        has_lists = not are_votes and len(sets) == len(cells)
        for place, (cell, example) in enumerate(zip(cells, owners.tolist(), strict=True)):
            row, column = divmod(place, len(columns))
            gone = removed.labels[removed.span(slice(example, example + 1))].tolist()
            pairs = zip(cell.labels, cell.items, strict=True)
            items = [item for label, item in pairs if places.get(label) not in gone]
            if has_lists and row in added:
                changes.cells[row] = {columns[0]: spelling.joining(cell, items, added[row])}
            elif len(items) == len(cell.items):
                continue
            elif items or len(columns) > 1:
                new = cell.holding(items) if items else None
                changes.cells.setdefault(row, {})[columns[column]] = new
            else:
                changes.dropped.add(row)
        if added and not has_lists:
            add_votes(changes, table, added, spelling)
        return changes

    return Layout(sets, classes, edits, first_rows.tolist(), warnings)
