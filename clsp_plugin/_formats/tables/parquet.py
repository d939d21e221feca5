"""Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import import_extra
from ..limits import MOST_TABLE_CELLS, check_cells, check_unpacked, opening
from ..options import ReadOptions
from .table import Edits, Table


def read(path: Path, options: ReadOptions) -> Table:
    arrow, parquet = (import_extra(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))
    with opening(path, "a Parquet file"):
        about = parquet.read_metadata(path)
        check_cells(path, [about.num_rows], MOST_TABLE_CELLS)
        groups = [about.row_group(i) for i in range(about.num_row_groups)]
        chunks = [group.column(i) for group in groups for i in range(about.num_columns)]
        # Runs of one value take almost no bytes until they are read.
        check_unpacked(path, sum(max(c.total_uncompressed_size, c.num_values) for c in chunks))
        table = parquet.ParquetFile(path).read()

    def column(index: int) -> Sequence[Any]:
        values = table.column(index)
        inner = getattr(values.type, "value_type", values.type)
        # Feature vectors are too many numbers for Python lists.
        is_vectors = inner != values.type and arrow.types.is_floating(inner)
        return values.to_numpy() if is_vectors else values.to_pylist()

    def write(file: BinaryIO, edits: Edits) -> None:
        out = table.take([*range(len(table)), *edits.copies]) if edits.copies else table
        changes = edits.cells | dict(enumerate(edits.copies.values(), start=len(table)))
        if edits.new_heading:
            kind = table.field(edits.label_columns[0]).type
            out = out.append_column(edits.new_heading, arrow.nulls(len(out), kind))
        for index in {index for cells in changes.values() for index in cells}:
            values, field = out.column(index).to_pylist(), out.field(index)
            for row, cells in changes.items():
                values[row] = cells.get(index, values[row])
            out = out.set_column(index, field, arrow.array(values, field.type))
        if edits.dropped:
            out = out.filter([row not in edits.dropped for row in range(len(out))])
        parquet.write_table(out, file)

    return Table(path, table.column_names, range(1, len(table) + 1), column, write)
