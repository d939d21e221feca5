"""Feature vectors from the columns of a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._core.errors import ClspError
from .._core.inputs import Floats
from .tables.table import Table
from .text import as_number, as_text

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")


def read_vectors(table: Table, columns: Sequence[int]) -> Floats:
    """From a number per column, or from one column of lists."""
    rows: Sequence[Sequence[Any]]
    if len(columns) == 1:
        rows = [_items(value) for value in table.column(columns[0])]
        if uneven := [row for row, items in enumerate(rows) if len(items) != len(rows[0])]:
            raise ClspError(
                f"The first feature vector has {len(rows[0])} numbers, but that is not so in "
                f"{table.at(uneven)}. Give every row the same features."
            )
    else:
        rows = list(zip(*map(table.column, columns), strict=True))
    with suppress(ValueError, TypeError):
        vectors = np.array(rows)
        vectors = vectors if vectors.dtype.kind == "f" else vectors.astype(np.float64)
        if vectors.ndim == 2 and np.isfinite(vectors).all():
            return vectors

    texts = [[as_text(value) for value in row] for row in rows]
    decimal_commas = _has_decimal_commas([text for row in texts for text in row])
    vectors = np.empty((len(rows), len(rows[0])))
    for (row, place), _ in np.ndenumerate(vectors):
        text = texts[row][place]
        number = as_number(text.replace(",", ".") if decimal_commas else text)
        if number is None or not np.isfinite(number):
            heading = table.header[columns[place if len(columns) > 1 else 0]]
            raise ClspError(
                f"The feature {heading!r} in {table.at([row])} is {text[:40]!r}. Write a plain "
                "number, without thousands separators and with one kind of decimal mark."
            )
        vectors[row, place] = number
    return vectors


def _items(value: Any) -> Sequence[Any]:
    if isinstance(value, list | tuple | np.ndarray):
        return value  # type: ignore[return-value]
    text = as_text(value).strip("[]() \n")
    by_commas = ";" not in text and (", " in text or " " not in text)
    return re.split(r"\s*,\s*" if by_commas else r"\s*;\s*|\s+", text)


def _has_decimal_commas(texts: list[str]) -> bool:
    """Not if there are points too, or if every comma could part thousands."""
    return not any("." in text for text in texts) and any(
        "," in text and not _THOUSANDS.fullmatch(text) for text in texts
    )
