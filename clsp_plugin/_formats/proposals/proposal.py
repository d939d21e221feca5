"""A way to read a table, and how sure it is."""

import enum
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from ..options import ReadOptions
from ..tables.table import Table

_WORDS = {
    "sets": "a set per row in {}",
    "votes": "a vote per row in {}",
    "voters": "a column per voter, in {}",
    "columns": "a column per class, in {}",
}


class Fit(enum.IntEnum):
    """How sure a reading is. A possible one is only ever offered."""

    POSSIBLE = enum.auto()
    LONE_LABEL = enum.auto()
    MARKS = enum.auto()
    LISTED_CLASSES = enum.auto()
    VOTE_HEADING = enum.auto()
    VOTER_HEADINGS = enum.auto()
    SET_HEADING = enum.auto()
    EXPORT = enum.auto()


@dataclass(frozen=True)
class Proposal:
    layout: str
    columns: list[int]
    fit: Fit = Fit.POSSIBLE
    name: int | None = None
    doubt: str = ""
    """Why it does not fit better."""

    def describe(self, table: Table) -> str:
        options = ["--candidates-in", table.option_for(self.columns)]
        about = "" if self.name is None else f", about {table.header[self.name]!r}"
        options += [] if self.name is None else ["--names-in", table.option_for([self.name])]
        options += ["--layout", self.layout]
        what = _WORDS[self.layout].format(table.span(self.columns))
        return f"\n  {what}{about}: {shlex.join(options)}"


@dataclass(frozen=True)
class Question:
    """A table whose candidates are sought, and what is already known about it."""

    table: Table
    options: ReadOptions
    listed: list[str] | None
    taken: Collection[int | None]
    names_repeat: bool

    @property
    def free(self) -> list[int]:
        return [c for c, heading in enumerate(self.table.header) if heading and c not in self.taken]
