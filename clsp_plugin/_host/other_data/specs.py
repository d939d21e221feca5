"""What the texts after --clsp-data and --clsp-sets stand for. Without numpy."""

import argparse
import os
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from ..._formats.options import DATA_SETS, ReadOptions, options_of
from ..._util.checks import as_name, flag_of
from ..._util.errors import ClspError, suggest


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ClspError(f"{message}. A file may be followed by the options of `clsp prune`.")


@dataclass(frozen=True)
class SourceName:
    path: Path
    """A file, a folder, or the root of a known data set."""
    data_set: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """For reading a file."""

    @classmethod
    def parse(cls, text: str) -> "SourceName":
        """From NAME, NAME:ROOT, PATH, or "FILE --option VALUE ..."."""
        name, _, root = text.partition(":")
        if name in DATA_SETS:
            return cls(_absolute(root or "data"), name)
        if os.path.exists(_absolute(text)) or " --" not in text:  # noqa: PTH110 (a long text)
            return cls(_absolute(text))
        parser = _Parser(add_help=False, allow_abbrev=False)
        parser.add_argument("path", nargs="+")
        for option, declared in options_of(ReadOptions).items():
            parser.add_argument(flag_of(option), **declared.as_argument())
        splitter = shlex.shlex(text, posix=True)
        splitter.whitespace_split, splitter.commenters = True, ""
        splitter.escape = "" if sys.platform == "win32" else "\\"  # there it parts a path
        try:
            words = list(splitter)
        except ValueError as error:
            raise ClspError(f"Cannot read the source {text!r}: {error}.") from error
        given = {k: v for k, v in vars(parser.parse_args(words)).items() if v is not None}
        path = _absolute(" ".join(given.pop("path")))
        given |= {k: _absolute(v) for k, v in given.items() if isinstance(v, Path)}
        ReadOptions(**given)
        return cls(path, None, given)

    @property
    def paths(self) -> list[Path]:
        """The user's own files and folders among it."""
        others = [value for value in self.options.values() if isinstance(value, Path)]
        return [] if self.data_set else [self.path, *others]

    @property
    def is_padded(self) -> bool:
        """The paper pads VOC's objects to squares. Other images are stretched."""
        return self.data_set == "voc"

    def require_present(self) -> None:
        for path in self.paths:
            if not path.exists():
                raise ClspError(
                    f"{path} does not exist, nor is it a data set. {suggest(path.name, DATA_SETS)}"
                )
        if self.options and self.path.is_dir():
            raise ClspError(f"{self.path} is a folder, which takes no options for reading.")

    def __str__(self) -> str:
        """It means the same in every folder."""
        if self.data_set:
            return f"{self.data_set}:{self.path}"
        words = [
            f"{flag_of(name)}={one}"
            for name, value in self.options.items()
            for one in (value if isinstance(value, list) else [value])
        ]
        return shlex.join([str(self.path), *words]) if words else str(self.path)


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()


LONG_TAILED = "long-tailed"
_GENERATORS = ("uniform", "label-dependent", "hierarchical", "instance-dependent")
_EXAMPLE = f"as in uniform:0.4 or uniform:0.5,{LONG_TAILED}:50"


@dataclass(frozen=True)
class SetsSpec:
    generator: str
    rate: float | None = None
    imbalance: float | None = None
    """The largest class over the smallest, if the classes are cut to a long tail."""

    @classmethod
    def parse(cls, text: str) -> "SetsSpec":
        parts = [part.strip().partition(":") for part in re.split("[,+]", text.lower())]
        numbers = {name.strip(): _number(value, text) for name, _, value in parts}
        for name in numbers:
            if name not in (known := (*_GENERATORS, LONG_TAILED)):
                raise ClspError(f"Unknown generator {name!r} in sets. {suggest(name, known)}")
        generators = [name for name in numbers if name != LONG_TAILED]
        if len(generators) != 1 or len(numbers) != len(parts):
            raise ClspError(f"sets must name one generator, {_EXAMPLE}; got {text!r}.")
        if not 1 <= (numbers.get(LONG_TAILED, 1) or 0) < float("inf"):
            raise ClspError(
                f"{LONG_TAILED} needs the ratio of the largest class to the smallest, {_EXAMPLE}."
            )
        name, rate = generators[0], numbers[generators[0]]
        if name == "label-dependent" and rate is not None:
            raise ClspError("The generator label-dependent has fixed rates. Leave out the number.")
        if (name == "uniform" and rate is None) or not 0 <= (rate or 0) <= 1:
            raise ClspError(f"The generator {name} needs a rate from 0 to 1, {_EXAMPLE}.")
        rate = 0.5 if name == "hierarchical" and rate is None else rate
        return cls(name, rate, numbers.get(LONG_TAILED))

    @property
    def kind(self) -> str:
        """As `paper_setting` knows it."""
        return LONG_TAILED if self.imbalance else self.generator

    def __str__(self) -> str:
        rate = "" if self.rate is None else f":{self.rate:.12g}"
        tail = f",{LONG_TAILED}:{self.imbalance:.12g}" if self.imbalance else ""
        return self.generator + rate + tail


def _number(value: str, text: str) -> float | None:
    try:
        return float(value) if value.strip() else None
    except ValueError:
        raise ClspError(f"{value!r} in sets {text!r} is no number. Write it {_EXAMPLE}.") from None


def as_sets_spec(name: str, value: Any) -> str:
    return str(SetsSpec.parse(as_name(name, value)))
