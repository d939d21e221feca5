"""Labels as a CSV file that a spreadsheet opens properly."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._formats.text import escape_formula
from .._util.files import atomic_write

# A spreadsheet's cell holds 32,767 characters.
_LONGEST_CELL = 32_000


def write_labels(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    with atomic_write(path) as file:
        # Excel needs the mark to read UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        writer = csv.writer(text)
        writer.writerow(columns)
        writer.writerows(zip(*map(_cells, columns.values()), strict=True))
        text.flush()
        text.detach()


def _cells(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return ("" if value != value else f"{value:.4f}" for value in values.tolist())
    return (escape_formula(_text(value)[:_LONGEST_CELL]) for value in values)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{label} ({round(count, 1):g})" for label, count in value.items())
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return "" if value is None else str(value)
