"""What a repo needs to start: from its source, and from the way in which it crashed."""

import importlib.util
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..._host.local import FILE_NAME
from .messages import Crash

# Training does not depend on what these do.
LOGGERS = (
    "IPython",
    "comet_ml",
    "icecream",
    "ipdb",
    "mlflow",
    "neptune",
    "nni",
    "setproctitle",
    "swanlab",
    "tensorboardX",
    "torch.utils.tensorboard",
    "torchsummary",
    "visdom",
    "wandb",
)
# Gone from Python, and only ever imported by an editor's mistake.
_REMOVED = ("audioop", "cgi", "imghdr", "nis", "telnetlib", "tkinter", "turtle")
_SIGNS = {
    "CPU_STAND_INS": r"""\.cuda\(|['"]cuda|torch\.cuda\.set_device|nccl""",
    "NUMPY_ALIASES": r"\b(np|numpy)\.(int|float|Inf)\b",
    "TENSORBOARD_LOGGER": r"(import|from) tensorboard_logger",
}
_UNDEFINED = {
    r"cannot import name '(\w+)' from '([\w.]+)'": r'undefined_name("\2", "\1", None)',
    r"name '(\w+)' is not defined": r'undefined_name("builtins", "\1", "")',
    r"'Namespace' object has no attribute '(\w+)'": r'undefined_option("\1", "")',
}
_MOST_FILES = 2000


@dataclass
class Needs:
    repairs: list[str] = field(default_factory=list)
    """As Python, with names from clsp_plugin.repairs."""
    weights: str | None = None
    _pickles: dict[tuple[str, int, Path], Path] = field(default_factory=dict)

    def learn_from(self, crash: Crash, repo: Path) -> bool:
        """False if the crash shows nothing new."""
        file, repair = Path(crash.file or ""), None
        if crash.module in LOGGERS + _REMOVED:
            repair = f'silent_module("{crash.module}")'
        elif crash.kind in ("ImportError", "NameError", "AttributeError"):
            repair = _for_an_idle_name(crash)
        elif crash.file and crash.action == "write":
            # Not a folder in the author's home: the user would rather name another.
            if (folder := file.resolve().parent).is_relative_to(here := Path.cwd().resolve()):
                repair = f"output_folder({json.dumps(folder.relative_to(here).as_posix())})"
        elif crash.file and crash.action == "unpickle":
            # Unpickling can run code, so only for what comes with the code that runs anyway.
            if Path(os.path.abspath(file)).is_relative_to(repo):  # noqa: PTH100 - data is often linked
                file, line = Path(os.path.relpath(file)), (crash.source, crash.line)
                # A line that loads a second file of a folder will go on to the rest.
                if self._pickles.setdefault((*line, file.parent), file) != file:
                    file = file.with_name(f"*{file.suffix}")
                repair = f"pickled_file({json.dumps(file.as_posix())})"
        elif crash.file and crash.action == "torch.load" and self.weights is None:
            self.weights = f"{file.parent.name}/*{file.suffix}".removeprefix("/")
            return True
        if repair is None or repair in self.repairs:
            return False
        self.repairs.append(repair)
        return True


def _for_an_idle_name(crash: Crash) -> str | None:
    """An undefined name can be made up only if the file does nothing but import or print it."""
    for pattern, repair in _UNDEFINED.items():
        if found := re.match(pattern, crash.text):
            lines = Path(crash.source).read_text("latin-1").splitlines()
            uses = [one for one in lines if re.search(rf"\b{found[1]}\b", one.partition("#")[0])]
            if all(re.match(r"\s*(print\(|from \S+ import )", one) for one in uses):
                return found.expand(repair)
    return None


def from_source(root: Path) -> Needs:
    """This also covers what only comes after the first step."""
    source = "\n".join(file.read_text("latin-1") for file in islice(_sources(root), _MOST_FILES))
    source = re.sub(r"(?m)^\s*#.*", "", source)
    repairs = [name for name, sign in _SIGNS.items() if re.search(sign, source)]
    for name in LOGGERS + _REMOVED:
        is_imported = re.search(rf"(?m)^\s*(import|from) {re.escape(name)}\b", source)
        if is_imported and not importlib.util.find_spec(name.removeprefix("torch.utils.")):
            repairs.append(f'silent_module("{name}")')
    return Needs(repairs)


def _sources(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        is_deep = len(Path(folder).relative_to(root).parts) > 2  # data sets have many folders
        folders[:] = [] if is_environment or is_deep else [f for f in folders if f[0] != "."]
        yield from (Path(folder, f) for f in files if f.endswith(".py") and f != FILE_NAME)


def explain(crash: Crash) -> str:
    if not crash.kind:
        return crash.text
    fix = "Make the command run by itself first, or give the adapter a repair (docs/plugins.md)."
    if crash.module:
        fix = f"Install the package that provides {crash.module}."
    elif crash.action == "unpickle":
        fix = (
            f"{crash.file} needs pickle, and is outside the repo. If you trust it, link it into it."
        )
    return (
        f"The script did not reach a training step. Its last error, in {crash.source}, "
        f"line {crash.line}, was {crash.kind}: {crash.text}. {fix}"
    )
