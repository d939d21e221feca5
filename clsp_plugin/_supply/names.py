"""What the text after --clsp-data stands for. Without numpy."""

import argparse
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from .._core.declaration import flag_of, options_of
from .._core.errors import ClspError, suggest
from .._formats.options import DATA_SETS, ReadOptions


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
        try:
            words = shlex.split(text)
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
