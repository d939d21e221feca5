"""In a table with a row per vote: which column says what each vote is about."""

from collections.abc import Collection

import numpy as np

from .._core.inputs import Ints
from .tables.table import Table
from .text import plain

# Cohen's kappa between two votes on one example.
_LEAST_AGREEMENT = 0.05
_MOST_COLUMNS = 80


def groups(table: Table, column: int) -> Ints:
    """Each row's group of equal texts, numbered in order of appearance. Blank ones stand alone."""
    texts = table.texts(column)
    keys = {text: plain(text) for text in set(texts)}
    numbers: dict[str | int, int] = {}
    return np.array(
        [numbers.setdefault(keys[t] or row, len(numbers)) for row, t in enumerate(texts)]
    )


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


def possible_names(
    table: Table, vote: int, taken: Collection[int | None]
) -> list[tuple[float, int]]:
    """The columns within whose groups the votes agree, but not always. The best come first."""
    labels, found, seen = groups(table, vote), [], set()
    for column in range(min(len(table.header), _MOST_COLUMNS)):
        if column == vote or column in taken or has_few_values(codes := groups(table, column)):
            continue
        is_grouping = 3 * (codes.max() + 1) <= 2 * len(codes) and codes.tobytes() not in seen
        if is_grouping and _LEAST_AGREEMENT < (kappa := agreement(codes, labels)) < 1:
            seen.add(codes.tobytes())
            found.append((kappa, column))
    return sorted(found, reverse=True)
