"""CSV, TSV, and text with spaces between its columns."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from ..._util.errors import ClspError
from ..options import ReadOptions
from ..text import as_number, as_text, escape_formula, followed_by, lines_of, read_text
from .headings import SEARCHED_ROWS, known_in
from .table import Edits, Grid, Table, of_grid

# On a tie the first wins: commas are the likeliest to be there for another reason.
DELIMITERS = "\t;,|"
_LONGEST_CELL = 2**24
_MOST_KEPT_CELLS = 8


class _Lines(Mapping[int, list[str]]):
    """Each row's cells, by its first line. A quoted cell may hold line breaks."""

    def __init__(self, path: Path, raw: list[str], delimiter: str, quoting: int) -> None:
        self._raw, self._dialect = raw, (delimiter, quoting)
        self.ends: dict[int, int] = {}
        self._narrow: dict[int, list[str]] = {}
        end = 0
        try:
            for cells, last in _rows(raw, delimiter, quoting):
                # As strings, a wide row of numbers takes ten times its text. It is parsed anew.
                if len(cells) <= _MOST_KEPT_CELLS:
                    self._narrow[end + 1] = cells
                self.ends[end + 1], end = last, last
        except csv.Error as error:
            raise ClspError(
                f"Cannot read line {end + 1} of {path} ({error}). Look for a stray quotation mark."
            ) from error

    def __getitem__(self, line: int) -> list[str]:
        if line in self._narrow:
            return self._narrow[line]
        return next(_rows(self._raw[line - 1 : self.ends[line]], *self._dialect))[0]

    def __iter__(self) -> Iterator[int]:
        return iter(self.ends)

    def __len__(self) -> int:
        return len(self.ends)


def read(path: Path, options: ReadOptions) -> Table:
    decoded = read_text(path, options.encoding)
    # Fixed-width exports pad with NUL, which Python 3.10's reader refuses.
    raw, decoded = lines_of(decoded.text.replace("\0", "")), decoded._replace(text="")
    csv.field_size_limit(_LONGEST_CELL)
    delimiter = _delimiter(raw, options)
    quoting = csv.QUOTE_NONE if _has_stray_quotes(raw, delimiter) else csv.QUOTE_MINIMAL
    has_row_names = _has_row_names(raw, delimiter, quoting)
    if has_row_names:
        raw[0] = '""' * (delimiter == " ") + delimiter + raw[0]
    grid = _Lines(path, raw, delimiter, quoting)
    ends = grid.ends

    def write(file: BinaryIO, edits: Edits, parts: Grid) -> None:
        out, width = raw.copy(), parts.width + 1 if edits.new_heading else 0

        def text(line: int, values: dict[int, Any]) -> str:
            cells, old = list(was := grid[line]), "".join(raw[line - 1 : ends[line]])
            cells += [""] * (max(width, max(values, default=0) + 1) - len(cells))
            for column, value in values.items():
                cells[column] = "" if value is None else str(value)
            for column in {*edits.label_columns, *(values if edits.new_heading else ())}:
                cells[column : column + 1] = map(escape_formula, cells[column : column + 1])
            return old if cells == was else _format(cells, delimiter, quoting, like=old)

        new = {line: text(line, edits.cells.get(row, {})) for row, line in enumerate(parts.lines)}
        new |= {parts.lines[row]: "" for row in edits.dropped}
        if edits.new_heading:
            new |= {n: text(n, {parts.width: edits.new_heading}) for n in parts.header_lines}
        for line, written in new.items():
            out[line - 1 : ends[line]] = [written, *[""] * (ends[line] - line)]
        if has_row_names:
            out[0] = out[0].partition(delimiter)[2]
        copies = [text(parts.lines[row], values) for row, values in edits.copies.items()]
        file.write(decoded.encode(followed_by("".join(out), copies)))

    remark = "" if decoded.encoding.startswith("utf") else f"encoding {decoded.encoding}"
    table = of_grid(path, grid, options, write, remark)
    named = max(place + 1 for place, heading in enumerate(table.header) if heading)
    if long := [i for i, line in enumerate(table.lines) if any(map(as_text, grid[line][named:]))]:
        raise ClspError(
            f"There are more cells than column names in {table.at(long)}. Put quotation marks "
            f"around a cell that holds {delimiter!r}, and name every column."
        )
    return table


def _rows(
    raw: list[str], delimiter: str, quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[tuple[list[str], int]]:
    lines = (line.strip(" \r\n") + "\n" for line in raw) if delimiter == " " else raw
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting
    )
    return ((cells, reader.line_num) for cells in reader)


def _delimiter(raw: list[str], options: ReadOptions) -> str:
    fits = {one: _fit(raw, one, options) for one in DELIMITERS}
    top = [line for line in raw[: 4 * SEARCHED_ROWS] if line.strip()]
    if len(tabs := {line.count("\t") for line in top}) == 1 and 0 not in tabs:
        return "\t"
    # Spaces come last, since they also part the labels of a set, in a file of one column.
    is_one_column = options.candidates_in == "0" or any(any(fit) for fit in fits.values())
    if not is_one_column and _fit(raw, " ", options)[2] >= max(len(top) - 1, 2):
        return " "
    return max(fits, key=fits.__getitem__)


def _has_stray_quotes(raw: list[str], delimiter: str) -> bool:
    """Many programs write TSV without quoting. Every line then has as many tabs as the next."""
    if delimiter != "\t" or len({line.count("\t") for line in raw if line.strip()}) > 1:
        return False
    lines = [line for line in raw if '"' in line]
    try:
        widths = [len(cells) - 1 for cells, _ in _rows(lines, delimiter)]
    except csv.Error:
        return True
    return widths != [line.count("\t") for line in lines]


def _has_row_names(raw: list[str], delimiter: str, quoting: int) -> bool:
    """R names no column for them. With commas it quotes, unlike a set that lacks its quotes."""
    rows = []
    with suppress(csv.Error):
        rows = [cells for cells, _ in islice(_rows(raw, delimiter, quoting), 4 * SEARCHED_ROWS)]
    body = [row for row in rows[1:] if row]
    if len(body) < 2 or {len(row) for row in body} != {len(rows[0]) + 1}:
        return False
    is_full = any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)
    return (
        is_full and (delimiter in "\t " or raw[0].startswith('"')) and as_number(rows[0][0]) is None
    )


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


def _format(cells: list[str], delimiter: str, quoting: Any, like: str) -> str:
    body = like.rstrip("\r\n")
    if quoting == csv.QUOTE_NONE:
        return delimiter.join(cells) + like[len(body) :]
    all_quoted = body.startswith('"') and body.count(f'"{delimiter}"') == len(cells) - 1
    line = io.StringIO()
    quoting = csv.QUOTE_ALL if all_quoted else csv.QUOTE_MINIMAL
    csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + like[len(body) :]
