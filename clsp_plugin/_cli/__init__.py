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
from .._apps.adapt import command as adapt
from .._apps.experiments import bench, cells, compare, table
from .._apps.labelling import explain, prune, report, review, sample
from .._host import flags
from .._util.errors import ClspError, printable, say
from . import demo, doctor, plugins, run

_COMMANDS = {
    "demo": demo,
    "prune": prune,
    "review": review,
    "sample": sample,
    "report": report,
    "explain": explain,
    "run": run,
    "adapt": adapt,
    "compare": compare,
    "cells": cells,
    "table": table,
    "bench": bench,
    "plugins": plugins,
    "doctor": doctor,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="clsp", description="Candidate label set pruning.")
    parser.add_argument("--version", action="version", version=f"clsp-plugin {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        try:
            module.add_arguments(command)
        except argparse.ArgumentError as error:
            raise ClspError(
                f"A plugin has an option of `clsp {name}` ({error}). Rename it."
            ) from error
        command.set_defaults(run=module.run, parser=command)
    return parser


def _refuse(word: str, command: argparse.ArgumentParser) -> NoReturn:
    known = re.findall(r"--[a-z-]+", command.format_help())
    advice = f"See {command.prog} --help."
    if word.startswith("-") and (close := difflib.get_close_matches(word, known, n=1)):
        advice = f"Did you mean {close[0]}?"
    elif "--images" in known and Path(word).is_dir():
        advice = "A folder of images goes after --images."
    command.exit(2, f"clsp: error: Unknown argument {printable(word)}. {advice}\n")


def _parse(words: list[str]) -> argparse.Namespace:
    if words[:1] in (["run"], ["compare"]):  # the script's local plugin may have options
        end = next(
            (i for i, word in enumerate(words) if _begins_the_script(word, words[i - 1])), None
        )
        ours = [re.sub("^--adapter", "--clsp-adapter", word) for word in words[1:end]]
        flags.load_local_plugin([*ours, *(word for word in words[len(ours) + 1 :] if word != "--")])
    options, unknown = build_parser().parse_known_args(words)
    if getattr(options, "corrections", None) and "input" in options:  # as a shell expands *.csv
        options.corrections += [Path(word) for word in unknown if Path(word).is_file()]
        unknown = [word for word in unknown if not Path(word).is_file()]
    if unknown:
        _refuse(unknown[0].partition("=")[0], options.parser)
    return options


def _begins_the_script(word: str, before: str) -> bool:
    """What follows is the script's, which may have an --adapter of its own."""
    is_file = word.endswith(".py") and not (word[0] == "-" or before.endswith("-adapter"))
    return word in ("--", "-m") or is_file


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        options = _parse(list(sys.argv[1:] if arguments is None else arguments))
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
