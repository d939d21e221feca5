"""What the watched script tells `clsp adapt`, as files in a folder. Without numpy."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._core.files import atomic_write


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
