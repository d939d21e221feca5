"""Run a training script with pruning, without relying on the start-up file."""

import argparse

from .._host import flags
from .._host.launching import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clsp run [options] (SCRIPT | -m MODULE | COMMAND) [its arguments]"
    flags.add_options(parser, short=True)
    parser.add_argument("--clsp", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="as in python -m")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    words = ["-m", *arguments.module] if arguments.module else []
    trailing, command = flags.split_flags([*words, *arguments.command])
    return launch(command, flags.given_options(arguments) | (trailing or {}))
