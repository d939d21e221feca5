"""The way in from Python's start-up. Only the standard library can be imported this early."""

import os
import sys
from typing import Any

from .process import exit_now, main_module

_started = False


class _EndOfSite:
    """Python looks for sitecustomize once every site folder is on sys.path."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "sitecustomize":
            # A new list: the import system is walking the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            start()


def start_after_site() -> None:
    """Called by the .pth file, when our dependencies may not be importable yet."""
    sys.meta_path.insert(0, _EndOfSite())


def start() -> None:
    global _started
    if _started or _is_our_command():
        return
    _started = True
    try:
        _activate()
    except BaseException:  # Python would print it, and then run the script unpruned
        sys.excepthook(*sys.exc_info())
        sys.stderr.write(
            "clsp: error: Cannot start, for the reason above. Reinstall clsp-plugin.\n"
        )
        exit_now(2)


def _activate() -> None:
    from .._util.errors import ClspError, say
    from .activation import activate

    try:
        activate()
    except SystemExit:  # --clsp-help
        exit_now(0)
    except ClspError as error:
        say(f"error: {error}")
        exit_now(2)


def _is_our_command() -> bool:
    """`clsp run --clsp-k 5 ...` carries the flag for another process."""
    program = main_module() or os.path.basename(sys.argv[0])  # noqa: PTH119
    return program in ("clsp", "clsp.exe", "clsp_plugin")
