"""Labels that people have fixed by hand, in the files that the review page saves."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._core.errors import ClspError, listing
from .._core.sets import Sets
from .._core.verified import Verified
from . import tables
from .checked_rows import CORRECTED, as_classes, row_numbers, rows_by_name, set_text
from .classes import Classes
from .options import ReadOptions
from .reading import require_format
from .tables import headings
from .tables.table import Table
from .text import fold, undefused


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
    # In a copy of best-labels.csv, the column "label" is the model's own.
    is_ours = table.find(None, ["probability"]) is not None
    column = table.find(None, (CORRECTED, "correction", *(() if is_ours else headings.TRUE)))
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
    # Without names, only its set can show that a row is still where it was.
    column = table.find(None, ["candidates"]) if table.find(None, ["removed"]) is None else None
    listed = None if column is None else [fold(undefused(text)) for text in table.texts(column)]
    return [
        row
        if 0 <= row < len(sets)
        and (not listed or listed[line] == fold(set_text(sets, row, classes.names)))
        else f"row {row}"
        for line, row in enumerate(row_numbers(table, names))
    ]
