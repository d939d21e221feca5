"""Decide what each column of a table is for. Where that is in doubt, ask."""

from collections.abc import Collection
from dataclasses import dataclass

from .._core.errors import ClspError, listing
from .layouts import mark
from .options import ReadOptions
from .tables import headings
from .tables.table import Table
from .text import as_number, plain


@dataclass(frozen=True)
class Roles:
    candidates: list[int]
    name: int | None
    truth: int | None
    features: list[int]
    names_repeat: bool
    is_vote: bool
    """Whether the one column of candidates has a heading like "vote"."""


def find_roles(table: Table, options: ReadOptions, listed: list[str] | None) -> Roles:
    name = name_column(table, options.names_in)
    repeat = name is not None and _grouping(table, name) != list(range(len(table.lines)))
    features = [] if options.features else feature_columns(table, options.features_in)
    taken = {name, table.find(options.truth_in, headings.NEVER_A_CLASS), *features}
    candidates = _candidate_columns(table, options, listed, taken, repeat)
    is_vote = len(candidates) == 1 and headings.key(table.header[candidates[0]]) in headings.VOTES
    if is_vote and options.names_in is None:
        _refuse_rival_names(table)
    possible = headings.CERTAINLY_TRUE if is_vote else headings.TRUE
    truth = table.find(
        options.truth_in, [h for h in possible if table.find(None, [h]) not in candidates]
    )
    features = [column for column in features if column not in (*candidates, truth)]
    return Roles(candidates, name, truth, features, repeat, is_vote)


def name_column(table: Table, given: str | None) -> int | None:
    if given is not None:
        return table.find(given)
    # Without votes, a column of zeros and ones is a class, even one called "photo".
    has_votes = table.find(None, headings.VOTES) is not None
    found = (
        c
        for c in _name_columns(table)
        if has_votes or len(table.lines) < 3 or not is_binary(table, c)
    )
    # pandas and R write the rows' names first, under no heading.
    is_index = not table.header[0] and None in (as_number(t) for t in table.texts(0) if t)
    return next(found, 0 if is_index else None)


def _name_columns(table: Table) -> list[int]:
    return [c for heading in headings.NAMES if (c := table.find(None, [heading])) is not None]


def _grouping(table: Table, column: int) -> list[int]:
    """For each row, the first with the same text. Blank ones stand alone."""
    first: dict[str, int] = {}
    texts = enumerate(table.texts(column))
    return [first.setdefault(plain(text), row) if text else row for row, text in texts]


def _refuse_rival_names(table: Table) -> None:
    """Beside "image_id", "name" may be the voter's. A bare "id" is the vote's own."""
    rivals = [c for c in _name_columns(table) if headings.key(table.header[c]) != "id"]
    if len({tuple(_grouping(table, column)) for column in rivals}) > 1:
        either = " or ".join(repr(table.header[column]) for column in rivals)
        raise ClspError(
            f"The votes in {table.path} could be about {either}. Say which with --names-in."
        )


def feature_columns(table: Table, given: str | None) -> list[int]:
    if given is not None:
        return [] if given == "none" else table.select(given)
    if (column := table.find(None, headings.FEATURE_LISTS)) is not None:
        return [column]
    keys = list(map(headings.key, table.header))
    numbered = [place for place, key in enumerate(keys) if headings.FEATURE_COLUMN.fullmatch(key)]
    numbered.sort(key=lambda place: (len(keys[place]), keys[place]))
    # These are a box, whose position says nothing about its class.
    is_box = {"x1", "y1"} <= set(keys)
    return numbered if len(numbered) > 1 and not is_box else []


def is_binary(table: Table, column: int) -> bool:
    return all(mark(text) in (-1, 0, 1) for text in set(table.texts(column)))


def _candidate_columns(
    table: Table,
    options: ReadOptions,
    listed: list[str] | None,
    taken: Collection[int | None],
    names_repeat: bool,
) -> list[int]:
    if options.candidates_in is not None:
        return table.select(options.candidates_in)
    keys = list(map(headings.key, table.header))
    vote, sets = table.find(None, headings.VOTES), table.find(None, headings.SETS)
    if options.layout == "votes" and vote is not None:
        return [vote]
    if sets is not None:
        return [sets]
    voters = [place for place, key in enumerate(keys) if headings.VOTER_COLUMN.fullmatch(key)]
    if voters and vote is not None and min(keys[place] for place in voters) == f"{keys[vote]}2":
        voters.insert(0, vote)
    if len(voters) > 1:
        return voters
    if vote is not None and names_repeat and options.layout != "columns":
        return [vote]
    if listed and set(map(headings.key, listed)) <= set(keys):
        return [column for name in listed for column in table.select(name)]
    if len(columns := _class_columns(table, taken)) > 1:
        return columns
    if vote is not None:
        return [vote]
    raise ClspError(
        f"Found no candidates in {table.path}, whose columns are: "
        f"{listing([heading[:40] for heading in table.header], 20)}. Call their column "
        "'candidates', or name it with --candidates-in (FIRST:LAST for several)."
    )


def _class_columns(table: Table, taken: Collection[int | None]) -> list[int]:
    """The run of columns that hold zeros and ones."""
    columns: list[int] = []
    others: list[int] = []
    for column, heading in enumerate(table.header):
        texts = table.texts(column) if heading and column not in taken else []
        marks = {text: mark(text) for text in set(texts)}
        odd = [row for row, text in enumerate(texts) if marks[text] not in (-1, 0, 1)]
        if not any(texts) or (odd and headings.key(heading) in headings.TRUE):
            continue
        # A column with a slip in it, or with counts, must be reported and not left out.
        if odd and 2 * len(odd) <= sum(map(bool, texts)):
            raise ClspError(
                f"The column {heading!r} holds 0 or 1, except for {texts[odd[0]][:40]!r} in "
                f"{table.at(odd)}. Correct it, or name the candidates' columns with "
                "--candidates-in FIRST:LAST."
            )
        (others if odd else columns).append(column)
    if between := [c for c in others if columns and columns[0] < c < columns[-1]]:
        raise ClspError(
            f"Cannot tell which columns of {table.path} are classes: "
            f"{listing([table.header[c] for c in columns])} hold 0 or 1, and "
            f"{table.header[between[0]]!r} among them does not. Name them with --candidates-in."
        )
    return columns
