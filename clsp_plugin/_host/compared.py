"""Inside a training of `clsp compare`: note what the script's output does not tell.

That is which files it read, where each fold begins, and whether it was interrupted or diverged.
The notes are files in the training's folder.
"""

import hashlib
import json
import os
import signal
import sys
import sysconfig
import traceback
import weakref
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import entry_points
from importlib.util import source_from_cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from .._core.hookspecs import GROUP
from .._util.files import cache_dir
from . import file_events, stamps
from .process import distributed_rank
from .steps import Step, before_each_step

if TYPE_CHECKING:
    from .._data.sets import Sets

VARIABLE = "CLSP_COMPARED_TRAINING"
MARK = "clsp: a training on the sets of "
UNMARK = "clsp: that training had not begun"
_OURS = ("clsp_plugin", "clsp_adapters")
# A script that reads more than this has a file for each example.
_MOST_DATA_FILES = 200
_HASHED_BYTES = 2**26


def fingerprint(file: Path) -> str | None:
    """Copying or touching a file does not change it. Of a large one, only the two ends count."""
    with suppress(OSError), file.open("rb") as stream:
        hasher = hashlib.sha256(b"%d" % (size := file.stat().st_size))
        hasher.update(stream.read(_HASHED_BYTES))
        stream.seek(max(size - _HASHED_BYTES, stream.tell()))
        hasher.update(stream.read())
        return hasher.hexdigest()[:32]
    return None


