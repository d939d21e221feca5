"""JSON Lines."""

import io
import json
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import ClspError
from ..options import ReadOptions
from ..text import read_text
from .table import Edits, Table


def read(path: Path, options: ReadOptions) -> Table:
    decoded = read_text(path, options.encoding)
    raw = io.StringIO(decoded.text, newline="").readlines()
    lines = [number for number, line in enumerate(raw, start=1) if line.strip()]
    objects = [_parse(raw[line - 1], f"Line {line} of {path}") for line in lines]
    header = list(dict.fromkeys(name for one in objects for name in one))

    def write(file: BinaryIO, edits: Edits) -> None:
        out = raw.copy()
        for row, cells in edits.cells.items():
            old = raw[lines[row] - 1]
            changed = objects[row] | {header[column]: value for column, value in cells.items()}
            ending = old[len(old.rstrip("\r\n")) :]
            out[lines[row] - 1] = json.dumps(changed, ensure_ascii="\\u" in old) + ending
        for row in edits.dropped:
            out[lines[row] - 1] = ""
        file.write(decoded.encode("".join(out)))

    return Table(path, header, lines, lambda i: [one.get(header[i]) for one in objects], write)


def _parse(line: str, where: str) -> dict[str, Any]:
    advice = 'Write one object on each line, like {"name": "a.png", "candidates": ["cat", "dog"]}.'
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise ClspError(f"{where} is not JSON by itself ({reason}). {advice}") from error
    if not isinstance(value, dict):
        raise ClspError(f"{where} is not a JSON object. {advice}")
    return value
