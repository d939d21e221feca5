"""The table of rows to check by eye: written empty, and read back filled in."""

import csv
import io
from pathlib import Path

import numpy as np

from .._core.errors import ClspError
from .._core.files import atomic_write
from .._core.verified import NO_CLASS, Verified
from . import tables
from .classes import Classes
from .options import ReadOptions
from .reading import require_format
from .source import Source
from .tables import headings
from .tables.table import Table
from .text import as_number, defused, fold, plain, undefused

NONE_OF_THEM = "none"


def write_sample(path: Path, source: Source, rows: list[int]) -> None:
    text, sets = io.StringIO(), source.sets
    writer = csv.writer(text)
    writer.writerow(["row", *["name"] * bool(source.names), "candidates", "true label"])
    for row in rows:
        labels = sets.labels[sets.span(slice(row, row + 1))]
        name = [defused(source.names[row])] if source.names else []
        writer.writerow(
            [row, *name, defused("; ".join(source.classes.names[c] for c in labels)), ""]
        )
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # Excel needs the mark


def read_verified(
    path: Path, rows: int, names: list[str] | None, classes: Classes, confidence: float
) -> Verified:
    """Of a data set with that many `rows`, perhaps with `names` for them."""
    require_format(path, tables.READERS)
    table = tables.read_table(path, ReadOptions())
    column = table.find(None, ("verified label", *headings.TRUE))
    if column is None:
        raise ClspError(f"{path} has no column 'true label'. `clsp sample` writes one to fill in.")
    labels = [undefused(text) for text in table.texts(column)]
    if blank := [row for row, label in enumerate(labels) if not label]:
        raise ClspError(
            f"There is no true label in {table.at(blank)}. Leaving out hard rows would void the "
            f"guarantee, so fill in every one; write '{NONE_OF_THEM}' where no class is right."
        )
    named = [x for x in labels if fold(x) != NONE_OF_THEM or classes.named(x) is not None]
    places = classes.places(dict.fromkeys(named), lambda x: table.at([labels.index(x)]))
    truth: dict[int, int] = {}
    for line, (row, label) in enumerate(zip(_rows(table, rows, names), labels, strict=True)):
        if truth.setdefault(row, places.get(label, NO_CLASS)) != places.get(label, NO_CLASS):
            raise ClspError(f"Row {row} gets a second label in {table.at([line])}. Keep one.")
    return Verified(np.array(list(truth)), np.array(list(truth.values())), confidence)


def _rows(table: Table, count: int, known_names: list[str] | None) -> list[int]:
    row_column, name_column = table.find(None, headings.ROW), table.find(None, headings.NAMES)
    ours = list(map(_name_key, known_names or ()))
    names = (
        list(map(_name_key, table.texts(name_column))) if name_column is not None and ours else []
    )
    if row_column is not None:
        numbers = [as_number(text) for text in table.texts(row_column)]
        rows = [int(n) if n is not None and n % 1 == 0 else -1 for n in numbers]
    elif names and len(set(ours)) == len(ours):
        places = {name: row for row, name in enumerate(ours)}
        rows = [places.get(name, -1) for name in names]
    else:
        raise ClspError(f"{table.path} needs a column 'row', as `clsp sample` writes it.")
    bad = [
        line
        for line, row in enumerate(rows)
        if not 0 <= row < count or (names and names[line] != ours[row])
    ]
    if bad:
        raise ClspError(
            f"The examples in {table.at(bad)} are not the input's. Rows count from 0 to "
            f"{count - 1}, in the order that the input had when the sample was drawn."
        )
    return rows


def _name_key(name: str) -> str | float:
    """A spreadsheet turns the name 007 into 7."""
    number = as_number(name)
    return plain(undefused(name)) if number is None else number
