"""Keep a pruned run from replacing the results of an unpruned one."""

import argparse
import builtins
import functools
import io
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wrapt

from .._core.adapter import Outputs
from .._core.options import Settings
from .._util.errors import say
from .._util.files import cache_dir
from . import file_events, stamps
from .run_state import RunState

APART = "clsp-pruned"
# A script that writes more than this is unpacking a data set.
_MOST_NOTED = 1000
# With how many paths each begins.
_PATH_FUNCTIONS = {"rename": 2, "replace": 2} | dict.fromkeys(
    [
        "open",
        "stat",
        "lstat",
        "mkdir",
        "rmdir",
        "listdir",
        "scandir",
        "remove",
        "unlink",
        "utime",
        "chmod",
        "listxattr",
    ],
    1,
)


class Results:
    def __init__(self, state: RunState, settings: Settings) -> None:
        self._state, self._is_pruned = state, settings.method != "none"
        self._out = (settings.out or Path(state.default_out)).resolve()
        self._written: set[Path] = set()
        self._missed: set[Path] = set()

    def protect(self, outputs: Outputs | None) -> None:
        """A known output folder gets a subfolder. Of any other file that goes, a copy is kept."""
        file_events.watch(self._on_file)
        file_events.watch_misses(self._on_miss)
        if outputs and outputs.option:
            parse = functools.partial(self._parse, outputs.option)
            wrapt.wrap_function_wrapper(argparse.ArgumentParser, "parse_known_args", parse)
        elif outputs and outputs.folder and self._moves_apart(folder := Path(outputs.folder)):
            _redirect(folder.absolute())

    def _is_old_result(self, file: Path) -> bool:
        return _is_unpruned(file) and file.stat().st_mtime < self._state.started

    def _is_at_risk(self, file: Path) -> bool:
        """An unpruned run may also be going on beside this one."""
        if self._is_old_result(file):
            return True
        is_near = file.is_relative_to(Path.cwd()) and len(self._written) < _MOST_NOTED
        if file in self._written or not (is_near and _is_unpruned(file)):
            return False
        return all(event["text"] != str(file) for event in self._state.events("wrote"))

    def _moves_apart(self, folder: Path) -> bool:
        if not any(self._is_old_result(file) for file in folder.rglob("[!.]*")):
            return False
        (folder / APART).mkdir(exist_ok=True)
        self._say_once(f"{folder} holds other results, so this run's go to {folder / APART}")
        return True

    def _on_miss(self, path: Path) -> None:
        """The output folder may hold inputs too. Only the end of the run tells which it was."""
        if APART in path.parts and path not in self._missed and len(self._missed) < _MOST_NOTED:
            self._missed.add(path)
            original = Path(*(part for part in path.parts if part != APART))
            # Whether it is a file, by the one test that is not redirected.
            if os.access(original, os.R_OK) and not os.access(f"{original}/.", os.F_OK):
                self._state.note("missed", str(path), original=str(original))

    def _parse(self, option: str, real: Any, parser: Any, args: Any, kwargs: Any) -> Any:
        options, rest = real(*args, **kwargs)
        action = parser._option_string_actions.get(option)  # noqa: SLF001
        folder = getattr(options, action.dest, None) if action else None
        if folder and isinstance(folder, str | Path) and self._moves_apart(Path(folder)):
            moved = os.path.join(folder, APART) + "/" * str(folder).endswith("/")  # noqa: PTH118
            setattr(options, action.dest, type(folder)(moved))
        return options, rest

    def _on_file(self, event: file_events.Event) -> None:
        path = event.path
        if not event.writes or _is_no_result(path, self._out, Path(self._state.folder)):
            return
        is_at_risk = self._is_at_risk(path)
        if event.replaces and is_at_risk:
            self._keep(path)
        # What an append leaves is in part another run's.
        is_ours = event.replaces or not is_at_risk
        if is_ours and path not in self._written and len(self._written) < _MOST_NOTED:
            self._written.add(path)
            self._state.note("wrote", str(path), is_pruned=self._is_pruned)

    def _keep(self, file: Path) -> None:
        folder = self._out / "replaced" / Path(self._state.default_out).name
        base = Path.cwd() if file.is_relative_to(Path.cwd()) else file.anchor
        if not (copy := folder / file.relative_to(base)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)
            self._say_once(f"the script replaces other runs' files, which are kept in {folder}")

    def _say_once(self, message: str) -> None:
        """However many processes the script has."""
        if all(event["text"] != message for event in self._state.events("said")):
            self._state.note("said", message)
            say(message)


def _is_unpruned(file: Path) -> bool:
    if APART in file.parts or not file.is_file():
        return False
    return file.stat().st_size > 0 and not stamps.is_pruned(file.resolve())


def _is_no_result(path: Path, *ours: Path) -> bool:
    """Caches and locks are none."""
    base = Path.cwd() if path.is_relative_to(Path.cwd()) else path.anchor
    is_hidden = any(
        part[0] == "." or part == "__pycache__" for part in path.relative_to(base).parts
    )
    folders = (*ours, cache_dir().resolve(), Path("/dev"), Path("/proc"))
    return is_hidden or any(path.is_relative_to(folder) for folder in folders)


def _redirect(folder: Path) -> None:
    """For a script that has its output folder's name built in: move every path in it apart."""

    def moved(name: Any) -> Any:
        if not isinstance(name, str | os.PathLike):
            return name
        path = Path(os.path.abspath(name))  # noqa: PTH100 - resolving would call us again
        is_inside = path.is_relative_to(folder) and not path.is_relative_to(folder / APART)
        return str(folder / APART / path.relative_to(folder)) if is_inside else name

    def redirected(real: Callable[..., Any], places: range) -> Callable[..., Any]:
        @functools.wraps(real)
        def call(*args: Any, **kwargs: Any) -> Any:
            if kwargs.get("dir_fd") is None:
                args = tuple(moved(one) if i in places else one for i, one in enumerate(args))
            return real(*args, **kwargs)

        return call

    file_events.replace_function(io, "open", redirected(io.open, range(1)))
    vars(builtins)["open"] = io.open
    for name, paths in _PATH_FUNCTIONS.items():
        if hasattr(os, name):
            file_events.replace_function(os, name, redirected(getattr(os, name), range(paths)))
    wrapt.register_post_import_hook(
        lambda torch: setattr(torch, "save", redirected(torch.save, range(1, 2))), "torch"
    )
