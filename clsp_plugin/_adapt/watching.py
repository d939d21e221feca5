"""Follow the calls of a repo's own functions, from inside its script. Without numpy at first."""

import atexit
import inspect
import os
import sys
import time
import traceback
from collections import Counter
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from .._host import reach
from .._plugins.adapter import Call
from .first_step import Served, at_first_step
from .messages import Crash, Outcome, send

if TYPE_CHECKING:
    from .seams import History

# A loader runs a few times at most. A function that runs more often works on single examples.
_MOST_CALLS = 6
# How long a script may train before it has sets, as one does that first fits their generator.
_PATIENCE_SECONDS = 120
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Watcher:
    def __init__(self, folder: str, root: str) -> None:
        self._folder, self._root = folder, Path(root)
        self._calls: Counter[CodeType] = Counter()
        self._history: History | None = None
        self._clock = 0
        self._latest_error: int | None = None
        self._is_writing = False
        self._training_since: float | None = None
        self._next_look = 0.0

    def start(self) -> None:
        at_first_step(self._folder, self._look)
        sys.addaudithook(self._on_audit)
        sys.settrace(self._on_call)
        atexit.register(sys.settrace, None)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.mkdir"):
            self._is_writing = event == "os.mkdir" or bool(arguments[2] & os.O_CREAT)

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        code = frame.f_code
        if not reach.is_repo_file(code.co_filename, self._root):
            return None
        self._calls[code] += 1
        self._clock += 1
        frame.f_trace_lines = False
        is_function = code.co_flags & inspect.CO_OPTIMIZED and code.co_name.isidentifier()
        is_seam = is_function and not code.co_flags & _SUSPENDS and self._calls[code] <= _MOST_CALLS
        # Now, since the function may give its parameters other values.
        arguments, entered = dict(frame.f_locals) if is_seam else None, self._clock

        def on_event(frame: FrameType, event: str, value: Any) -> Any:
            if event == "exception":
                self._on_exception(value[1], value[2])
            elif event == "return" and arguments is not None and "numpy" in sys.modules:
                self._on_return(frame, arguments, value, entered)
            return on_event

        return on_event

    def _on_return(
        self, frame: FrameType, arguments: dict[str, Any], result: Any, entered: int
    ) -> None:
        caller = frame.f_back
        variables = caller.f_globals | dict(caller.f_locals) if caller else {}
        code = frame.f_code
        arguments = {k: v for k, v in arguments.items() if k not in code.co_freevars}
        self._seen().add(
            code, frame.f_globals, Call("", arguments, result, variables), entered, self._clock
        )

    def _seen(self) -> "History":
        from .seams import History

        self._history = self._history or History(self._root)
        return self._history

    def _on_exception(self, error: BaseException, trace: Any) -> None:
        is_ordinary = isinstance(error, StopIteration) or not isinstance(error, Exception)
        if is_ordinary or id(error) == self._latest_error:
            return
        self._latest_error, is_writing = id(error), self._is_writing
        frames = [(f.f_code, line) for f, line in traceback.walk_tb(trace)]
        is_loading = any(Path(c.co_filename).match("torch/serialization.py") for c, _ in frames)
        file = error.filename if isinstance(error, FileNotFoundError) else None
        crash = Crash(
            kind=type(error).__name__,
            text=str(error).strip().rpartition("\n")[2][:300],
            source=os.path.relpath(frames[0][0].co_filename),
            line=frames[0][1],
            module=error.name if isinstance(error, ModuleNotFoundError) else None,
            file=None if file is None else str(file),
            action="write" if is_writing else "torch.load" if is_loading else "",
        )
        send(self._folder, crash)

    def _look(self, served: Served) -> Outcome | None:
        from .seams import NO_SETS, choose

        now, trained_before = time.monotonic(), self._training_since is not None
        self._training_since = self._training_since or now
        history = self._seen()
        if trained_before and not history.has_sets and now < self._next_look:
            return None
        sys.settrace(None)
        findings, fault = choose(history, served, self._calls)
        if fault.startswith(NO_SETS):
            send(self._folder, Crash("", fault))  # in case the script ends meanwhile
            if now - self._training_since < _PATIENCE_SECONDS:
                self._next_look = now + _PATIENCE_SECONDS / 10
                sys.settrace(self._on_call)
                return None
        return Outcome(findings, trained_before, fault)
