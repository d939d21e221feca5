"""Run a command with pruning switched on, and judge it from outside."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from .._core.errors import ClspError
from .._core.options import to_settings
from .._pipeline.preflight import check_settings
from . import detection, local
from .ledger import Ledger, asks_for_help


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
    settings = to_settings(options)
    local.load(folders := detection.search_folders(command), settings.adapter)
    check_settings(settings)
    wants_help = asks_for_help(command)
    is_script = command[0] == sys.executable and Path(command[1]).is_file() and not wants_help
    if is_script and not detection.find_repo(folders, settings.adapter):
        detection.refuse_unless_launcher(Path(command[1]), settings.adapter)

    ledger = Ledger.open(options)
    status = wait_for(command, env=environment_for(ledger))
    return status if ledger.conclude(wants_help) else status or 1


def environment_for(ledger: Ledger) -> dict[str, str]:
    """One in which every Python starts us, with or without the start-up file."""
    paths = [str(Path(__file__).parent / "site"), os.environ.get("PYTHONPATH", "")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))} | ledger.as_variable()


def wait_for(command: list[str], **options: Any) -> int:
    """Run a child and return its status as a shell would."""
    child = subprocess.Popen(command, **options)
    # The terminal sends Ctrl-C to the child too. A scheduler's SIGTERM comes only to us.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_terminate = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    signal.signal(signal.SIGINT, on_interrupt)
    signal.signal(signal.SIGTERM, on_terminate)
    return 128 - status if status < 0 else status
