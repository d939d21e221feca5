"""Run a command up to its first step: to watch it, and then to prove an adapter on it."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._host.launching import environment_for
from ..._host.local import FILE_NAME
from ..._host.run_state import RunState
from ..._util.errors import ClspError, say
from . import drafting, messages, repairs
from .messages import Outcome
from .repairs import Needs
from .sandbox import Sandbox

_JOURNAL = "\nfrom clsp_plugin._apps.adapt import undo\nundo.follow({!r})\n"
_WATCH = "from clsp_plugin._apps.adapt.watching import Watcher\nWatcher({!r}, {!r}).start()\n"
_PROVE = "from clsp_plugin._apps.adapt import proof\nproof.start({!r}, {!r})\n"
# Quick, and enough to change most sets.
_PROOF_OPTIONS = {"tau": 0.6, "extractor": "pixels@8"}
_SHOWN_LINES = 15


@dataclass(frozen=True)
class Trials:
    command: list[str]
    root: Path
    """Code below this folder is the repo's."""
    top: Path
    """Of the whole checkout."""
    options: dict[str, Any]
    sandbox: Sandbox

    def watch(self, needs: Needs, existing: str) -> Outcome:
        """Run it again with each repair that a crash suggests, which is added to `needs`."""
        while True:
            adapter = drafting.for_watching(needs, existing)
            folder, failure = self._run(adapter, _WATCH, {"method": "none"})
            if outcome := messages.outcome_in(folder):
                return outcome
            if failure:
                raise ClspError(failure)
            crashes = messages.crashes_in(folder)
            if learned := next((one for one in crashes if needs.learn_from(one, self.top)), None):
                say(f"{learned.kind} in {learned.source}; trying again with a repair")
                continue
            _show_output(folder)
            if crashes:
                raise ClspError(repairs.explain(crashes[0]))
            raise ClspError(
                "The command ended without a backward pass of torch, so there was no training "
                "to watch. Give it the arguments of a real training."
            )

    def prove(self, adapter: str, *, is_quiet: bool = False) -> str:
        """What is wrong with the adapter of this text, if anything is."""
        folder, failure = self._run(adapter, _PROVE, _PROOF_OPTIONS)
        if failure:
            return failure
        if outcome := messages.outcome_in(folder):
            return outcome.fault
        if not is_quiet:
            _show_output(folder)
        return "The script ended before its first step."

    def _run(self, adapter: str, start: str, options: dict[str, Any]) -> tuple[Path, str]:
        """Gives the folder of its messages, and why our own checks stopped it, if they did."""
        folder = Path(tempfile.mkdtemp(dir=self.sandbox.scratch))
        ours = _JOURNAL.format(str(self.sandbox.scratch)) + start.format(
            str(folder), str(self.root)
        )
        (folder / FILE_NAME).write_text(adapter + ours, "utf-8")
        places = {"adapter": str(folder / FILE_NAME), "out": str(folder / "record")}
        state = RunState(str(folder / "ledger"), os.getpid(), self.options | options | places, "")
        # A trial leaves no bytecode in the repo, and no run in an experiment tracker.
        quiet = {"PYTHONDONTWRITEBYTECODE": "1", "WANDB_MODE": "disabled"}
        environment = environment_for(state) | quiet | {"CLSP_CACHE_DIR": str(folder / "cache")}
        with (folder / "output").open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            with self.sandbox.running(self.command, self.top, env=environment, **streams) as child:
                while child.poll() is None and not _is_decided(folder):
                    time.sleep(0.1)
        return folder, next((event["text"] for event in state.events("failed")), "")


def _is_decided(folder: Path) -> bool:
    return bool((outcome := messages.outcome_in(folder)) and outcome.is_final)


def _show_output(folder: Path) -> None:
    lines = (folder / "output").read_text("utf-8", "replace").splitlines()[-_SHOWN_LINES:]
    if lines:
        say("\n  ".join(["its output ended with:", *lines]))
