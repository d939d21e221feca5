"""Run a command with pruning switched on, and judge it from outside."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from .._api.preflight import check_settings
from .._core.registry import installed
from .._util.errors import ClspError
from . import detection
from .run_state import RunState, asks_for_help


def full_command(words: list[str]) -> list[str]:
    """Put the interpreter in front of a script or a module."""
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        raise ClspError("Name the script or command to run.")
    if words[0] == "-m" or (words[0].endswith(".py") and Path(words[0]).is_file()):
        return [sys.executable, *words]
    if not shutil.which(words[0]):
        raise ClspError(f"There is no script or program {words[0]}.")
    return words


def launch(words: list[str], options: dict[str, Any]) -> int:
    command = full_command(words)
    settings = installed().settings(options)
    folders = detection.search_folders(command)
    check_settings(settings)
    wants_help = asks_for_help(command)
    is_script = command[0] == sys.executable and Path(command[1]).is_file() and not wants_help
    if is_script and not detection.find_repo(folders, settings.adapter):
        detection.refuse_unless_launcher(Path(command[1]), settings.adapter)

    state = RunState.open(options)
    status, _ = wait_for(command, env=environment_for(state))
    return status if state.conclude(wants_help) else status or 1


def environment_for(state: RunState) -> dict[str, str]:
    """One in which every Python starts us, with or without the start-up file."""
    paths = [str(Path(__file__).parent / "site"), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))} | state.as_variable()


def wait_for(command: list[str], **options: Any) -> tuple[int, bool]:
    """Run a child. Gives its status as a shell would, and whether we were told to stop."""
    child, signals = subprocess.Popen(command, **options), []

    def note(number: int, _: Any) -> None:
        signals.append(number)
        # The terminal sends Ctrl-C to the child too. A scheduler's SIGTERM comes only to us.
        if number == signal.SIGTERM:
            child.terminate()

    earlier = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    status = child.wait()
    for number, handler in earlier.items():
        signal.signal(number, handler)
    return 128 - status if status < 0 else status, bool(signals)
