"""In a table with a row per vote: which column says what each vote is about."""

import numpy as np

from .._data.inputs import Ints
from .tables import headings
from .tables.table import Table
from .text import plain

# Cohen's kappa between two votes on one example.
_CLEAR_AGREEMENT = 0.15
_MOST_COLUMNS = 80


def groups(table: Table, column: int) -> Ints:
    """Each row's group of equal texts, numbered in order of appearance. Blank ones stand alone."""
    if column in table.groups:
        return table.groups[column]
    texts = table.texts(column)
    keys = {text: plain(text) for text in set(texts)}
    numbers: dict[str | int, int] = {}
    codes = [numbers.setdefault(keys[text] or row, len(numbers)) for row, text in enumerate(texts)]
    return table.groups.setdefault(column, np.array(codes))


def has_few_values(codes: Ints) -> bool:
    """Like a split, or the name of the task: too few to be the examples."""
    count = int(codes.max()) + 1
    return (count == 1 and len(codes) > 3) or (count < 10 and len(codes) > 10 * count)


def pairs_within(*columns: Ints) -> int:
    """The ordered pairs of rows that are equal in all these columns."""
    joint = np.ravel_multi_index(columns, [int(codes.max()) + 1 for codes in columns])
    counts = np.unique(joint, return_counts=True)[1]
    return int((counts * (counts - 1)).sum())


def agreement(examples: Ints, labels: Ints) -> float:
    chance = pairs_within(labels) / max(len(labels) * (len(labels) - 1), 1)
    observed = pairs_within(examples, labels) / max(pairs_within(examples), 1)
    return (observed - chance) / (1 - chance) if chance < 1 else 0.0


def possible_names(table: Table, vote: int, voter: int | None) -> list[tuple[float, int]]:
    """The columns that group the rows as examples would, with how well their votes agree."""
    columns = {
        c: groups(table, c) for c in range(min(len(table.header), _MOST_COLUMNS)) if c != vote
    }
    labels, rows = groups(table, vote), len(table.lines)
    repeating = {c: codes for c, codes in columns.items() if 3 * (codes.max() + 1) <= 2 * rows}
    voters = repeating if voter is None else {voter: groups(table, voter)}
    if voter is not None and agreement(voters[voter], labels) > 0.9:
        return []  # it tells about the voter, like a country
    found: dict[bytes, tuple[float, int]] = {}
    for column, codes in repeating.items():
        if column == voter or has_few_values(codes) or 4 * (codes.max() + 1) ** 2 < rows:
            continue
        is_named = headings.is_no_class(table.header[column])
        if "" in table.texts(column) or (codes.max() <= labels.max() < 50 and not is_named):
            continue
        # Each voter sees an example about once.
        has_voters = any(
            pairs_within(codes, one) < rows / 5 for c, one in voters.items() if c != column
        )
        kappa = agreement(codes, labels)
        if kappa < 1 and (has_voters or (voter is None and kappa > _CLEAR_AGREEMENT)):
            found.setdefault(codes.tobytes(), (kappa, column))
    return sorted(found.values(), reverse=True)
