"""Find the repo that a command runs, and the adapter for it."""

import itertools
import os
import re
import stat
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from .._core.adapter import Adapter
from .._core.registry import installed
from .._util.errors import ClspError
from .local import FILE_NAME, is_file_name

_STARTS_PROGRAMS = re.compile(rb"subprocess|os\.(system|popen|exec|spawn)|runpy|distributed\.run")


@dataclass(frozen=True)
class Repo:
    adapter: Adapter
    root: Path

    def commit(self) -> str | None:
        try:
            done = subprocess.run(["git", "rev-parse", "HEAD"], cwd=self.root, capture_output=True)
        except OSError:
            return None
        return None if done.returncode else done.stdout.decode().strip()


def module_file(name: str) -> Path | None:
    """The file that `python -m name` would run, found without importing anything."""
    folders, spec = [str(Path.cwd()), *sys.path], None
    for part in [*name.split("."), "__main__"]:
        spec = PathFinder.find_spec(part, folders)
        if spec is None or spec.submodule_search_locations is None:
            break
        folders = list(spec.submodule_search_locations)
    return Path(spec.origin) if spec and spec.origin else None


def search_folders(words: Sequence[str]) -> list[Path]:
    """Where the repo may be: around the scripts that a command names, or the current folder."""
    return [*(folder for file in _scripts(words) for folder in file.parents[:3]), Path.cwd()]


def own_folders(words: Sequence[str]) -> list[Path]:
    """Those that surely belong to the script's repo, so that we may run code from them."""
    folders = [file.parent for file in _scripts(words)] or [Path.cwd()]
    return [one for folder in folders for one in up_to_the_top(folder)]


def up_to_the_top(folder: Path) -> list[Path]:
    """`folder`, and those above it up to the top of its checkout.

    Without git, the top is the current folder if that lies above, or else that of its package.
    """
    above = [folder, *folder.parents]
    # A folder that is somebody else's, or that anybody may write to, is no part of this repo.
    above = [folder, *itertools.takewhile(lambda one: _is_private_like(one, folder), above[1:])]
    tops = [one for one in above if (one / ".git").exists() and one != Path.home()]
    tops += [one for one in above[:3] if one == Path.cwd() != Path.home()]
    tops += [one for one in above if not (one / "__init__.py").exists()]
    return above[: above.index(tops[0]) + 1] if tops else above


def _is_private_like(parent: Path, folder: Path) -> bool:
    facts = parent.stat()
    return facts.st_uid == folder.stat().st_uid and not facts.st_mode & stat.S_ISVTX


def _scripts(words: Sequence[str]) -> list[Path]:
    scripts = [Path(word) for word in words if word.endswith((".py", ".sh")) and _is_file(word)]
    if "-m" in words[:-1] and (file := module_file(words[words.index("-m") + 1])):
        scripts.append(file)
    return [file.resolve() for file in scripts]


def _is_file(word: str) -> bool:
    return os.path.isfile(word)  # noqa: PTH113 - Path.is_file raises on a very long argument


def find_repo(folders: Sequence[Path], name: str | None) -> Repo | None:
    """`name` is the option `adapter`. A local plugin must be loaded first."""
    if named := _named(name):
        return _recognized(folders, named) or _having_a_seam(folders, named)
    local_ones, others = installed().local_adapters, list(installed().adapters.values())
    return _recognized(folders, local_ones) or _recognized(folders, others)


def _named(name: str | None) -> list[Adapter]:
    if is_file_name(name):
        return installed().local_adapters
    return [installed().adapter(name)] if name else []


def _recognized(folders: Sequence[Path], adapters: list[Adapter]) -> Repo | None:
    for folder in folders:
        matches = [adapter for adapter in adapters if adapter.recognizes(folder)]
        # Several repos grew out of one another, so the most specific description wins.
        most = max((len(adapter.markers) for adapter in matches), default=0)
        best = [adapter for adapter in matches if len(adapter.markers) == most]
        if len(best) > 1:
            names = " and ".join(adapter.name for adapter in best)
            raise ClspError(f"The adapters {names} both fit {folder}. Choose with --clsp-adapter.")
        if best:
            return Repo(best[0], folder.resolve())
    return None


def _having_a_seam(folders: Sequence[Path], adapters: list[Adapter]) -> Repo | None:
    for folder, adapter in itertools.product(folders, adapters):
        modules = {seam.module for seam in adapter.seams}
        if any(m == "__main__" or (folder / f"{m.replace('.', '/')}.py").exists() for m in modules):
            return Repo(adapter, folder.resolve())
    return None


def folder_of(program: Path | None) -> Path:
    return program.resolve().parent if program and program.is_file() else Path.cwd()


def refuse_unless_launcher(program: Path | None, name: str | None) -> None:
    """For a program of no known repo. Only a launcher's children can tell what it trains."""
    if not (program and program.is_file() and _STARTS_PROGRAMS.search(program.read_bytes())):
        raise ClspError(unknown_repo(folder_of(program), name))


def unknown_repo(folder: Path, name: str | None) -> str:
    if named := _named(name):
        modules = sorted({seam.module for adapter in named for seam in adapter.seams})
        return f"{folder} has none of the modules that the adapter {name} wraps: {modules}."
    file = installed().local_file
    misfit = f" The markers in {file[0]} do not fit." if file and installed().local_adapters else ""
    outside = [one / FILE_NAME for one in folder.parents[:2] if (one / FILE_NAME).is_file()]
    if outside and not file:
        misfit = f" {outside[0]} is outside its repo. If you trust it, name it with --clsp-adapter."
    return (
        f"No adapter recognises {folder}.{misfit} To write one, run `clsp adapt -- python SCRIPT "
        "ARGUMENTS`. For a modified copy of a known repo, pass --clsp-adapter NAME. Known: "
        f"{', '.join(sorted(installed().adapters))}."
    )
