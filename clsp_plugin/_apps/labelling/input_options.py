"""The arguments of the commands that read a user's file."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..._formats.options import ReadOptions, options_of
from ..._util.checks import flag_of
from ..._util.errors import say

if TYPE_CHECKING:
    from ..._formats.source import Source


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        help="the candidates: CSV, TSV, JSON, JSONL, Parquet, xlsx, npz, npy, pt or mat",
    )
    group = parser.add_argument_group("reading the input (an error says when one is needed)")
    for name, declared in options_of(ReadOptions).items():
        group.add_argument(flag_of(name), **declared.as_argument())


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{name: getattr(arguments, name) for name in options_of(ReadOptions)})


def read_input(arguments: argparse.Namespace) -> Source:
    from ..._formats.reading import read_source

    source = read_source(arguments.input, read_options(arguments))
    rows, classes = source.sets.shape
    gaps = f" ({count} without a label)" if (count := rows - len(source.sets.labelled)) else ""
    say(f"{arguments.input}: {rows} examples{gaps}, {classes} classes; {', '.join(source.found)}")
    for text in source.warnings:  # now, and not after the wait
        say(f"warning: {text}")
    return source