@dataclass
class Training:
    folder: str
    started: float
    own_folders: Sequence[str]
    """Any file below these counts. Elsewhere only code does, and no library's."""

    _read: set[Path] = field(default_factory=set, init=False)
    _written: set[Path] = field(default_factory=set, init=False)
    _folds: int = field(default=0, init=False)
    _was_finite: bool = field(default=True, init=False)
    _latest: tuple[Path, Counter[float]] | None = field(default=None, init=False)
    """The record of the sets in training, and how often each set occurs."""
    _has_stepped: bool = field(default=False, init=False)
    _is_restart: bool = field(default=False, init=False)
    _parameters: dict[Any, Any] = field(default_factory=dict, init=False)
    """By the lines of code that made an optimizer, the first parameter that it got."""
    _unused: set[Any] = field(default_factory=set, init=False)
    """Those of these lines that ran after the latest step."""

    def as_variable(self) -> dict[str, str]:
        return {VARIABLE: json.dumps({k: v for k, v in asdict(self).items() if k[0] != "_"})}

    # Afterwards, in `clsp compare`.

    @property
    def was_interrupted(self) -> bool:
        file = Path(self.folder, "signals")
        return file.exists() and signal.SIGINT in file.read_bytes()

    @property
    def diverged(self) -> bool:
        """Whether the last loss of any fold was no number. Few scripts print theirs."""
        return any(Path(self.folder).glob("diverged-*"))

    def notes(self, kind: str) -> dict[str, Any]:
        """By file."""
        file = Path(self.folder, f"{kind}.jsonl")
        return dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}

    # Meanwhile, in each of the script's processes.

    def start(self) -> None:
        # Scripts catch Ctrl-C, print what they have, and exit with 0.
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NONBLOCK", 0)
        with suppress(ValueError):  # Windows takes only sockets
            signal.set_wakeup_fd(os.open(Path(self.folder, "signals"), flags))
        _ = self._plugins  # now, and not in the middle of an import
        file_events.watch(self._on_file)
        wrapt.register_post_import_hook(self._watch_training, "torch")

    def _watch_training(self, torch: ModuleType) -> None:
        before_each_step(torch, self._look)
        wrapt.wrap_function_wrapper(torch.optim.Optimizer, "__init__", self._on_optimizer)

    def on_pruning(self, record: Path, rows: Counter[float]) -> None:
        """Other rows begin another training. The same ones may come again for each epoch."""
        if self._latest and self._latest[1] == rows and (self._has_stepped or self._is_restart):
            self._note("continued", record)
            return
        if self._is_restart and not self._has_stepped:  # it made the model for these rows first
            _announce(UNMARK)
        self._latest = record, rows
        self._mark(is_restart=False)

    def _on_optimizer(self, real: Any, optimizer: Any, args: Any, kwargs: Any) -> None:
        """A loop that makes a new model repeats the training. Another stage has other code."""
        real(*args, **kwargs)
        place = tuple((frame.f_code, line) for frame, line in traceback.walk_stack(None))
        first = next((one for group in optimizer.param_groups for one in group["params"]), None)
        if first is None:
            return
        is_new = place in self._parameters and self._parameters[place]() is not first
        if is_new and self._latest and self._has_stepped:
            self._mark(is_restart=True)
        self._parameters[place] = weakref.ref(first)
        self._unused.add(place)

    def _mark(self, *, is_restart: bool) -> None:
        assert self._latest is not None
        self._folds, self._was_finite = self._folds + 1, True
        self._has_stepped, self._is_restart = False, is_restart
        # Forget the last training's optimizers, or each later stage would begin one too.
        self._parameters = {place: self._parameters[place] for place in self._unused}
        _announce(f"{MARK}{self._latest[0]}")

    def _look(self, step: Step) -> None:
        self._has_stepped = True
        self._unused.clear()
        losses = step.losses if isinstance(step.losses, list | tuple) else [step.losses]
        if (is_finite := all(loss.isfinite().all() for loss in losses)) != self._was_finite:
            file = Path(self.folder, f"diverged-{self._folds}")
            file.unlink(missing_ok=True) if is_finite else file.touch()
            self._was_finite = is_finite

    def _note(self, kind: str, path: Path, value: Any = None) -> None:
        with Path(self.folder, f"{kind}.jsonl").open("a") as file:
            file.write(json.dumps([str(path), value]) + "\n")

    def _on_file(self, event: file_events.Event) -> None:
        path = event.path
        if path.suffix == ".pyc" and not event.writes:
            with suppress(ValueError):
                path = Path(source_from_cache(str(path)))
        if not self._counts(path):
            return
        if event.writes:
            if path in self._written or len(self._written) < _MOST_DATA_FILES:
                stamps.write("training", path, self.folder)
                self._note("written", path) if path not in self._written else None
                self._written.add(path)
        elif path in self._written:
            if stamps.read("training", path) not in (None, self.folder):
                self._note("clashes", path)
        elif path not in self._read and path.is_file():
            is_input = len(self._read) < _MOST_DATA_FILES and path.stat().st_mtime < self.started
            if path.suffix == ".py" or is_input:
                self._read.add(path)
                self._note("read", path, fingerprint(path))

    @cached_property
    def _plugins(self) -> set[str]:
        return {point.module.partition(".")[0] for point in entry_points(group=GROUP)} - {*_OURS}

    @cached_property
    def _foreign(self) -> tuple[str, ...]:
        """Our own code has its revisions, and the comparison's folder holds only results."""
        ours = [Path(__file__).parents[1], Path(__file__).parents[2] / "adapters"]
        folders = [*ours, cache_dir(), Path(self.folder).parent, Path(sysconfig.get_path("stdlib"))]
        return tuple(f"{folder.resolve()}{os.sep}" for folder in folders)

    def _counts(self, path: Path) -> bool:
        for library in {"site-packages", "dist-packages"} & set(path.parts[:-1]):
            package = path.parts[path.parts.index(library) + 1].removesuffix(".py")
            return path.suffix == ".py" and package in self._plugins
        if str(path).startswith(self._foreign) or "__pycache__" in path.parts:
            return False
        below = [path.relative_to(top) for top in self.own_folders if path.is_relative_to(top)]
        return any(f"{os.sep}." not in f"{os.sep}{one}" for one in below) or path.suffix == ".py"


def _announce(line: str) -> None:
    if not distributed_rank():
        for stream in (sys.stdout, sys.__stdout__, sys.stderr):
            with suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        os.write(1, os.fsencode(f"\n{line}\n"))


_current: list[Training] = []  # none or one


def start() -> bool:
    """True if this process is part of a compared training."""
    if VARIABLE in os.environ:
        _current.append(Training(**json.loads(os.environ[VARIABLE])))
        _current[0].start()
    return bool(_current)


def on_pruning(record: Path, sets: "Sets") -> None:
    for training in _current:
        from .found_sets import codes_of

        training.on_pruning(record, Counter(codes_of(sets).tolist()))
