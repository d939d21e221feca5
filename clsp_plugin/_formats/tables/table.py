"""A table with named columns, whatever file it came from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..._core.errors import ClspError, listing, suggest
from ..options import ReadOptions
from ..text import as_text
from .headings import find_header, key


@dataclass
class Edits:
    cells: dict[int, dict[int, Any]] = field(default_factory=dict)
    """New values, by row and then column."""
    dropped: set[int] = field(default_factory=set)
    label_columns: Sequence[int] = ()
    copies: dict[int, dict[int, Any]] = field(default_factory=dict)
    """Rows to write once more at the end, with these new values."""
    new_heading: str | None = None
    """Of a further column. `cells` has its values."""


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    header: list[str]
    lines: Sequence[int]
    """Each row's number as an editor shows it."""
    column: Callable[[int], Sequence[Any]]
    write: Callable[[BinaryIO, Edits], None]
    """Writes the file again. What the edits do not touch stays as it was."""
    remark: str = ""
    """What had to be guessed."""

    def __post_init__(self) -> None:
        if not self.lines:
            raise ClspError(f"{self.path} has no rows of data. Export it again.")

    def texts(self, column: int) -> list[str]:
        return [as_text(value) for value in self.column(column)]

    def at(self, rows: Collection[int]) -> str:
        lines = [self.lines[row] for row in rows]
        return f"line{'' if len(lines) == 1 else 's'} {listing(lines)} of {self.path.name}"

    def find(self, given: str | None, known: Sequence[str] = ()) -> int | None:
        """The column that the user named, or else the best known one."""
        if given is not None:
            return None if given == "none" else self._named(given)
        keys = set(map(key, self.header))
        return next((self._named(name) for name in known if key(name) in keys), None)

    def select(self, given: str) -> list[int]:
        """One name, "A,B,C" or "FIRST:LAST"."""
        if key(given) in map(key, self.header):
            return [self._named(given)]
        columns: list[int] = []
        for part in given.split(","):
            ends = [self._named(name) for name in part.split(":")]
            columns += range(min(ends), max(ends) + 1)
        return list(dict.fromkeys(columns))

    def _named(self, name: str) -> int:
        places = [i for i, heading in enumerate(self.header) if key(heading) == key(name)]
        if len(places) > 1 and self.header.count(name) == 1:
            return self.header.index(name)
        if len(places) > 1:
            raise ClspError(f"{self.path} has {len(places)} columns called {name!r}. Rename one.")
        if not places:
            raise ClspError(f"{self.path} has no column {name!r}. {suggest(name, self.header)}")
        return places[0]


class Grid(NamedTuple):
    lines: Sequence[int]
    """Of each row of data."""
    header_lines: Sequence[int]
    width: int


def of_grid(
    path: Path,
    grid: dict[int, Sequence[Any]],
    options: ReadOptions,
    write: Callable[[BinaryIO, Edits, Grid], None],
    remark: str = "",
) -> Table:
    """A table from rows by line number. `write` also gets where its parts are."""
    lines = [line for line, row in grid.items() if any(map(as_text, row))]
    if not lines:
        raise ClspError(f"{path} is empty. Export it again.")
    place = find_header([grid[line] for line in lines[:100]], options)
    header_lines = []
    if place is None:
        header = [str(number) for number in range(max(len(grid[line]) for line in lines))]
    else:
        header = [as_text(cell) for cell in grid[lines[place]]]
        # Files that were joined repeat it.
        header_lines = [line for line in lines[place:] if grid[line] == grid[lines[place]]]
        lines = [line for line in lines[place + 1 :] if grid[line] != grid[lines[place]]]
    rows = [grid[line] for line in lines]

    def column(index: int) -> list[Any]:
        return [row[index] if index < len(row) else None for row in rows]

    parts = Grid(lines, header_lines, len(header))
    return Table(path, header, lines, column, lambda file, edits: write(file, edits, parts), remark)
