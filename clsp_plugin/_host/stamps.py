"""What is known about who last wrote a script's output file. It is kept in the cache."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .._util.files import cache_dir


def _stamp_file(kind: str, path: Path) -> Path:
    return cache_dir() / "outputs" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.{kind}"


def write(kind: str, path: Path, text: str) -> None:
    """A stamp that gets lost only makes a later run more careful."""
    with suppress(OSError):
        (file := _stamp_file(kind, path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def read(kind: str, path: Path) -> str | None:
    with suppress(OSError):
        return _stamp_file(kind, path).read_text()
    return None


def _state(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_mtime_ns} {facts.st_size}"


def note_as_pruned(path: Path) -> None:
    with suppress(OSError):
        write("pruned", path, _state(path))


def is_pruned(path: Path) -> bool:
    """Whether a pruned run wrote this file, and nothing has since."""
    return read("pruned", path) == _state(path)
