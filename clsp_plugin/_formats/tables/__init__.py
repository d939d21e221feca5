"""Tables in four file formats, behind one interface."""

from pathlib import Path

from ..options import ReadOptions
from . import delimited, jsonl, parquet, workbook
from .table import Table

READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), delimited.read),
    **dict.fromkeys((".jsonl", ".ndjson"), jsonl.read),
    **dict.fromkeys((".parquet", ".pq"), parquet.read),
    ".xlsx": workbook.read,
}


def read_table(path: Path, options: ReadOptions) -> Table:
    return READERS[path.suffix.lower()](path, options)
