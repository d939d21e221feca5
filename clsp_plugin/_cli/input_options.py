"""The arguments of the commands that read a user's file."""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from .._core.errors import say
from .._core.options import flags_of
from .._formats.options import ReadOptions

if TYPE_CHECKING:
    from .._formats.source import Source


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        type=Path,
        help="the candidates: CSV, TSV, JSONL, Parquet, xlsx, npz, npy, pt or mat",
    )
    group = parser.add_argument_group("reading the input (an error says when one is needed)")
    for flag, field in flags_of(ReadOptions).items():
        group.add_argument(flag, **field.metadata)


def read_input(arguments: argparse.Namespace) -> Source:
    from .._formats.reading import read_source

    options = ReadOptions(**{f.name: getattr(arguments, f.name) for f in fields(ReadOptions)})
    source = read_source(arguments.input, options)
    rows, classes = source.sets.shape
    say(f"{arguments.input}: {rows} examples, {classes} classes; {', '.join(source.found)}")
    return source
