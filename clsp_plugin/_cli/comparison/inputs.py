"""Notice that a file which a comparison reads has changed between its trainings."""

import hashlib
from pathlib import Path
from typing import Any

from ..._core.options import OPTIONS
from ..._host.compared import fingerprint
from ..._host.flags import SOURCES
from ..._host.local import is_file_name
from ..._supply.names import SourceName

_BLOCK = 2**24


def paths_of(options: dict[str, Any]) -> dict[str, list[Path]]:
    found = {}
    for name, value in options.items():
        if name in SOURCES:
            found[name] = SourceName.parse(value).paths
        elif OPTIONS[name].parse is Path or (name == "adapter" and is_file_name(value)):
            found[name] = [*map(Path, value if OPTIONS[name].repeats else [value])]
    return found


def fingerprints(options: dict[str, Any]) -> dict[str, str]:
    """By option. Copying or touching a file changes none."""
    return {
        name: hashlib.sha256(repr([*map(_of_path, paths)]).encode()).hexdigest()[:32]
        for name, paths in paths_of(options).items()
    }


def changed_file(files: dict[str, str | None]) -> str | None:
    """The first whose digest differs now. Data that is gone was probably the script's cache."""
    for name, then in files.items():
        now = fingerprint(Path(name))
        if now != then and (now or name.endswith(".py")):
            return name
    return None


def _of_path(path: Path) -> str:
    hasher = hashlib.sha256()
    files = sorted(f for f in path.rglob("[!.]*") if f.is_file()) if path.is_dir() else [path]
    for file in files:
        hasher.update(repr(file.relative_to(path)).encode())
        with file.open("rb") as stream:
            while block := stream.read(_BLOCK):
                hasher.update(block)
    return hasher.hexdigest()
