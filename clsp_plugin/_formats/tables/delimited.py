"""CSV and TSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import ClspError
from ..options import ReadOptions
from ..text import as_text, defused, followed_by, read_text
from .headings import SEARCHED_ROWS, known_in
from .table import Edits, Grid, Table, of_grid

# On a tie the first wins: commas are the likeliest to be there for another reason.
DELIMITERS = "\t;,|"
_LONGEST_CELL = 2**24


def read(path: Path, options: ReadOptions) -> Table:
    decoded = read_text(path, options.encoding)
    # Fixed-width exports pad with NUL, which Python 3.10's reader refuses.
    raw = io.StringIO(decoded.text.replace("\0", ""), newline="").readlines()
    csv.field_size_limit(_LONGEST_CELL)
    delimiter = max(DELIMITERS, key=lambda one: _fit(raw, one, options))
    # By first line: its cells and its last line, since a quoted cell may hold line breaks.
    grid: dict[int, Sequence[Any]] = {}
    ends: dict[int, int] = {}
    end = 0
    try:
        for cells, last in _rows(raw, delimiter):
            grid[end + 1], ends[end + 1], end = cells, last, last
    except csv.Error as error:
        raise ClspError(
            f"Cannot read line {end + 1} of {path} ({error}). Look for a stray quotation mark."
        ) from error

    def write(file: BinaryIO, edits: Edits, parts: Grid) -> None:
        out, width = raw.copy(), parts.width + 1 if edits.new_heading else 0

        def text(line: int, values: dict[int, Any]) -> str:
            cells, old = list(grid[line]), "".join(raw[line - 1 : ends[line]])
            cells += [""] * (max(width, max(values, default=0) + 1) - len(cells))
            for column, value in values.items():
                cells[column] = "" if value is None else value
            for column in {*edits.label_columns, *(values if edits.new_heading else ())}:
                cells[column : column + 1] = map(defused, cells[column : column + 1])
            return old if cells == grid[line] else _format(cells, delimiter, like=old)

        new = {line: text(line, edits.cells.get(row, {})) for row, line in enumerate(parts.lines)}
        new |= {parts.lines[row]: "" for row in edits.dropped}
        if edits.new_heading:
            new |= {n: text(n, {parts.width: edits.new_heading}) for n in parts.header_lines}
        for line, written in new.items():
            out[line - 1 : ends[line]] = [written, *[""] * (ends[line] - line)]
        copies = [text(parts.lines[row], values) for row, values in edits.copies.items()]
        file.write(decoded.encode(followed_by("".join(out), copies)))

    remark = "" if decoded.encoding.startswith("utf") else f"encoding {decoded.encoding}"
    table = of_grid(path, grid, options, write, remark)
    named = max(place + 1 for place, heading in enumerate(table.header) if heading)
    if long := [i for i, line in enumerate(table.lines) if any(map(as_text, grid[line][named:]))]:
        raise ClspError(
            f"There are more cells than column names in {table.at(long)}. Put quotation marks "
            f"around a cell that holds {delimiter!r}, and name every column, R's row names too."
        )
    return table


def _rows(raw: list[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    reader = csv.reader(raw, delimiter=delimiter, skipinitialspace=True, strict=True)
    return ((cells, reader.line_num) for cells in reader)


def _fit(raw: list[str], delimiter: str, options: ReadOptions) -> tuple[bool, int, int]:
    """A delimiter fits if it brings out known headings, and gives rows of one width."""
    rows = []
    with suppress(csv.Error):
        for cells, _ in islice(_rows(raw, delimiter), 4 * SEARCHED_ROWS):
            rows.append(cells)
    widths = Counter(len(row) for row in rows if any(row))
    known = [(known_in(row, options), len(row)) for row in rows[:SEARCHED_ROWS]]
    most, width = max(known, default=(0, 0))
    if most and width == 1 and len(widths) == 1:  # one column, whose cells nothing splits
        return True, most, widths[1]
    del widths[1]
    most = max((count for count, width in known if width > 1), default=0)
    return most > 0, most, max(widths.values(), default=0)


def _format(cells: list[str], delimiter: str, like: str) -> str:
    body = like.rstrip("\r\n")
    all_quoted = body.startswith('"') and body.count(f'"{delimiter}"') == len(cells) - 1
    line = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if all_quoted else csv.QUOTE_MINIMAL
    csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + like[len(body) :]
