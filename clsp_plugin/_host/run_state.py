"""What the processes of one command share, and the verdict on whether they pruned.

The request travels down in one environment variable. Events travel up as files in a temporary
folder, because a host may swallow both our exceptions and its children's exit codes.
"""

import json
import os
import shutil
import tempfile
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from .._record.folders import RUNS, folder_of_record, retire_record, run_name
from .._util.errors import say
from . import stamps

VARIABLE = "CLSP_ACTIVE_RUN"


@dataclass
class RunState:
    folder: str
    owner: int
    """The process that gives the verdict: the first that saw the flag."""
    options: dict[str, Any]
    default_out: str
    adapter: str | None = None
    root: str | None = None
    script: str | None = None
    local_file: str | None = None
    command: list[str] = field(default_factory=list)
    jobs: list[str] = field(default_factory=list)
    """The scripts from the owner down to this process. A driver may start many."""
    loader_worker: bool = False
    started: float = field(default_factory=time.time)

    @classmethod
    def open(cls, options: dict[str, Any]) -> "RunState":
        default_out = (RUNS / run_name()).absolute()
        return cls(tempfile.mkdtemp(prefix="clsp-"), os.getpid(), options, str(default_out))

    @classmethod
    def inherited(cls) -> "RunState | None":
        return cls(**json.loads(os.environ[VARIABLE])) if os.environ.get(VARIABLE) else None

    def export(self) -> None:
        os.environ.update(self.as_variable())

    def as_variable(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}

    def note(self, kind: str, text: str = "", **facts: Any) -> None:
        folder = Path(self.folder)
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{time.time_ns()}-{uuid.uuid4().hex}"
        partial.write_text(json.dumps({"jobs": self.jobs, "text": text} | facts))
        partial.replace(partial.with_suffix(f".{kind}"))

    def events(self, kind: str) -> list[dict[str, Any]]:
        files = sorted(Path(self.folder).glob(f"*.{kind}"))
        return [json.loads(file.read_text()) for file in files]

    def stop(self, reason: str) -> NoReturn:
        """End this process in a way that `except Exception` does not catch."""
        self.note("failed", reason)
        say(f"error: {reason}")
        raise SystemExit(1)

    def records_of_job(self) -> list[Path]:
        """Of what any process of this job has pruned, the latest last."""
        records = [event["record"] for event in self.events("pruned") if event["jobs"] == self.jobs]
        return [*map(Path, dict.fromkeys(records))]

    def _verdict(self) -> str | None:
        """Why this command must not look like a success, if it must not."""
        if failures := self.events("failed"):
            return failures[0]["text"]
        for event in self.events("missed"):
            if not self._made(Path(event["text"])):
                return (
                    f"The script looked for {event['original']} in its new output folder, and "
                    f"went without it. If it is an input, copy it to {event['text']}."
                )
        pruned = self.events("pruned")
        done = {job for event in pruned for job in event["jobs"]}
        for event in self.events("started"):
            if event["jobs"][-1] not in done:
                return f"`{event['text']}` ended without pruning: it never reached its loader."
        if not pruned:
            return "The command ended without pruning: it never reached a loader that we know."
        return None

    def _made(self, file: Path) -> bool:
        return file.exists() or any(one["text"] == str(file) for one in self.events("wrote"))

    def conclude(self, wants_help: bool) -> bool:
        """Give the verdict and clean up. True if the command may count as a success."""
        reason = None if wants_help else self._verdict()
        if reason:
            say(f"error: this run was asked to prune and failed. {reason}")
            if not self.events("pruned") and (out := self.options.get("out")):
                replayed = self.options.get("candidates")
                retire_record(Path(out), [folder_of_record(Path(replayed))] if replayed else [])
        for event in self.events("wrote"):
            if event["is_pruned"]:
                stamps.note_as_pruned(Path(event["text"]))
        shutil.rmtree(self.folder, ignore_errors=True)
        return not reason


def asks_for_help(arguments: list[str]) -> bool:
    """-h followed by a value is some script's own option."""
    pairs = zip(arguments, [*arguments[1:], "-"], strict=False)
    return any(word == "--help" or (word == "-h" and after[:1] == "-") for word, after in pairs)
