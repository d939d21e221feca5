"""Reach a function of the script itself, which no import hook sees."""

import sys
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from .reach import MAIN_NAMES


def when_defined(script: Path, hooks: list[tuple[str, Callable[[Any], None]]]) -> None:
    """Call each hook with the script's module, once its top level has defined that name.

    Python is traced only until the last of them is.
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
