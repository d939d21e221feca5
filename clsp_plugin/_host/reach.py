"""What a running script can reach: its variables, and whatever hangs on them."""

import functools
import logging
import os
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .._core.adapter import Call

# The walk is breadth-first, so these limits drop only what lies deepest.
_MOST_OBJECTS, _MOST_ITEMS, _ITEMS_OF_A_LONG_LIST = 100_000, 300, 3
_PLAIN = (str, bytes, int, float, complex, type(None), range, types.BuiltinFunctionType)
_FOREIGN = (types.ModuleType, types.FrameType, types.CodeType, logging.Logger, logging.Handler)
_MODULE_TABLES = ("_buffers", "_parameters", "_modules")
MAIN_NAMES = ("__main__", "__mp_main__")


class Place(NamedTuple):
    path: str
    """Python that gives the value, like `loader.dataset.labels`."""
    value: Any
    name: str = ""
    """Its last variable, attribute or key."""
    parent: "Place | None" = None
    where: str = ""
    """The function or module that has the path's first name."""

    def describe(self) -> str:
        return f"`{self.path}`" + (f" in {self.where}" if self.where else "")

    def owners(self) -> Iterator[Any]:
        """The objects that lead to it, nearest first."""
        place = self.parent
        while place:
            yield place.value
            place = place.parent


def file_of(frame: types.FrameType) -> str:
    """joblib ships the script's functions to its workers without the name of their file."""
    file, names = frame.f_code.co_filename, frame.f_globals
    is_shipped = file.startswith("<") and names.get("__name__") in MAIN_NAMES
    return names.get("__file__") or file if is_shipped else file


def is_repo_file(file: Any, root: Path | None) -> bool:
    return isinstance(file, str) and root is not None and _lies_in(file, root)


@functools.cache
def _lies_in(file: str, root: Path) -> bool:
    # An environment may be in the repo's folder.
    is_library = "site-packages" in file or "dist-packages" in file or file.startswith("<")
    return not is_library and os.path.realpath(file).startswith(f"{root}{os.sep}")


def of_call(call: Call, *, with_variables: bool = True) -> list[Place]:
    """As an adapter's `read` would name them."""
    places = [Place("call.result", call.result)]
    for field in ("arguments", "variables")[: 1 + with_variables]:
        pairs = getattr(call, field).items()
        places += [Place(f'call.{field}["{k}"]', v, k) for k, v in pairs if k[:2] != "__"]
    return places


def of_script(root: Path) -> list[Place]:
    """The variables of the running functions, the repo's first, and those of its modules."""
    scopes: list[tuple[str, Any]] = []
    of_libraries: list[tuple[str, Any]] = []
    frame: types.FrameType | None = sys._getframe()  # noqa: SLF001
    while frame:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        where = Path(code.co_filename).name if code.co_name == "<module>" else f"{code.co_name}()"
        if is_repo_file(code.co_filename, root) or module in MAIN_NAMES:
            scopes.append((where, frame.f_locals))
        elif module.partition(".")[0] not in ("clsp_plugin", *sys.stdlib_module_names):
            of_libraries.append((where, frame.f_locals))
        frame = frame.f_back
    for name, loaded in list(sys.modules.items()):
        names = _own_attributes(loaded)
        if name in MAIN_NAMES or is_repo_file(names.get("__file__"), root):
            scopes.append((Path(names.get("__file__") or name).name, names))
    return [
        Place(name, value, name, where=where)
        for where, names in scopes + of_libraries
        for name, value in list(names.items())
        if name[:2] != "__"
    ]


def walk(starts: Iterable[Place], root: Path | None, *, repeats: bool = False) -> Iterator[Place]:
    """Each object by its shortest path. With `repeats`, also by its other names.

    It calls no property and no method of the script's. It enters the functions and classes that
    are defined below `root`.
    """
    queue = deque(starts)
    seen: dict[int, Any] = {}  # with the object, so that no other gets its id
    while queue and len(seen) < _MOST_OBJECTS:
        place = queue.popleft()
        if issubclass(type(place.value), _PLAIN + _FOREIGN):
            continue
        is_new = id(place.value) not in seen
        if is_new or repeats:
            yield place
        if is_new:
            seen[id(place.value)] = place.value
            queue.extend(
                Place(place.path + step, value, name or place.name, place, place.where)
                for step, name, value in _children(place.value, root)
                if type(value) not in _PLAIN
            )


def _children(value: Any, root: Path | None) -> Iterator[tuple[str, str, Any]]:
    kind = type(value)  # not isinstance, which asks a lazy proxy for its class
    if issubclass(kind, dict):
        for key, item in _some(dict.items(value), dict.__len__(value)):
            if isinstance(key, str):
                yield f'["{key}"]' if key.isidentifier() else f"[{key!r}]", key, item
            else:
                yield f"[{key!r}]" if isinstance(key, int) else "[...]", "", item
    elif kind in (list, deque) or issubclass(kind, tuple):
        yield from ((f"[{i}]", "", item) for i, item in enumerate(_some(value, len(value))))
    elif kind is types.FunctionType:
        if is_repo_file(value.__code__.co_filename, root):
            yield from _enclosed(value)
        return
    elif kind is types.MethodType:
        yield ".__self__", "", value.__self__
        return
    elif kind is functools.partial:
        yield from ((f".{name}", "", getattr(value, name)) for name in ("func", "args", "keywords"))
    elif kind is types.GeneratorType and value.gi_frame:
        yield ".gi_frame.f_locals", "", dict(value.gi_frame.f_locals)
    elif issubclass(kind, type):
        module = sys.modules.get(vars(value).get("__module__", ""))
        if not is_repo_file(_own_attributes(module).get("__file__"), root):
            return
    yield from ((f".{name}", name, item) for name, item in attributes(value).items())


def _some(items: Iterable[Any], count: int) -> list[Any]:
    return list(islice(items, count if count <= _MOST_ITEMS else _ITEMS_OF_A_LONG_LIST))


def _enclosed(function: types.FunctionType) -> Iterator[tuple[str, str, Any]]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    for place, (name, cell) in enumerate(cells):
        with suppress(ValueError):  # it is not assigned yet
            yield f".__closure__[{place}].cell_contents", name, cell.cell_contents


def attributes(value: Any) -> dict[str, Any]:
    found = {k: v for k, v in _own_attributes(value).items() if str(k)[:2] != "__"}
    for table in _MODULE_TABLES:  # torch shows these as attributes
        if isinstance(found.get(table), dict):
            found |= found.pop(table)
    for name in vars(type(value)).get("__slots__", ()):
        if isinstance(slot := vars(type(value)).get(name), types.MemberDescriptorType):
            with suppress(AttributeError):
                found[name] = slot.__get__(value)
    return found


def _own_attributes(value: Any) -> dict[str, Any]:
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
