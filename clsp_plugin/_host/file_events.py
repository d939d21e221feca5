"""Be told, just before it happens, which files this process reads and changes."""

import os
import pathlib
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import wrapt


class Event(NamedTuple):
    path: Path
    writes: bool
    replaces: bool = False
    """Its old content goes whole. An append or an edit keeps some."""


def watch(listener: Callable[[Event], None]) -> None:
    """Python's audit events tell of all that Python opens, moves or removes."""
    busy = threading.local()

    def on_event(name: str, arguments: tuple[Any, ...]) -> None:
        if name in _EVENTS and not vars(busy):
            busy.now = True  # the listener's own files do not count
            try:
                for event in _EVENTS[name](*arguments):
                    listener(event)
            finally:
                del busy.now

    sys.addaudithook(on_event)

    # These two open their files in compiled code.
    def save(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
        on_event("open", (args[1] if len(args) > 1 else kwargs.get("f"), "w", _REPLACING))
        return real(*args, **kwargs)

    def open_hdf5(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
        mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
        flags = {"r": os.O_RDONLY, "w": _REPLACING}.get(mode, os.O_RDWR)
        on_event("open", (args[0] if args else kwargs.get("name"), mode, flags))
        return real(*args, **kwargs)

    def wrap(name: str, wrapper: Any) -> Callable[[ModuleType], Any]:
        return lambda module: wrapt.wrap_function_wrapper(module, name, wrapper)

    wrapt.register_post_import_hook(wrap("save", save), "torch")
    wrapt.register_post_import_hook(wrap("File.__init__", open_hdf5), "h5py")


def watch_misses(listener: Callable[[Path], None]) -> None:
    """Be told of each file that this process looks for in vain."""

    def stat(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
        try:
            return real(*args, **kwargs)
        except FileNotFoundError:
            if args and _is_path(args[0]) and kwargs.get("dir_fd") is None:
                listener(Path(os.path.realpath(os.fsdecode(args[0]))))
            raise

    def on_open(event: Event) -> None:
        if not (event.writes or os.path.lexists(event.path)):
            listener(event.path)

    replace_function(os, "stat", wrapt.FunctionWrapper(os.stat, stat))
    watch(on_open)


def replace_function(module: ModuleType, name: str, new: Any) -> None:
    """Also for pathlib, which in Python 3.10 keeps references of its own."""
    real, accessor = getattr(module, name), getattr(pathlib, "_normal_accessor", None)
    setattr(module, name, new)
    if getattr(accessor, name, None) is real:
        setattr(accessor, name, new)


_REPLACING = os.O_WRONLY | os.O_TRUNC


def _is_path(name: Any) -> bool:
    """And not a descriptor or a stream."""
    return isinstance(name, str | bytes | os.PathLike)


def _opened(name: Any, _mode: Any = None, flags: int = os.O_RDWR) -> Iterator[Event]:
    if _is_path(name):
        writes = bool(flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
        yield Event(Path(os.path.realpath(os.fsdecode(name))), writes, bool(flags & os.O_TRUNC))


def entries(name: Any) -> list[Path]:
    """A file or link itself, or a folder and all below it."""
    parent, last = os.path.split(os.fsdecode(name).rstrip(os.sep))
    path = Path(os.path.normpath(Path(os.path.realpath(parent), last)))
    return [path, *(path.rglob("*") if path.is_dir() and not path.is_symlink() else ())]


def _removed(name: Any, folder: int | None = None) -> Iterator[Event]:
    # Only rmtree removes by a folder's descriptor, and it has told of the whole tree.
    if folder in (None, -1) and _is_path(name):
        yield from (Event(path, True, True) for path in entries(name))


def _created(name: Any, *_: Any) -> Iterator[Event]:
    if _is_path(name) and not os.path.lexists(name):
        yield Event(entries(name)[0], True)


def _renamed(source: Any, target: Any, *_: Any) -> Iterator[Event]:
    sources, goal = entries(source), entries(target)[0]
    for path in sources:
        yield Event(path, True)
        yield Event(goal / path.relative_to(sources[0]), True, True)


_EVENTS: dict[str, Callable[..., Iterator[Event]]] = {
    "open": _opened,
    "sqlite3.connect": _opened,
    "os.truncate": lambda name, _: _opened(name, None, _REPLACING),
    "os.remove": _removed,
    "os.rmdir": _removed,
    "shutil.rmtree": _removed,
    "os.rename": _renamed,
    "os.mkdir": _created,
    "os.link": lambda _, name, *__: _created(name),
    "os.symlink": lambda _, name, *__: _created(name),
}
