"""Find the candidates, names, true labels and features among a table's columns."""

from collections.abc import Collection, Sequence

import numpy as np

from .._data.errors import ClspError, listing
from .._data.inputs import Ints
from . import layouts
from .cells import split_cells
from .classes import Classes
from .layouts import Layout
from .numbers import read_vectors
from .options import ReadOptions
from .source import Source
from .tables import headings
from .tables.table import Table
from .text import plain
from .truth import add_truth


def from_table(table: Table, options: ReadOptions, listed: list[str] | None) -> Source:
    name_column = table.find(options.names_in, headings.NAMES)
    names = None if name_column is None else table.texts(name_column)
    features = feature_columns(table, options.features_in if options.features is None else None)
    repeats = names is not None and len(set(map(plain, filter(None, names)))) < sum(
        map(bool, names)
    )
    taken = {name_column, table.find(options.truth_in, headings.TRUE), *features}
    columns = _candidate_columns(table, options, listed, taken, repeats)
    free = [h for h in headings.TRUE if table.find(None, [h]) not in (*columns, name_column)]
    is_votes = headings.key(table.header[columns[0]]) in headings.VOTES and repeats
    truth_column = table.find(options.truth_in, headings.CERTAINLY_TRUE if is_votes else free)
    truth = None if truth_column is None else table.texts(truth_column)

    if len(columns) > 1:
        layout = layouts.of_class_columns(table, columns, options.first_label)
        where = f"a column per class ({listing(layout.classes.names, 20)})"
    else:
        layout = _of_one_column(
            table, columns[0], options, listed, names if repeats else None, truth
        )
        kind = "a vote per row" if len(layout.sets) < len(table.lines) else "candidates"
        where = f"{kind} in {table.header[columns[0]]!r}"
    rows = layout.first_rows
    if empty := [rows[example] for example in np.flatnonzero(layout.sets.sizes == 0).tolist()]:
        raise ClspError(
            f"There is no candidate in {table.at(empty)}. Delete such rows, totals and notes "
            "too, or give them every label if nothing is known about them."
        )

    source = Source(
        sets=layout.sets,
        classes=layout.classes,
        write=lambda file, kept: table.write(file, layout.edits(kept)),
        names=names and [names[row] for row in rows],
        found=[*filter(None, [table.remark]), where],
        warnings=layout.warnings,
    )
    if name_column is not None:
        source.found.append(f"names in {table.header[name_column]!r}")
    if truth is not None and truth_column is not None:
        place = repr(table.header[truth_column])
        add_truth(
            source, [truth[row] for row in rows], place, options, lambda i: table.at([rows[i]])
        )
    features = [column for column in features if column not in (*columns, truth_column)]
    if features and options.features is None:
        source.features = read_vectors(table, features)[list(rows)]
        ends = dict.fromkeys(repr(table.header[column]) for column in (features[0], features[-1]))
        source.found.append(f"{source.features.shape[1]} features in {' to '.join(ends)}")
    return source


def feature_columns(table: Table, given: str | None) -> list[int]:
    if given is not None:
        return [] if given == "none" else table.select(given)
    if (column := table.find(None, headings.FEATURE_LISTS)) is not None:
        return [column]
    keys = list(map(headings.key, table.header))
    numbered = [place for place, key in enumerate(keys) if headings.FEATURE_COLUMN.fullmatch(key)]
    numbered.sort(key=lambda place: (len(keys[place]), keys[place]))
    # These are a box, whose position says nothing about its class.
    is_box = {"x1", "y1"} <= set(keys)
    return numbered if len(numbered) > 1 and not is_box else []


