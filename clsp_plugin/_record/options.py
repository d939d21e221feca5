"""The option that places a run's record."""

from pathlib import Path

from .._core.hookspecs import hookimpl
from .._core.options import ALL_BUT_PRUNE, Option
from .._util import checks


@hookimpl
def register_options() -> list[Option]:
    return [
        Option(
            "out",
            None,
            "where the record goes (default: a new folder in clsp-runs)",
            type=Path,
            metavar="DIR",
            check=checks.as_path,
            doors=ALL_BUT_PRUNE,
            affects_result=False,
            methods=None,
        ),
    ]
