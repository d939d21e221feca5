"""What the watched script tells `clsp adapt`, as files in a folder. Without numpy."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A possible seam. The texts are Python, in terms of an adapter's `call`."""

    target: str
    file: str
    import_root: str
    """The folder that the target's module is named from."""
    parameters: str
    rows: int
    classes: int
    fields: dict[str, Any]
    """The arguments of the TrainingSet."""
    skip_if: str = ""
    """True in the calls that do not load the training rows."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """What a process saw at its first step."""

    findings: list[Finding] = field(default_factory=list)
    """The best first."""
    trains_before_loading: bool = False
    fault: str = ""
    """Why there is no finding, or why the proof failed."""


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
    """That was not found."""
    action: str = ""
    """On that file: "write", "torch.load" or ""."""


def send(folder: str, message: Outcome | Crash) -> None:
    partial = Path(folder, f"{os.getpid()}.partial")
    partial.write_text(json.dumps(asdict(message)))
    partial.replace(partial.with_suffix(f".{type(message).__name__}"))


def _received(folder: Path, kind: type) -> list[dict[str, Any]]:
    files = sorted(folder.glob(f"*.{kind.__name__}"), key=lambda file: file.stat().st_mtime_ns)
    return [json.loads(file.read_text()) for file in files]


def outcome_in(folder: Path) -> Outcome | None:
    for one in _received(folder, Outcome):
        return Outcome([Finding(**finding) for finding in one.pop("findings")], **one)
    return None


def crashes_in(folder: Path) -> list[Crash]:
    return [Crash(**one) for one in _received(folder, Crash)]
