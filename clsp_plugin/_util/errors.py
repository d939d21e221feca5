"""Our error and warning types, and the wording that messages share."""

import difflib
import importlib
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any


class ClspError(ValueError):
    """Pruning cannot go ahead. The message names the cause and the fix."""


class ClspWarning(UserWarning):
    """Pruning went ahead, but its result needs a look."""


def listing(items: Collection[Any], most: int = 10) -> str:
    """Format as "3, 8, 9 and 12 more"."""
    shown = ", ".join(str(item) for item, _ in zip(items, range(most), strict=False))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def name_rows(rows: Collection[Any], names: Sequence[str] | None = None) -> str:
    """By their names, if the user has some."""
    rows = [repr(names[row]) for row in rows] if names else rows
    return f"row{'' if len(rows) == 1 else 's'} {listing(rows)}"


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = sorted(known)
    close = difflib.get_close_matches(name, known, n=1)
    parts = [f"Did you mean {name}?" for name in close]
    # Beside a likely name, a list that has to be cut short is only noise.
    parts += [] if close and len(known) > 30 else [f"Known: {listing(known, 30)}."]
    return " ".join(parts)


def import_extra(module: str, extra: str) -> Any:
    """Import what one of our extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ClspError(
            f"This needs {module}, which did not import ({error}). Install it with: "
            f'pip install "clsp-plugin[{extra}]"'
        ) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300]


# By their text: only CUDA's allocator has a type for it.
_OUT_OF_MEMORY = (
    "out of memory",
    "allocate memory",  # the CPU's allocator
    "not enough memory",  # the same on Windows
    "bad_alloc",
    "alloc_failed",  # cuBLAS and cuDNN 8
    "allocation_failed",  # cuDNN 9
    "status_not_initialized",  # either of them, with no room to start
    "unable to find a valid cudnn algorithm",  # no room for any algorithm's workspace
    "unable to find an engine",  # the same, in torch 2
)


def is_out_of_memory(error: Exception) -> bool:
    text = str(error).lower()
    return isinstance(error, MemoryError) or any(sign in text for sign in _OUT_OF_MEMORY)


# By name, since each release of the hub's client uses another HTTP library.
_NETWORK_ERRORS = {
    "ConnectionError",
    "LocalEntryNotFoundError",
    "SSLError",
    "Timeout",
    "TimeoutError",
    "TransportError",
    "gaierror",
}


def is_network_error(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, says that a server could not be reached."""
    while error is not None:
        names = {kind.__name__ for kind in type(error).__mro__}
        if names & _NETWORK_ERRORS or type(error).__name__ == "URLError":  # not its HTTPError
            return True
        error = error.__cause__ or error.__context__
    return False


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Write to the user. Hosts replace print() and own the logging set-up, so use neither."""
    from .secrets import masked

    sys.stderr.write(f"clsp: {printable(masked(message, sys.orig_argv))}\n")
    sys.stderr.flush()
