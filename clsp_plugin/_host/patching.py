"""Wrap a function of the repo as soon as it exists, in a module or in the script itself."""

import inspect
import linecache
import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import wrapt

from .reach import MAIN_NAMES

Hook = Callable[[ModuleType], None]
# Seams and readers may also be in these, for a script that has no function of its own there.
LIBRARIES = ("torch", "torchvision")
_WRAPPERS = ("clsp_plugin._host.host", "wrapt.")


def when_imported(module: str, root: Path, hook: Hook) -> None:
    """It fires between the module's last line and the `from ... import` that asked for it."""

    def if_meant(found: ModuleType) -> None:
        is_library = module.partition(".")[0] in LIBRARIES
        if is_library or Path(found.__file__ or "").resolve().is_relative_to(root):
            hook(found)

    wrapt.register_post_import_hook(if_meant, module)


def when_defined(script: Path, hooks: list[tuple[str, Hook]]) -> None:
    """Call each hook with the script's module, once its top level has defined that name.

    No import hook sees the script. Python is traced only until the last name is defined.
    """
    earlier, waiting = sys.gettrace(), list(hooks)

    def on_call(frame: FrameType, *_: Any) -> Any:
        code = frame.f_code
        is_main = code.co_name == "<module>" and frame.f_globals.get("__name__") in MAIN_NAMES
        return on_line if is_main and Path(code.co_filename).resolve() == script else None

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        names = frame.f_globals
        for name, hook in waiting[:]:
            if name in names:
                waiting.remove((name, hook))
                hook(sys.modules[names["__name__"]])
        if waiting and event != "return":
            return on_line
        sys.settrace(earlier)
        frame.f_trace = None
        return None

    sys.settrace(on_call)


def wrap(
    owner: Any, name: str, found: Any, wrapper_of: Callable[[Callable[..., Any]], Any]
) -> None:
    """Replace what `wrapt.resolve_path` has found. Of a class, that is its constructor."""
    if inspect.isclass(found):
        owner, name, found = found, "__init__", found.__init__
    wrapper = wrapper_of(getattr(found, "__func__", found))
    is_decorated = isinstance(found, staticmethod | classmethod)
    setattr(owner, name, type(found)(wrapper) if is_decorated else wrapper)


def caller_of(frame: FrameType | None) -> FrameType | None:
    """The script's frame that called `frame`, past any wrappers of ours."""
    frame = frame and frame.f_back
    while frame and str(frame.f_globals.get("__name__")).startswith(_WRAPPERS):
        frame = frame.f_back
    return frame


def variables_of(frame: FrameType | None) -> dict[str, Any]:
    return frame.f_globals | dict(frame.f_locals) if frame else {}


def line_of(frame: FrameType | None) -> str:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip() if frame else ""
