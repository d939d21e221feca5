"""Labels that people have fixed by hand, in the files that the review page saves."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core.errors import ClspError, listing
from .._core.sets import Sets
from .._core.verified import Verified
from . import tables
from .checked_rows import CORRECTED, as_classes, require_same_sets, row_numbers, rows_by_name
from .classes import Classes
from .options import ReadOptions
from .reading import require_format
from .tables import headings
from .tables.table import Table

_HEADINGS = (CORRECTED, "corrected labels", "corrected", "correction", "correct label")


def read_corrections(
    paths: Sequence[Path], sets: Sets, names: list[str] | None, classes: Classes
) -> tuple[Verified, list[str]]:
    """And warnings about the answers that cannot be used."""
    answers: dict[int, dict[int, str]] = defaultdict(dict)
    warnings = []
    for path in paths:
        require_format(path, tables.READERS)
        table = tables.read_table(path, ReadOptions())
        labels = as_classes(table, _label_column(table), classes)
        rows, unknown = _rows(table, sets, names, classes), []
        for line, label in labels.items():
            if isinstance(row := rows[line], int):
                answers[row].setdefault(label, path.name)
            else:
                unknown.append(row)
        if unknown and len(unknown) == len(labels):
            raise ClspError(
                f"{path} is not about this input, which lacks {listing(unknown, 5)}. Use the "
                "corrections that were saved for it."
            )
        if unknown:
            warnings.append(f"{path.name} corrects rows that the input lacks: {listing(unknown)}.")
        if not labels:
            warnings.append(f"{path.name} holds no answer.")

    def conflict(row: int) -> str:
        said = (f"{classes.names[c] if c >= 0 else 'none'} in {f}" for c, f in answers[row].items())
        return f"{names[row] if names else f'row {row}'} ({', '.join(said)})"

    if conflicts := [conflict(row) for row in answers if len(answers[row]) > 1]:
        warnings.append(
            f"The corrections conflict, so these rows stay as they were: {listing(conflicts)}."
        )
    agreed = sorted((row, *found) for row, found in answers.items() if len(found) == 1)
    return Verified(*np.array(agreed, np.int64).reshape(-1, 2).T), warnings


def _label_column(table: Table) -> int:
    column = table.find(None, (*_HEADINGS, *headings.CERTAINLY_TRUE))
    # Beside other columns, "label" may be the model's own, as in a copy of best-labels.csv.
    if column is None and len(table.header) == 2:
        column = table.find(None, headings.TRUE)
    if column is None:
        raise ClspError(
            f"{table.path} has no column {CORRECTED!r}. Add one, filled in for the rows that you "
            "have checked, or save the answers from the page of `clsp review`."
        )
    return column


def _rows(table: Table, sets: Sets, names: list[str] | None, classes: Classes) -> list[int | str]:
    """For each line its row, or else what the line calls it."""
    if (found := rows_by_name(table, names)) is not None:
        return found
    require_same_sets(table, rows := row_numbers(table, names), sets, classes)
    return [row if 0 <= row < len(sets) else f"row {row}" for row in rows]
