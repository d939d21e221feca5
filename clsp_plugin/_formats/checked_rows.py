"""What the tables of verified rows and of corrections share: which row, and which class."""

from collections import Counter
from collections.abc import Sequence

from .._core.errors import ClspError
from .._core.sets import Sets
from .._core.verified import NO_CLASS, says_no_class
from .classes import Classes
from .tables import headings
from .tables.table import Table
from .text import as_number, fold, plain, undefused

TRUE, CORRECTED = "true label", "corrected label"


def set_text(sets: Sets, row: int, class_names: Sequence[str]) -> str:
    return "; ".join(class_names[label] for label in sets.labels[sets.span(slice(row, row + 1))])


def as_classes(table: Table, column: int, classes: Classes) -> dict[int, int]:
    """By line, for those that are filled in."""
    labels = [undefused(text) for text in table.texts(column)]
    named = [
        x for x in labels if x and (classes.named(x) is not None or not says_no_class(fold(x)))
    ]
    places = classes.places(dict.fromkeys(named), lambda x: table.at([labels.index(x)]))
    return {line: places.get(label, NO_CLASS) for line, label in enumerate(labels) if label}


def rows_by_name(table: Table, names: list[str] | None) -> list[int | str] | None:
    """For each line its row, or else its name. None unless names tell the rows apart."""
    column = table.find(None, headings.NAMES)
    exact = {plain(name): row for row, name in enumerate(names or ())}
    if column is None or not names or len(exact) < len(names):
        return None
    keys = Counter(map(_name_key, names))
    loose = {key: row for row, name in enumerate(names) if keys[key := _name_key(name)] == 1}
    return [
        exact.get(plain(text), loose.get(_name_key(text), text))
        for text in map(undefused, table.texts(column))
    ]


def row_numbers(table: Table, names: list[str] | None) -> list[int]:
    """-1 where it is no number, or the row has another name."""
    column, name_column = table.find(None, headings.ROW), table.find(None, headings.NAMES)
    if column is None and not names:
        column = name_column  # as in the best labels of rows that have no names
    if column is None:
        raise ClspError(f"{table.path} needs a column 'row', as `clsp sample` writes it.")
    numbers = [as_number(text) for text in table.texts(column)]
    rows = [int(n) if n is not None and n % 1 == 0 else -1 for n in numbers]
    if not names or name_column is None:
        return rows
    return [
        row if 0 <= row < len(names) and _name_key(names[row]) == _name_key(undefused(text)) else -1
        for row, text in zip(rows, table.texts(name_column), strict=True)
    ]


def require_same_sets(table: Table, rows: Sequence[int], sets: Sets, classes: Classes) -> None:
    """Without names, only its set can show that a row is still where it was.

    One misfit condemns the table, since other rows that have moved will fit by chance.
    """
    listed, removed = (table.find(None, [heading]) for heading in ("candidates", "removed"))
    if listed is None:
        return

    def labels(text: str) -> set[int | str]:
        parts = filter(None, map(str.strip, undefused(text).split(";")))
        return {fold(x) if (place := classes.named(x)) is None else place for x in parts}

    def fits(row: int, kept: str, gone: str | None) -> bool:
        own = labels(set_text(sets, row, classes.names))
        if gone is None:
            return own == labels(kept)
        # Best labels list the set after pruning, to which one label may have been added.
        both = labels(kept) | labels(gone)
        return labels(gone) <= own <= both and len(both - own) <= 1

    gone = [None] * len(rows) if removed is None else table.texts(removed)
    lines = enumerate(zip(rows, table.texts(listed), gone, strict=True))
    if moved := [line for line, cells in lines if 0 <= cells[0] < len(sets) and not fits(*cells)]:
        raise ClspError(
            f"The candidates in {table.at(moved)} are not those of the input's rows, which have no "
            "names to be found by. Put the input back in its earlier order. If you have only "
            f"changed its labels, delete the column 'candidates' from {table.path.name}."
        )


def _name_key(name: str) -> str | float:
    """A spreadsheet turns the name 007 into 7."""
    number = as_number(name)
    return plain(name) if number is None else number
