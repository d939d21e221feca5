"""JSON Lines."""

import io
import json
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import ClspError
from ..options import ReadOptions
from ..text import followed_by, read_text
from .table import Edits, Table


def read(path: Path, options: ReadOptions) -> Table:
    decoded = read_text(path, options.encoding)
    raw = io.StringIO(decoded.text, newline="").readlines()
    lines = [number for number, line in enumerate(raw, start=1) if line.strip()]
    objects = [_parse(raw[line - 1], f"Line {line} of {path}") for line in lines]
    header = list(dict.fromkeys(name for one in objects for name in one))

    def write(file: BinaryIO, edits: Edits) -> None:
        out, keys = raw.copy(), [*header, edits.new_heading]

        def text(row: int, cells: dict[int, Any]) -> str:
            old = raw[lines[row] - 1]
            changed = objects[row] | {keys[column]: value for column, value in cells.items()}
            return json.dumps(changed, ensure_ascii="\\u" in old) + old[len(old.rstrip("\r\n")) :]

        for row, cells in edits.cells.items():
            out[lines[row] - 1] = text(row, cells)
        for row in edits.dropped:
            out[lines[row] - 1] = ""
        copies = [text(row, cells) for row, cells in edits.copies.items()]
        file.write(decoded.encode(followed_by("".join(out), copies)))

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
