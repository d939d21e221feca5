"""The --clsp options: found in a host's command line, and parsed."""

import argparse
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from .._core.options import Door, Option
from .._core.registry import installed
from .._util.errors import ClspError, suggest
from . import detection, local
from .local import is_file_name
from .other_data.specs import SourceName
from .run_state import RunState

SOURCES = ("data", "test_data")
_SWITCHES = ("--clsp", "--clsp-help")


def _flags() -> dict[str, Option]:
    """A local plugin adds to them once it is loaded."""
    return installed().flags(Door.FLAG)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClspError(f"{message}. See --clsp-help.")


def add_options(parser: argparse.ArgumentParser, *, short: bool = False) -> None:
    """Add --clsp-k and the rest, and with `short` also --k. Options not given stay absent."""
    for flag, option in _flags().items():
        names = [flag.replace("clsp-", ""), flag] if short else [flag]
        parser.add_argument(
            *names, dest=option.name, default=argparse.SUPPRESS, **option.as_argument()
        )


def add_pruning_options(parser: argparse.ArgumentParser) -> None:
    """Only those that say how to prune, for a command with an --out and data of its own."""
    for flag, option in _flags().items():
        if option.methods:
            declared: dict[str, Any] = option.as_argument() | {"help": argparse.SUPPRESS}
            parser.add_argument(flag, dest=option.name, default=argparse.SUPPRESS, **declared)


def given_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """As JSON values, with paths that survive a change of folder."""
    names = [option.name for option in _flags().values()]
    given = {name: getattr(namespace, name) for name in names if name in namespace}
    if is_file_name(given.get("adapter")):
        given["adapter"] = Path(given["adapter"])
    for name in given.keys() & SOURCES:
        (source := SourceName.parse(given[name])).require_present()
        given[name] = str(source)
    return {name: _absolute(value) for name, value in given.items()}


def _absolute(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_absolute, value))
    return str(value.expanduser().absolute()) if isinstance(value, Path) else value


def load_local_plugin(words: Sequence[str], parent: RunState | None = None) -> None:
    """Before the flags are parsed, since it may bring some."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--clsp-adapter", default=parent and parent.options.get("adapter"))
    named, rest = parser.parse_known_args(words)
    folders = [] if words[:1] == ["-c"] else detection.own_folders(rest)
    local.load(folders, named.clsp_adapter, parent.local_file if parent else None)


def is_ours(word: str) -> bool:
    return word.partition("=")[0][:7] in ("--clsp", "--clsp-", "--clsp_")


def split_flags(arguments: Sequence[str]) -> tuple[dict[str, Any] | None, list[str]]:
    """Our options, or None if there is no flag at all, and the arguments left for the host."""
    ours, theirs, known = [], [], _flags()
    words = iter(arguments)
    for word in words:
        flag = word.partition("=")[0]
        if not is_ours(word):
            theirs.append(word)
        elif flag in _SWITCHES or flag in known:
            ours.append(word)
            ours += islice(words, word in known and not known[word].is_switch)  # its value
        else:
            raise ClspError(f"Unknown option {flag}. {suggest(flag, [*_SWITCHES, *known])}")
    if not ours:
        return None, theirs
    parser = _Parser(usage="python SCRIPT [its arguments] --clsp [options]", add_help=False)
    parser.add_argument("--clsp", action="store_true", help="prune; any option below implies it")
    parser.add_argument("--clsp-help", action="help", help="show this help")
    add_options(parser)
    return given_options(parser.parse_args(ours)), theirs


def to_flags(options: Mapping[str, Any]) -> list[str]:
    """The reverse of `split_flags`."""
    words = []
    for flag, option in _flags().items():
        if option.name in options:
            value = options[option.name]
            values = value if option.repeats else [value]
            texts = [",".join(one) if isinstance(one, list | tuple) else one for one in values]
            words += [flag if option.is_switch else f"{flag}={text}" for text in texts]
    return words
