"""Read a table's columns in the roles that they turned out to have."""

import numpy as np

from .._core.errors import ClspError, listing
from .._core.inputs import Ints
from . import layouts
from .cells import Cell, split_cells
from .classes import Classes
from .layouts import Layout
from .numbers import read_vectors
from .options import ReadOptions
from .roles import Roles, find_roles, is_binary
from .source import Source
from .tables import headings
from .tables.table import Table
from .text import as_number, plain
from .truth import add_truth


def from_table(table: Table, options: ReadOptions, listed: list[str] | None) -> Source:
    roles = find_roles(table, options, listed)
    layout, where = _find_layout(table, roles, options, listed)
    rows = layout.first_rows
    if empty := [rows[example] for example in np.flatnonzero(layout.sets.sizes == 0).tolist()]:
        raise ClspError(
            f"There is no candidate in {table.at(empty)}. Delete such rows, totals and notes "
            "too, or give them every label if nothing is known about them."
        )
    source = Source(
        sets=layout.sets,
        classes=layout.classes,
        write=lambda file, after: table.write(file, layout.edits(after)),
        found=[*filter(None, [table.remark]), where],
        warnings=layout.warnings,
    )

    def of_examples(column: int) -> list[str]:
        texts = table.texts(column)
        return [texts[row] for row in rows]

    if roles.name is not None:
        source.names = of_examples(roles.name)
        source.found.append(f"names in {_span(table, [roles.name])}")
    if roles.truth is not None:
        place = _span(table, [roles.truth])
        add_truth(source, of_examples(roles.truth), place, options, lambda i: table.at([rows[i]]))
    if roles.features:
        source.features = read_vectors(table, roles.features)[list(rows)]
        source.found.append(
            f"{source.features.shape[1]} features in {_span(table, roles.features)}"
        )
    return source


def _span(table: Table, columns: list[int]) -> str:
    return " to ".join(dict.fromkeys(repr(table.header[c]) for c in (columns[0], columns[-1])))


def _find_layout(
    table: Table, roles: Roles, options: ReadOptions, listed: list[str] | None
) -> tuple[Layout, str]:
    """And how to describe it."""
    columns, first = roles.candidates, options.first_label
    if len(columns) > 1 and _are_classes(table, columns, options.layout):
        layout = layouts.of_class_columns(table, columns, first)
        return layout, f"a column per class ({listing(layout.classes.names, 20)})"

    classes = Classes(listed, first) if listed else None
    # Of the true labels only the spellings are used, to tell "sports car" from two labels.
    phrases = listed or set([] if roles.truth is None else table.texts(roles.truth))
    are_votes = len(columns) > 1 or (roles.is_vote and roles.names_repeat)
    values = [value for row in zip(*map(table.column, columns), strict=True) for value in row]
    cells = split_cells(values, options.separator, phrases, single=are_votes)
    if len(columns) == 1 and _have_a_place_per_class(cells, options.layout):
        layout = layouts.of_indicator_lists(table, columns[0], cells, classes, first)
        return layout, f"multi-hot vectors in {_span(table, columns)}"

    examples = _examples(table, roles, options.layout, cells)
    layout = layouts.of_label_cells(
        table, columns, cells, examples, classes, first, are_votes=are_votes
    )
    kind = "a vote per row" if len(layout.sets) < len(table.lines) else "candidates"
    return layout, f"{kind} in {_span(table, columns)}"


def _counts_or_labels(what: str) -> ClspError:
    return ClspError(
        f"{what} could be counts of votes, one per class, or label numbers, one per voter. "
        "Say --layout columns for counts, or --layout sets for labels."
    )


def _are_classes(table: Table, columns: list[int], layout: str | None) -> bool:
    """Several columns stand for the classes, or each holds somebody's label."""
    if layout is not None:
        return layout == "columns"
    if all(is_binary(table, column) for column in columns):
        return True
    texts = [text for column in columns for text in table.texts(column) if text]
    if 2 * sum(layouts.mark(text) is not None for text in texts) > len(texts):
        raise _counts_or_labels(f"The columns {_span(table, columns)}")
    return False


def _have_a_place_per_class(cells: list[Cell], layout: str | None) -> bool:
    """Lists like [0, 1, 1, 0] do. As labels they would repeat."""
    labels = {label for cell in cells for label in cell.labels}
    marks = {layouts.mark(x) if x.lower() in ("true", "false") else as_number(x) for x in labels}
    is_grid = None not in marks and len({len(cell.labels) for cell in cells} - {0}) == 1
    if layout is not None or not is_grid:
        return is_grid and layout == "columns"
    repeats = any(len(set(cell.labels)) < len(cell.labels) for cell in cells)
    if repeats and not marks <= {0, 1}:
        raise _counts_or_labels("Lists of one length, with numbers that repeat,")
    return repeats


def _examples(table: Table, roles: Roles, layout: str | None, cells: list[Cell]) -> Ints:
    """Each row's example, numbered in order of appearance."""
    if layout == "sets" or roles.name is None or not roles.names_repeat:
        if layout == "votes":
            raise ClspError("No example has two votes. Name the examples' column with --names-in.")
        return np.arange(len(table.lines))
    names = table.texts(roles.name)
    if blank := [row for row, name in enumerate(names) if not name]:
        raise ClspError(f"No example is named in {table.at(blank)}. Name one in every row.")
    numbers: dict[str, int] = {}
    examples = np.array([numbers.setdefault(plain(name), len(numbers)) for name in names])
    has_sets = len(roles.candidates) > 1 or any(len(cell.labels) > 1 for cell in cells)
    if layout is None and has_sets and not roles.is_vote:
        rows = np.flatnonzero(examples == np.bincount(examples).argmax()).tolist()
        raise ClspError(
            f"{names[rows[0]]!r} is named in {table.at(rows)}. Say --layout votes to join such "
            "rows into one set, or --layout sets to keep them apart."
        )
    weight = table.find(None, headings.WEIGHTS)
    if (
        layout is None
        and weight is not None
        and 0 in map(layouts.mark, filter(None, table.texts(weight)))
    ):
        raise ClspError(
            f"Every row would count as a vote, even where {table.header[weight]!r} is 0. Delete "
            "those rows, or say --layout votes if they do count."
        )
    return examples
