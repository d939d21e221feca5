"""Which row of the features belongs to which example."""

import re
from pathlib import Path

from .._core.errors import ClspError, listing
from .tables import headings
from .text import as_number, fold, plain

Columns = dict[str, list[str]]
"""Texts by heading."""

# pandas numbers rows like this, and two files may or may not have kept the same numbers.
COUNTERS = {"", "row", "index", "unnamed:0"}
_BY_POSITION = "or say --names-in none to match the rows by position."


def match(
    ours: Columns, theirs: Columns, named: tuple[str | None, str | None], path: Path
) -> tuple[list[int] | None, list[str]]:
    """Each example's row, or None for its own position, and the features' headings that say so.

    `named` are the headings of the names in either file, where those are known.
    """
    shared = [(o, t) for o in ours for t in theirs if _is_one_heading(o, t)]
    orders = {
        (own, heading): order
        for own in ours
        for heading in theirs
        if (order := _order(ours[own], theirs[heading])) is not None
    }
    # Names do not coincide by chance, but two columns may both count the rows.
    sure = {
        pair: order
        for pair, order in orders.items()
        if pair in (*shared, named) or as_number(theirs[pair[1]][0]) is None
    }
    if not sure and named[0] is not None and named[1] is not None:
        raise _unmatched(ours[named[0]], theirs[named[1]], path)
    if not sure and shared:
        return _by_all_shared(ours, theirs, shared, path), [heading for _, heading in shared]
    if len(set(map(tuple, sure.values()))) == 1:
        return next(iter(sure.values())), [heading for _, heading in sure]
    if not sure and all(order == list(range(len(order))) for order in orders.values()):
        return None, []
    ways = listing([f"{heading!r} (as {own!r})" for own, heading in sure or orders])
    raise ClspError(
        f"The rows of {path} could be matched to the examples in more than one order, by {ways}. "
        f"Give the right column one heading in both files and say --names-in HEADING, "
        + _BY_POSITION
    )


def _is_one_heading(own: str, other: str) -> bool:
    return headings.key(own) == headings.key(other) and headings.key(own) not in COUNTERS


def _loosely(name: str) -> str | float:
    """Spreadsheets turn 007 into 7, and tools drop a file's folder and extension."""
    if (number := as_number(name)) is not None and abs(number) < 2**53:
        return number
    return re.sub(r"^.*[/\\]|\.[a-z]\w{1,3}$", "", fold(name))


def _order(wanted: list[str], have: list[str]) -> list[int] | None:
    if wanted == have and len(set(have)) > len(have) / 2:
        return list(range(len(have)))
    for key in (plain, _loosely):
        # Examples may share a name, but a column of few values names none.
        if 2 * len(set(wanted[:50])) > len(wanted[:50]):
            rows = {key(name): row for row, name in enumerate(have)}
            if len(rows) == len(have) and all(key(name) in rows for name in wanted):
                return [rows[key(name)] for name in wanted]
    return None


def _by_all_shared(
    ours: Columns, theirs: Columns, shared: list[tuple[str, str]], path: Path
) -> list[int] | None:
    """Several columns may name an example together. If not, they must at least agree."""
    wanted, have = (
        [" ".join(map(str, map(_loosely, row))) for row in zip(*columns, strict=True)]
        for columns in ([ours[o] for o, _ in shared], [theirs[t] for _, t in shared])
    )
    if wanted == have:
        return None
    if (order := _order(wanted, have)) is not None:
        return order
    raise ClspError(
        f"{path} also has {listing([repr(t) for _, t in shared])}, but with other values row by "
        f"row. Add a column that names each example to both files, {_BY_POSITION}"
    )


def _unmatched(wanted: list[str], have: list[str], path: Path) -> ClspError:
    known = set(map(plain, have))
    if len(known) != len(have):
        return ClspError(f"{path} must name each of its {len(have)} rows once.")
    if absent := [name for name in wanted if plain(name) not in known]:
        return ClspError(
            f"{path} has no features for {listing(absent)}. Use the same names in both."
        )
    return ClspError(f"Some examples share a name, so {path} cannot be matched: name each once.")
