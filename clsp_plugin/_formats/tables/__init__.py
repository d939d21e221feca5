"""Tables in five file formats, behind one interface."""

from pathlib import Path

from ..options import ReadOptions
from . import delimited, json_files, parquet, workbook
from .table import Table

READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), delimited.read),
    **dict.fromkeys((".jsonl", ".ndjson"), json_files.read_lines),
    ".json": json_files.read,
    **dict.fromkeys((".parquet", ".pq"), parquet.read),
    ".xlsx": workbook.read,
}


def read_table(path: Path, options: ReadOptions) -> Table:
    return READERS[path.suffix.lower()](path, options)
