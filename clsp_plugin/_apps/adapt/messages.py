"""What the watched script tells `clsp adapt` at its first step, as files. Without numpy."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import wrapt

from ..._host.process import exit_now
from ..._host.steps import Step, before_each_step
from ..._util.files import atomic_write


@dataclass(frozen=True)
class Finding:
    """A possible seam. The texts are Python, in terms of an adapter's `call`."""

    target: str
    when: str
    file: str
    import_root: str
    """The folder that the target's module is named from."""
    parameters: str
    """Empty for a function of torch, whose signature changes with its version."""
    fields: dict[str, Any]
    """The arguments of the TrainingSet."""
    rows: int = 0
    classes: int = 0
    skip_if: str = ""
    """True in the calls that do not load the training rows."""
    siblings: list[str] = field(default_factory=list)
    """The same method of the repo's other learners, as further targets."""
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outputs: str | None = None
    trains_before_loading: bool = False


@dataclass(frozen=True)
class Outcome:
    """What a process saw at its first step."""

    findings: list[Finding] = field(default_factory=list)
    """The best first."""
    fault: str = ""
    """Why there is no finding, or why the proof failed."""
    is_final: bool = True
    """If not, the next step may tell more, and this holds in case there is none."""


@dataclass(frozen=True)
class Crash:
    """The latest exception that passed through the repo's code."""

    kind: str
    text: str
    source: str = ""
    line: int = 0
    module: str | None = None
    """That was not found."""
    file: str | None = None
    """That was not found, or that torch refused to unpickle."""
    action: str = ""
    """On that file: "write", "torch.load", "unpickle" or ""."""


def send(folder: str, message: Outcome | Crash) -> None:
    with atomic_write(Path(folder, f"{os.getpid()}.{type(message).__name__}")) as file:
        file.write(json.dumps(asdict(message)).encode())


def _received(folder: Path, kind: type) -> list[dict[str, Any]]:
    files = sorted(folder.glob(f"*.{kind.__name__}"), key=lambda file: file.stat().st_mtime_ns)
    return [json.loads(file.read_text()) for file in files]


def outcome_in(folder: Path) -> Outcome | None:
    for one in _received(folder, Outcome):
        return Outcome([Finding(**finding) for finding in one.pop("findings")], **one)
    return None


def crashes_in(folder: Path) -> list[Crash]:
    return [Crash(**one) for one in _received(folder, Crash)]


def at_first_step(folder: str, look: Callable[[Step], Outcome | None]) -> None:
    """`look` returns None to let the script go on to its next step."""

    def stopping(step: Step) -> None:
        if outcome := look(step):
            send(folder, outcome)
            if outcome.is_final:
                # The command is killed meanwhile. An exit would let a driver start its next script.
                time.sleep(10)
                exit_now(1)

    wrapt.register_post_import_hook(lambda torch: before_each_step(torch, stopping), "torch")