def _candidate_columns(
    table: Table,
    options: ReadOptions,
    listed: list[str] | None,
    taken: Collection[int | None],
    repeats: bool,
) -> list[int]:
    if options.candidates_in is not None:
        return table.select(options.candidates_in)
    vote = table.find(None, headings.VOTES)
    if options.layout != "columns":
        known = headings.VOTES + headings.SETS if options.layout == "votes" else headings.SETS
        if (column := table.find(None, known)) is not None:
            return [column]
        if vote is not None and (repeats or options.layout):
            return [vote]
    if listed and set(map(headings.key, listed)) <= set(map(headings.key, table.header)):
        return [column for name in listed for column in table.select(name)]
    if len(columns := _class_columns(table, taken)) > 1:
        return columns
    if vote is not None and options.layout is None:
        return [vote]
    raise ClspError(
        f"Found no candidates in {table.path}, whose columns are: "
        f"{listing([heading[:40] for heading in table.header], 20)}. Call their column "
        "'candidates', or name it with --candidates-in (FIRST:LAST for a column per class)."
    )


def _class_columns(table: Table, taken: Collection[int | None]) -> list[int]:
    """The run of columns that hold zeros and ones."""
    columns, others = [], []
    for column, heading in enumerate(table.header):
        if column in taken or not heading:
            continue
        texts = table.texts(column)
        marks = {text: layouts.mark(text) for text in set(texts)}
        # Most will do: a column with a slip in it must be reported, not left out.
        if sum(marks[text] in (0, 1) for text in texts if text) >= sum(map(bool, texts)) / 2 > 0:
            if odd := [row for row, text in enumerate(texts) if marks[text] not in (0, 1)]:
                raise ClspError(
                    f"The column {heading!r} holds 0 or 1, except for {texts[odd[0]][:40]!r} in "
                    f"{table.at(odd)}. Correct it, or if the columns count votes, name them with "
                    "--candidates-in FIRST:LAST."
                )
            columns.append(column)
        elif any(texts):
            others.append(column)
    counts = [c for c in others if None not in map(layouts.mark, set(table.texts(c)))]
    between = [c for c in others if columns and columns[0] < c < columns[-1]]
    beside = [c for c in counts if columns and c in (columns[0] - 1, columns[-1] + 1)]
    if unsure := between + [c for c in beside if _could_be_counts(table.texts(c))]:
        raise ClspError(
            f"Cannot tell which columns of {table.path} are classes: "
            f"{listing([table.header[c] for c in columns])} hold 0 or 1, and "
            f"{table.header[unsure[0]]!r} among them does not. Name them with --candidates-in."
        )
    return columns


def _could_be_counts(texts: Sequence[str]) -> bool:
    return sum(layouts.mark(text) == 0 for text in texts) > len(texts) / 2


def _of_one_column(
    table: Table,
    column: int,
    options: ReadOptions,
    listed: list[str] | None,
    repeated_names: list[str] | None,
    truth: list[str] | None,
) -> Layout:
    named_like_votes = headings.key(table.header[column]) in headings.VOTES
    is_votes = options.layout == "votes" or bool(
        options.layout is None and repeated_names and named_like_votes
    )
    # Of the true labels only the spellings are used, to tell "sports car" from two labels.
    phrases = listed or set(truth or ())
    spaces = not (is_votes and named_like_votes)
    cells = split_cells(table.column(column), options.separator, phrases, spaces=spaces)
    classes = Classes(listed, options.first_label) if listed else None
    if not is_votes and layouts.are_indicators(cells):
        return layouts.of_indicator_lists(table, column, cells, classes, options.first_label)

    examples: Ints = np.arange(len(cells))
    if repeated_names and options.layout != "sets":
        examples = _join_by_name(table, repeated_names)
        if not is_votes and any(len(cell.labels) > 1 for cell in cells):
            rows = np.flatnonzero(examples == np.bincount(examples).argmax()).tolist()
            raise ClspError(
                f"{repeated_names[rows[0]]!r} is named in {table.at(rows)}. Say --layout votes to "
                "join such rows into one set, or --layout sets to keep them apart."
            )
    elif is_votes:
        raise ClspError("No example has two votes. Name the examples' column with --names-in.")
    return layouts.of_label_cells(table, column, cells, examples, classes, options.first_label)


def _join_by_name(table: Table, names: list[str]) -> Ints:
    if blank := [row for row, name in enumerate(names) if not name]:
        raise ClspError(f"No example is named in {table.at(blank)}. Name one in every row.")
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(plain(name), len(numbers)) for name in names])
