"""Notice that a file which a comparison reads has changed between its trainings."""

import hashlib
from pathlib import Path
from typing import Any

from ..._core.options import OPTIONS
from ..._host.flags import SOURCES
from ..._host.local import is_file_name
from ..._supply.names import SourceName

_BLOCK = 2**24


def fingerprints(options: dict[str, Any]) -> dict[str, str]:
    """By option. Copying or touching a file changes none."""
    found = {}
    for name, value in options.items():
        if name in SOURCES:
            paths = SourceName.parse(value).paths
        elif OPTIONS[name].parse is Path or (name == "adapter" and is_file_name(value)):
            paths = [*map(Path, value if OPTIONS[name].repeats else [value])]
        else:
            continue
        found[name] = hashlib.sha256(repr([*map(_of_path, paths)]).encode()).hexdigest()[:32]
    return found


def _of_path(path: Path) -> str:
    hasher = hashlib.sha256()
    files = sorted(f for f in path.rglob("[!.]*") if f.is_file()) if path.is_dir() else [path]
    for file in files:
        hasher.update(repr(file.relative_to(path)).encode())
        with file.open("rb") as stream:
            while block := stream.read(_BLOCK):
                hasher.update(block)
    return hasher.hexdigest()
