"""Finished measurements, kept so that an interrupted benchmark resumes."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._core.errors import say
from ..._core.files import atomic_write
from ..._core.keys import digest
from ..._plugins.methods import REVISIONS
from ..._search import neighbors

FORMAT_VERSION = 1

Row = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "journal.json"
        self._entries: dict[str, list[Row]] = {}
        # It only saves time, so a damaged one is started afresh.
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._file.read_bytes())
            self._entries = saved["entries"] if saved["format_version"] == FORMAT_VERSION else {}

    def measure(self, title: str, job: Callable[..., list[Row]], *inputs: Any) -> list[Row]:
        """`job(*inputs)`, unless that was done before."""
        key = digest(job.__name__, REVISIONS, neighbors.REVISION, *inputs).hex()
        if key not in self._entries:
            say(title)
            self._entries[key] = job(*inputs)
            saved = {"format_version": FORMAT_VERSION, "entries": self._entries}
            with atomic_write(self._file) as file:
                file.write(json.dumps(saved).encode())
        return self._entries[key]
