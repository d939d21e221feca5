"""The `clsp` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import difflib
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .. import __version__
from .._core.errors import ClspError, printable, say
from . import (
    adapt,
    bench,
    cells,
    compare,
    demo,
    doctor,
    explain,
    plugins,
    prune,
    report,
    review,
    run,
    sample,
    table,
)

_COMMANDS = (
    *(demo, prune, review, sample, report, explain),
    *(run, adapt, compare, cells, table),
    *(bench, plugins, doctor),
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clsp", description="Candidate label set pruning.")
    parser.add_argument("--version", action="version", version=f"clsp-plugin {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def _refuse(word: str, command: argparse.ArgumentParser) -> NoReturn:
    flags = re.findall(r"--[a-z-]+", command.format_help())
    advice = f"See {command.prog} --help."
    if word.startswith("-") and (close := difflib.get_close_matches(word, flags, n=1)):
        advice = f"Did you mean {close[0]}?"
    elif "--images" in flags and Path(word).is_dir():
        advice = "A folder of images goes after --images."
    command.exit(2, f"clsp: error: Unknown argument {printable(word)}. {advice}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    options, unknown = build_parser().parse_known_args(arguments)
    if getattr(options, "corrections", None) and "input" in options:  # as a shell expands *.csv
        options.corrections += [Path(word) for word in unknown if Path(word).is_file()]
        unknown = [word for word in unknown if not Path(word).is_file()]
    if unknown:
        _refuse(unknown[0].partition("=")[0], options.parser)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        status = options.run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ClspError, OSError) as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
