"""The --clsp options: found in a host's command line, and parsed."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .._core.declaration import Door
from .._core.errors import ClspError, suggest
from .._core.options import OPTIONS, flags_at
from .._supply.names import SourceName
from .local import is_file_name

SOURCES = ("data", "test_data")
_SWITCHES = ("--clsp", "--clsp-help")
_FLAGS = flags_at(Door.FLAG, "--clsp-")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClspError(f"{message}. See --clsp-help.")


def add_options(parser: argparse.ArgumentParser, *, short: bool = False) -> None:
    """Add --clsp-k and the rest, and with `short` also --k. Options not given stay absent."""
    for flag, name in _FLAGS.items():
        names = [flag.replace("clsp-", ""), flag] if short else [flag]
        parser.add_argument(
            *names, dest=name, default=argparse.SUPPRESS, **OPTIONS[name].as_argument()
        )


def add_pruning_options(parser: argparse.ArgumentParser) -> None:
    """Only those that say how to prune, for a command with an --out and data of its own."""
    for flag, name in _FLAGS.items():
        if OPTIONS[name].methods:
            declared: dict[str, Any] = OPTIONS[name].as_argument() | {"help": argparse.SUPPRESS}
            parser.add_argument(flag, dest=name, default=argparse.SUPPRESS, **declared)


def given_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """As JSON values, with paths that survive a change of folder."""
    given = {name: getattr(namespace, name) for name in _FLAGS.values() if name in namespace}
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


def split_flags(arguments: Sequence[str]) -> tuple[dict[str, Any] | None, list[str]]:
    """Our options, or None if there is no flag at all, and the arguments left for the host."""
    ours, theirs = [], []
    words = iter(arguments)
    for word in words:
        flag = word.partition("=")[0]
        if flag[:7] not in ("--clsp", "--clsp-", "--clsp_"):
            theirs.append(word)
        elif flag in _SWITCHES or flag in _FLAGS:
            ours.append(word)
            if word in _FLAGS and _takes_value(word) and (value := next(words, None)) is not None:
                ours.append(value)
        else:
            raise ClspError(f"Unknown option {flag}. {suggest(flag, [*_SWITCHES, *_FLAGS])}")
    if not ours:
        return None, theirs
    parser = _Parser(usage="python SCRIPT [its arguments] --clsp [options]", add_help=False)
    parser.add_argument("--clsp", action="store_true", help="prune; any option below implies it")
    parser.add_argument("--clsp-help", action="help", help="show this help")
    add_options(parser)
    return given_options(parser.parse_args(ours)), theirs


def _takes_value(flag: str) -> bool:
    return not OPTIONS[_FLAGS[flag]].is_switch


def to_flags(options: Mapping[str, Any]) -> list[str]:
    """The reverse of `split_flags`."""
    words = []
    for flag, name in _FLAGS.items():
        if name in options:
            value = options[name]
            values = value if OPTIONS[name].repeats else [value]
            texts = [",".join(one) if isinstance(one, list | tuple) else one for one in values]
            words += [f"{flag}={text}" if _takes_value(flag) else flag for text in texts]
    return words
