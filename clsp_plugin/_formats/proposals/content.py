"""The readings that the cells alone make possible. They are offered, and never taken unasked."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from ..._core.voters import looks_like_class_numbers
from .. import grouping
from ..tables import headings
from ..tables.table import Table
from ..text import DASHES, MISSING, as_number
from .proposal import Proposal, Question


def by_content(question: Question) -> list[Proposal]:
    """What the cells alone make possible, the likeliest first."""
    return [*_votes(question), *_lists(question), *_runs_of_columns(question)]


def numbers_in(table: Table, column: int) -> list[float] | None:
    """With NaN for an empty cell. None unless it could count votes or classes."""
    texts = table.sample_texts(column)
    values = [
        np.nan if t in {"", *MISSING, *DASHES} else as_number(t.replace(",", ".")) for t in texts
    ]
    given = [value for value in values if value == value]
    is_index = (
        len(given) > 5 and len(set(given)) == len(given) and not any((v or 0) % 1 for v in given)
    )
    if None in given or is_index or min(given, default=0) < -1:  # type: ignore[type-var, operator]
        return None
    return values  # type: ignore[return-value]


def _runs_of_columns(question: Question) -> Iterator[Proposal]:
    table = question.table
    others = ("label", "target", "class")
    free = [c for c in question.free if not headings.is_no_class(table.header[c], *others)]
    numbers = {column: numbers_in(table, column) for column in free}
    for run in _runs([column for column in free if numbers[column] is not None]):
        matrix = np.array([numbers[column] for column in run]).T
        for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
            if len(run) > 2 and np.allclose(matrix[:, end], matrix[:, rest].sum(axis=1)):  # a total
                run, matrix = run[rest], matrix[:, rest]
        if np.isfinite(matrix).any():
            layouts = ["columns"] if np.nanmin(matrix) >= 0 else []
            if not np.nansum(matrix % 1) and (np.ptp(np.nansum(matrix, axis=1)) or not layouts):
                layouts.insert(0 if looks_like_class_numbers(matrix) else 1, "voters")
            yield from (Proposal(layout, run) for layout in layouts)

    words = {c: set(table.sample_texts(c)) - {""} for c in free if numbers[c] is None}
    few = [c for c in words if 0 < len(words[c]) <= max(len(table.sample(c)) // 2, 2)]
    for run in _runs(
        [c for c in few if any(words[c] & words[o] for o in (c - 1, c + 1) if o in few)]
    ):
        yield Proposal("voters", run)


def _runs(columns: list[int]) -> list[list[int]]:
    """Of at least two adjacent ones, the longest first."""
    runs = groupby(enumerate(columns), lambda pair: pair[1] - pair[0])
    return sorted(
        (r for _, run in runs if len(r := [c for _, c in run]) > 1), key=len, reverse=True
    )


def _lists(question: Question) -> Iterator[Proposal]:
    for column in question.free:
        texts = [text for text in question.table.sample_texts(column) if as_number(text) is None]
        cells = [re.findall(r"\w+", text) for text in texts if text]
        words = Counter(word for cell in cells for word in cell)
        distinct = len(set(map(tuple, cells)))
        if (
            len(set(map(len, cells))) > 1
            and words.total() > 3 * len(words)
            and distinct >= len(words)
        ):
            yield Proposal("votes" if question.names_repeat else "sets", [column])


def _votes(question: Question) -> Iterator[Proposal]:
    table, found = question.table, []
    voter, most = table.find(None, headings.VOTERS), min(max(len(table.lines) // 5, 10), 1000)
    free = (c for c in question.free if not headings.is_no_class(table.header[c]))
    for vote in islice((c for c in free if 1 < len(set(table.sample_texts(c))) <= most), 30):
        if grouping.groups(table, vote).max() < most:
            found += [(*pair, vote) for pair in grouping.possible_names(table, vote, voter)[:2]]
    # Where some votes agree, those that do not are no votes.
    least = min(max((kappa for kappa, _, _ in found), default=0) / 2, 0.05) - 0.01
    found.sort(key=lambda one: (-round(one[0], 1), -one[2]))
    return (
        Proposal("votes", [vote], name=name)
        for kappa, name, vote in found
        if kappa > least or least < 0
    )
