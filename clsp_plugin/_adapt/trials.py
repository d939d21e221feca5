"""Run a command up to its first step: to watch it, and then to prove an adapter on it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core.errors import ClspError, say
from .._host.launching import environment_for
from .._host.ledger import Ledger
from .._host.local import FILE_NAME
from . import drafting, messages, repairs
from .messages import Outcome
from .repairs import Needs

_WATCH = "from clsp_plugin._adapt.watching import Watcher\nWatcher({!r}, {!r}).start()\n"
_PROVE = "from clsp_plugin._adapt import proof\nproof.start({!r}, {!r})\n"
# Quick, and enough to change most sets.
_PROOF_OPTIONS = {"tau": 0.6, "extractor": "pixels@8"}
_SHOWN_LINES = 15


@dataclass(frozen=True)
class Trials:
    command: list[str]
    root: Path
    """Code below this folder is the repo's."""
    options: dict[str, Any]

    def watch(self, needs: Needs) -> Outcome:
        """Run it again with each repair that a crash suggests, which is added to `needs`."""
        while True:
            with self._run(drafting.for_watching(needs), _WATCH, {"method": "none"}) as (
                folder,
                ledger,
            ):
                if outcome := messages.outcome_in(folder):
                    return outcome
                crashes = messages.crashes_in(folder)
                if failures := ledger.events("failed"):
                    raise ClspError(failures[0]["text"])
                if learned := next((one for one in crashes if needs.learn_from(one)), None):
                    say(f"{learned.kind} in {learned.source}; trying again with a repair")
                    continue
                _show_output(folder)
                if crashes:
                    raise ClspError(repairs.explain(crashes[0]))
                raise ClspError(
                    "The command ended without a backward pass of torch, so there was no training "
                    "to watch. Give it the arguments of a real training."
                )

    def prove(self, adapter: str) -> str:
        """What is wrong with the adapter of this text, if anything is."""
        with self._run(adapter, _PROVE, _PROOF_OPTIONS) as (folder, ledger):
            if outcome := messages.outcome_in(folder):
                return outcome.fault
            if failures := ledger.events("failed"):
                return str(failures[0]["text"])
            _show_output(folder)
            return "The script ended before its first step."

    @contextmanager
    def _run(
        self, adapter: str, start: str, options: dict[str, Any]
    ) -> Iterator[tuple[Path, Ledger]]:
        with tempfile.TemporaryDirectory(prefix="clsp-") as name:
            folder = Path(name)
            (folder / FILE_NAME).write_text(adapter + start.format(name, str(self.root)), "utf-8")
            ours = {"adapter": str(folder / FILE_NAME), "out": str(folder / "record")}
            ledger = Ledger(str(folder / "ledger"), os.getpid(), self.options | options | ours, "")
            # A trial leaves no bytecode in the repo, and no run in an experiment tracker.
            quiet = {"PYTHONDONTWRITEBYTECODE": "1", "WANDB_MODE": "disabled"}
            environment = (
                environment_for(ledger) | quiet | {"CLSP_CACHE_DIR": str(folder / "cache")}
            )
            with (folder / "output").open("wb") as output:
                child = subprocess.Popen(
                    self.command,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
                _wait(child, folder)
            yield folder, ledger


def _wait(child: "subprocess.Popen[bytes]", folder: Path) -> None:
    on_terminate = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        while child.poll() is None and not messages.outcome_in(folder):
            time.sleep(0.1)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        signal.signal(signal.SIGTERM, on_terminate)


def _show_output(folder: Path) -> None:
    lines = (folder / "output").read_text("utf-8", "replace").splitlines()[-_SHOWN_LINES:]
    if lines:
        say("\n  ".join(["its output ended with:", *lines]))
