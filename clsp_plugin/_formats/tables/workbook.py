"""Excel's xlsx."""

import re
import warnings
from bisect import bisect
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import ClspError, import_extra, listing, suggest
from ..limits import MOST_TABLE_CELLS, MOST_TEXT_BYTES, check_archive, check_cells, opening
from ..options import ReadOptions
from .headings import SEARCHED_ROWS, filled, known_in
from .table import Edits, Grid, Table, of_grid


def read(path: Path, options: ReadOptions) -> Table:
    with opening(path, "an xlsx workbook"):
        check_archive(path, MOST_TEXT_BYTES)
        with closing(_load(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs store wrong ones
            title = _choose_sheet(path, book, options)
            remark = f"sheet {title!r}" if len(book.worksheets) > 1 else ""
            grid: dict[int, Sequence[Any]] = {}
            width = 0
            for line, row in enumerate(book[title].iter_rows(values_only=True), start=1):
                width = max(width, len(row))
                check_cells(path, [line, max(width, 1)], MOST_TABLE_CELLS)
                grid[line] = row

    def write(file: BinaryIO, edits: Edits, parts: Grid) -> None:
        book, lines = _load(path), parts.lines
        sheet = book[title]
        if edits.dropped:
            _freeze_formulas(sheet, _load(path, data_only=True)[title])
        changes = {lines[row]: cells for row, cells in edits.cells.items()}
        for line, (row, cells) in enumerate(edits.copies.items(), start=lines[-1] + 1):
            changes[line] = dict(enumerate(grid[lines[row]])) | cells
        if edits.new_heading:
            changes |= {line: {parts.width: edits.new_heading} for line in parts.header_lines}
        for line, cells in changes.items():
            for column, value in cells.items():
                cell = sheet.cell(line, column + 1)
                cell.value = value
                if isinstance(value, str):
                    cell.data_type = "s"  # or a label that starts with = would be a formula
        _delete_rows(sheet, sorted(lines[row] for row in edits.dropped))
        book.save(file)

    return of_grid(path, grid, options, write, remark)


def _load(path: Path, **options: bool) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions
        return import_extra("openpyxl", "xlsx").load_workbook(path, **options)


def _choose_sheet(path: Path, book: Any, options: ReadOptions) -> str:
    if options.sheet is not None:
        if options.sheet not in book.sheetnames:
            advice = suggest(options.sheet, book.sheetnames)
            raise ClspError(f"{path} has no sheet {options.sheet!r}. {advice}")
        return options.sheet
    fits = {}
    for sheet in book.worksheets:
        top = list(islice(sheet.iter_rows(values_only=True), SEARCHED_ROWS))
        known = max((known_in(row, options) for row in top), default=0)
        fits[sheet.title] = known > 0, known > 1, any(map(filled, top))
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and any(fits[best[0]]):
        raise ClspError(f"{path} has several tables: {listing(best)}. Choose one with --sheet.")
    return best[0]


def _freeze_formulas(sheet: Any, values: Any) -> None:
    """They would point at the wrong rows once some are gone."""
    for cell in chain.from_iterable(sheet.iter_rows()):
        if cell.data_type == "f" and (known := values[cell.coordinate]).value is not None:
            cell.value, cell.data_type = known.value, known.data_type


def _delete_rows(sheet: Any, lines: list[int]) -> None:
    """openpyxl's own would move the rest of the sheet once for every row."""
    if not lines:
        return
    last, right = sheet.max_row, sheet.cell(1, sheet.max_column).column_letter
    for gone, (line, following) in enumerate(zip(lines, [*lines[1:], last + 1], strict=True), 1):
        if following > line + 1:
            sheet.move_range(f"A{line + 1}:{right}{following - 1}", rows=-gone, translate=True)
    sheet.delete_rows(last - len(lines) + 1, len(lines))
    for cell in chain.from_iterable(sheet.iter_rows()):
        if getattr(cell, "hyperlink", None):
            cell.hyperlink.ref = cell.coordinate
    for table in sheet.tables.values():
        for part in filter(None, (table, table.autoFilter)):
            part.ref = re.sub(
                r"\d+", lambda row: str(int(row[0]) - bisect(lines, int(row[0]))), part.ref
            )
