"""The `clsp` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
from collections.abc import Sequence

from .. import __version__
from .._data.errors import ClspError, say
from . import compare, demo, doctor, plugins, run

_COMMANDS = {"demo": demo, "run": run, "compare": compare, "plugins": plugins, "doctor": doctor}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="clsp", description="Candidate label set pruning.")
    parser.add_argument("--version", action="version", version=f"clsp-plugin {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except ClspError as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
