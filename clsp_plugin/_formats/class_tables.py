"""A file with a number for each example and class, like a model's scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._data.annotations import NO_VOTE
from .._data.inputs import to_numpy
from .._util.errors import ClspError, listing
from . import arrays, tables
from .arrays import bundle as known
from .classes import Classes
from .numbers import read_vectors
from .options import ReadOptions
from .reading import require_format
from .roles import name_column
from .tables.table import Table
from .text import DASHES, MISSING, unescape_formula


def read_class_table(
    path: Path, array: str, classes: Classes, row_names: Sequence[str] | None
) -> tuple[Any, bool]:
    """The table, and whether its rows were matched by name.

    It is in the order of `classes` and `row_names`, wherever the file names its own.
    `array` is its name in a file that has several. Annotations have a column per voter instead.
    """
    require_format(path, tables.READERS, arrays.READERS)
    are_votes = array == known.ANNOTATIONS
    if path.suffix.lower() in arrays.READERS:
        bundle = arrays.read_bundle(path)
        only = bundle.names[0] if len(bundle.names) == 1 else None
        values = bundle.load(only or bundle.require(None, [array], f"Call it {array!r}."))
        headings = bundle.texts(bundle.find(None, known.CLASSES))
        names = bundle.texts(bundle.find(None, known.NAMES))
        if are_votes and headings:
            values = _renumbered(values, _places(path, headings, classes))
    else:
        table = tables.read_table(path, ReadOptions())
        name = name_column(table, None)
        columns = [column for column in range(len(table.header)) if column != name]
        named = [c for c in columns if classes.named(table.header[c]) is not None]
        columns = named if not are_votes and len(named) == len(classes.names) else columns
        headings = [table.header[column] for column in columns]
        rows = range(len(table.lines))
        values = (
            _votes(table, columns, classes) if are_votes else read_vectors(table, columns, rows)
        )
        names = None if name is None else table.texts(name)
    if not are_votes and headings and values.ndim == 2 and values.shape[1] == len(headings):
        values = values[:, _places(path, headings, classes)]
    if names and row_names:
        return values[_rows(path, names, row_names)], True
    return values, False


def _votes(table: Table, columns: list[int], classes: Classes) -> Any:
    cells = [[*map(unescape_formula, table.texts(column))] for column in columns]
    lines = {text: line for voter in cells for line, text in enumerate(voter)}
    absent = {text for text in ("", "-1", "-1.0", *MISSING, *DASHES) if classes.named(text) is None}
    places = classes.places([x for x in lines if x not in absent], lambda x: table.at([lines[x]]))
    return np.array([[places.get(text, NO_VOTE) for text in voter] for voter in cells]).T


def _renumbered(votes: Any, own_numbers: list[int]) -> Any:
    """`own_numbers` has the file's number for each of our classes."""
    given = to_numpy(votes).astype(np.float64)
    # A vote for a class that we lack stays out of range, and is refused as such.
    ours = np.where(given >= 0, len(own_numbers), given)
    for number, own in enumerate(own_numbers):
        ours[given == own] = number
    return ours


def _is_number(heading: str) -> bool:
    return not any(map(str.isalpha, heading))


def _places(path: Path, headings: list[str], classes: Classes) -> list[int]:
    """The column of each class. If either side has only numbers, they go by position."""
    found = {classes.named(heading): column for column, heading in enumerate(headings)}
    missing = [name for place, name in enumerate(classes.names) if place not in found]
    if not missing:
        return [found[place] for place in range(len(classes.names))]
    if all(map(_is_number, headings)) or all(map(_is_number, classes.names)):
        return list(range(len(headings)))
    raise ClspError(f"{path} has no column for {listing(missing)}. Head each with its class.")


def _rows(path: Path, names: list[str], wanted: Sequence[str]) -> Any:
    if names == list(wanted):
        return slice(None)
    places = {name: row for row, name in enumerate(names)}
    if len(places) < len(names):
        raise ClspError(f"{path} names some examples twice. Give each one row.")
    if missing := [name for name in wanted if name not in places]:
        raise ClspError(f"{path} has no row for {listing(missing)}. Name them as the input does.")
    return np.array([places[name] for name in wanted])
