"""The reading in which each column of zeros and ones is a class."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from ..._core.errors import ClspError
from ..._core.voters import MOST_EMPTY_ROWS
from ..layouts import mark
from ..tables import headings
from ..tables.table import Table
from ..text import as_number, fold
from .content import numbers_in
from .proposal import Fit, Proposal, Question


def is_binary(table: Table, column: int) -> bool:
    def are_marks(texts: list[str]) -> bool:
        return all(mark(text) in (-1, 0, 1) for text in set(texts))

    return are_marks(table.sample_texts(column)) and are_marks(table.texts(column))


def by_marks(question: Question) -> Iterator[Proposal]:
    """The run of columns that hold zeros and ones."""
    table, columns, slips = question.table, [], []
    for column in question.free:
        marks = [mark(text) in (-1, 0, 1) for text in table.sample_texts(column) if text]
        if 2 * sum(marks) < len(marks) or not any(table.texts(column)):
            continue
        if is_binary(table, column):
            columns.append(column)
        elif headings.key(table.header[column]) not in headings.TRUE:
            slips.append(column)
    every = sorted(columns + slips)
    if len(every) < 2:
        return
    run = [column for column in question.free if every[0] <= column <= every[-1]]
    if slips:
        _refuse_slips(table, slips)  # any others are numbers, and offered as counts or votes
    elif between := [c for c in run if c not in columns and any(table.sample_texts(c))]:
        doubt = (
            f"Cannot tell which columns of {table.path} are classes: {table.header[between[0]]!r} "
            "stands among those of 0 and 1, and holds something else."
        )
        sides = (list(side) for is_marks, side in groupby(run, columns.__contains__) if is_marks)
        yield from (Proposal("columns", side, doubt=doubt) for side in sides if len(side) > 1)
    else:
        yield from _of_marks(question, columns)


def _refuse_slips(table: Table, slips: list[int]) -> None:
    for column in slips:
        texts = table.texts(column)
        if odd := [row for row, text in enumerate(texts) if mark(text) is None]:
            raise ClspError(
                f"The column {table.header[column]!r} holds 0 or 1, except for "
                f"{texts[odd[0]][:40]!r} in {table.at(odd)}. Correct it, or name the candidates' "
                "columns with --candidates-in FIRST:LAST."
            )


def _of_marks(question: Question, columns: list[int]) -> Iterator[Proposal]:
    table = question.table
    marks = np.array([[mark(text) for text in table.sample_texts(column)] for column in columns]).T
    beside = [c for c in (columns[0] - 1, columns[-1] + 1) if c in question.free]
    # Rare classes have no count above 1, and the common ones beside them would be left out.
    if not (marks > 0).any(axis=1).all() and any(numbers_in(table, c) is not None for c in beside):
        return
    if has_three_states(Counter(text for c in columns for text in table.sample_texts(c))):
        doubt = f"{table.path} holds 0, 1 and a third value, which could be votes or marks."
        yield from (Proposal(layout, columns, doubt=doubt) for layout in ("voters", "columns"))
        return
    if np.mean(~(marks > 0).any(axis=1)) > MOST_EMPTY_ROWS:
        doubt = f"Many rows of {table.path} hold only 0: no label, or votes for the class 0."
        yield from (Proposal(layout, columns, doubt=doubt) for layout in ("columns", "voters"))
        return
    classes = list(columns)
    for end in (0, -1):
        while len(classes) > 2 and _is_flag(table, classes[end], columns):
            classes.pop(end)
    if classes == columns:
        yield Proposal("columns", columns, Fit.MARKS)
        return
    flag = next(column for column in columns if column not in classes)
    doubt = f"{table.header[flag]!r} in {table.path} holds 0 or 1 too, but may be no class."
    yield from (Proposal("columns", some, doubt=doubt) for some in (classes, columns))


def has_three_states(texts: Counter[str]) -> bool:
    """Beside 0 and 1, -1 or many an empty cell: two classes, and no vote."""
    numbers = set(map(as_number, texts))
    return 0 in numbers and (-1 in numbers or texts[""] > texts.total() / 20)


def _is_flag(table: Table, column: int, columns: list[int]) -> bool:
    """Like is_train: by its name, by lacking the others' prefix, or by being set in one block."""
    prefixes = [re.match(r"(.*?[_:=. ])?", fold(table.header[c]))[0] for c in columns]  # type: ignore[index]
    own, (usual, count) = prefixes[columns.index(column)], Counter(prefixes).most_common(1)[0]
    if own != usual and (own in ("is_", "has_", "is ") or (usual and count > 0.6 * len(columns))):
        return True
    if headings.FLAG.fullmatch(headings.key(table.header[column])):
        return True
    switches = [
        np.count_nonzero(np.diff([mark(t) == 1 for t in table.texts(c)]))
        for c in (column, columns[len(columns) // 2])
    ]
    is_used = any(mark(text) == 1 for text in set(table.texts(column)))
    return bool(is_used and switches[0] <= 1 and switches[1] > 10)
