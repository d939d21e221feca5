"""Follow the calls of a repo's own functions, from inside its script. Without numpy at first."""

import atexit
import inspect
import os
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from ..._core.adapter import Call
from ..._host import patching, reach
from ..._host.steps import Step
from . import outputs
from .messages import Crash, Outcome, at_first_step, send

if TYPE_CHECKING:
    from ..._host.folds import Fold
    from .seams import History

# A loader runs a few times at most. A function that runs more often works on single examples.
_MOST_CALLS = 6
# How long a script may train before it has sets, as one does that first fits their generator.
_PATIENCE_SECONDS = 120
_OF_EVERY_STEP = ("forward", "__call__", "__getitem__", "__len__", "__iter__", "__next__")
_LOADERS = "torch.utils.data.dataloader"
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
        self._second_look: Callable[[Step], Outcome] | None = None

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
        if not self._is_own(frame):
            if code.co_name == "__init__" and self._is_making_a_loader(frame):
                self._add(frame, "before", dict(frame.f_locals), None, self._clock)
            return None
        self._calls[code] += 1
        self._clock += 1
        frame.f_trace_lines = False
        is_function = code.co_flags & inspect.CO_OPTIMIZED and code.co_name.isidentifier()
        is_seam = is_function and not code.co_flags & _SUSPENDS and self._calls[code] <= _MOST_CALLS
        # Now, since the function may give its parameters other values.
        arguments, entered = dict(frame.f_locals) if is_seam else None, self._clock
        if arguments is not None and code.co_name not in _OF_EVERY_STEP:
            self._add(frame, "before", arguments, None, entered)

        def on_event(frame: FrameType, event: str, value: Any) -> Any:
            if event == "exception":
                self._on_exception(value[1], value[2])
            elif event == "return" and arguments is not None:
                self._add(frame, "after", arguments, value, entered)
            return on_event

        return on_event

    def _is_making_a_loader(self, frame: FrameType) -> bool:
        """Its constructor is the seam of a script that has no function after its split."""
        is_it = frame.f_globals.get("__name__") == _LOADERS and "dataset" in frame.f_locals
        return is_it and self._is_own(frame.f_back)

    def _is_own(self, frame: FrameType | None) -> bool:
        return frame is not None and reach.is_repo_file(reach.file_of(frame), self._root)

    def _add(
        self, frame: FrameType, when: str, arguments: dict[str, Any], result: Any, entered: int
    ) -> None:
        if "numpy" not in sys.modules:
            return
        code, caller = frame.f_code, frame.f_back
        arguments = {k: v for k, v in arguments.items() if k not in code.co_freevars}
        call = Call("", arguments, result, patching.variables_of(caller), patching.line_of(caller))
        self._seen().add(code, when, frame.f_globals, call, entered, self._clock)

    def _seen(self) -> "History":
        from .seams import History

        self._history = self._history or History(self._root)
        return self._history

    def _on_exception(self, error: BaseException, trace: Any) -> None:
        is_ordinary = isinstance(error, StopIteration) or not isinstance(error, Exception)
        if is_ordinary or id(error) == self._latest_error:
            return
        self._latest_error, is_writing = id(error), self._is_writing
        frames = list(traceback.walk_tb(trace))
        loading = [
            f for f, _ in frames if Path(f.f_code.co_filename).match("torch/serialization.py")
        ]
        file = error.filename if isinstance(error, FileNotFoundError) else None
        action = "write" if is_writing else "torch.load" if loading else ""
        if loading and "Weights only load failed" in str(error):
            asked = loading[0].f_locals.get("f")
            file = asked if isinstance(asked, str | os.PathLike) else getattr(asked, "name", None)
            action = "unpickle"
        crash = Crash(
            kind=type(error).__name__,
            text=str(error).strip().rpartition("\n")[2][:300],
            source=os.path.relpath(reach.file_of(frames[0][0])),
            line=frames[0][1],
            module=error.name if isinstance(error, ModuleNotFoundError) else None,
            file=None if file is None else str(file),
            action=action,
        )
        send(self._folder, crash)

    def _look(self, step: Step) -> Outcome | None:
        from . import seams

        if self._second_look:
            return self._second_look(step)
        now, trained_before = time.monotonic(), self._training_since is not None
        self._training_since = self._training_since or now
        history = self._seen()
        if trained_before and not history.has_sets and now < self._next_look:
            return None
        sys.settrace(None)
        choices = seams.possible_sets(history, step, places := self._places())
        if len(choices) != 1:
            fault = seams.why_no_sets(choices, places)
            if not choices and now - self._training_since < _PATIENCE_SECONDS:
                send(self._folder, Crash("", fault))  # in case the script ends meanwhile
                self._next_look = now + _PATIENCE_SECONDS / 10
                sys.settrace(self._on_call)
                return None
            return Outcome(fault=fault)
        whole, results = choices[0], self._outputs()

        def outcome(folds: "list[Fold]") -> Outcome:
            alike = [fold.sets for fold in folds if len(fold.sets) == len(folds[0].sets)]
            described = (folds[0] if folds else whole.place).describe()
            findings, fault = seams.choose(
                history, alike or [whole.sets], described, self._calls, step.dataset
            )
            return Outcome(
                [
                    replace(finding, outputs=results, trains_before_loading=trained_before)
                    for finding in findings
                ],
                fault,
            )

        folds = seams.innermost_folds(whole.sets, step, places)
        if all(fold.is_certain for fold in folds):
            return outcome(folds)
        self._second_look = lambda step: outcome(
            [f for f in folds if f.lasts(step, self._places())]
        )
        return replace(outcome(folds), is_final=False)

    def _places(self) -> list[reach.Place]:
        return list(reach.walk(reach.of_script(self._root), self._root))

    def _outputs(self) -> str | None:
        files = sorted({Path(code.co_filename) for code in self._calls})
        running = [
            frame.f_code.co_name for frame, _ in traceback.walk_stack(None) if self._is_own(frame)
        ]
        return outputs.propose(files, running)
