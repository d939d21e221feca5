"""Qualtrics and Google Forms: a row per respondent, who answers about one example or about many."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from ..._util.errors import ClspError, listing
from ..options import ReadOptions
from ..roles import name_column
from ..tables import headings
from ..tables.table import Table
from ..tables.views import remarked, transposed, without_rows
from ..text import as_text, fold
from .answers import (
    Converted,
    are_choices,
    choose_question,
    first_of,
    only_counted,
    remark_on,
    separator_of,
)

_QUALTRICS = "Qualtrics"
# Its statuses, as words and as numbers, of responses that no participant gave.
_NOT_REAL = {"survey preview", "survey test", "spam", "preview spam", "1", "2", "8", "9"}
_OWN_COLUMN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration.*|finished|response(id|set)|v\d+"
    r"|recipient.*|external.*reference|location.*|distributionchannel|userlanguage"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
# What Qualtrics and a quiz of Google's put beside a question.
_BESIDE = re.compile(r"(_TEXT|_DO(_.*)?|\[(Score|Feedback)\])$")
_UNANSWERED = "-99"
_QUESTION = re.compile(r"[?\[]|\s\S+\s|\.(png|jpe?g)$")
_TIME = re.compile(r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4},?[ T]\d{1,2}[:.]\d\d")
# With fewer questions that share their answers, the rows may well be the examples.
_FEWEST_EXAMPLES = 5


def convert(table: Table, options: ReadOptions) -> Converted | None:
    if (extra := _further_header_rows(table)) is not None:
        (first,) = table.cells([0], range(len(table.header)))
        has_texts = extra and not as_text(first[0]).startswith("{")
        titles = [*map(as_text, first)] if has_texts else table.header
        return _of_qualtrics(without_rows(table, range(extra)), options, titles)
    if options.examples_in == "columns":
        return _turned(table, options, _questions(table, table.header))
    # A form may ask for its respondent's name, but has no other column that describes a row.
    of_rows = (*headings.SETS, *headings.TEXTS, *({*headings.NAMES} - {"name", "id"}))
    is_free = not options.names_in and _has_times(table) and _may_turn(table, options)
    if is_free and table.find(None, of_rows) is None:
        every = _questions(table, table.header)
        asked = {column: title for column, title in every.items() if _QUESTION.search(title)}
        if _has_many_examples(table, asked):
            # An example can be as short as "Awful!", and is then known by its answers.
            alike = _sharing_answers(table, every)[0]
            asked = {column: every[column] for column in sorted({*asked, *alike})}
            return _turned(remarked(table, remark_on("Google Forms")), options, asked)
    return None


def _questions(table: Table, titles: list[str]) -> dict[int, str]:
    return {c: title for c, title in enumerate(titles) if not _BESIDE.search(table.header[c])}


def _may_turn(table: Table, options: ReadOptions) -> bool:
    """A user who names many of a form's questions still has a voter in each row."""
    given = options.candidates_in
    has_many = given is None or len(table.select(given)) >= _FEWEST_EXAMPLES
    return has_many and not options.examples_in and options.layout != "columns"


def _has_times(table: Table) -> bool:
    texts = table.sample_texts(table.find(None, ["timestamp"]) or 0)
    return 2 * sum(bool(_TIME.match(text)) for text in texts) > len(texts)


def _further_header_rows(table: Table) -> int | None:
    """None for another tool's table. Qualtrics adds the questions' texts, and in CSV their ids."""
    top = [
        [*map(as_text, row)]
        for row in table.cells(range(len(table.lines))[:2], range(len(table.header)))
    ]
    for place, row in enumerate(top):
        if row[0].startswith('{"ImportId"'):
            return place + 1
    pairs = zip(map(headings.key, table.header), map(headings.key, top[0]), strict=True)
    if any(one == other and _OWN_COLUMN.fullmatch(one) for one, other in pairs):
        return 1
    columns = [
        c for c, heading in enumerate(table.header) if heading in ("ResponseId", "ResponseID")
    ]
    if not columns or not any(text.startswith("R_") for text in table.sample_texts(columns[0])):
        return None
    return int(not top[0][columns[0]].startswith("R_"))


def _of_qualtrics(table: Table, options: ReadOptions, titles: list[str]) -> Converted:
    status = table.find(None, ["status"])
    statuses = () if status is None else table.texts(status)
    unreal = {row for row, text in enumerate(statuses) if fold(text) in _NOT_REAL}
    table, _ = only_counted(table, options, _QUALTRICS, unreal, "preview or spam")
    name = name_column(table, options.names_in)
    asked = {
        column: title
        for column, title in _questions(table, titles).items()
        if column != name and not _OWN_COLUMN.fullmatch(headings.key(table.header[column]))
    }
    if any(_UNANSWERED in table.texts(column) for column in asked):
        options = replace(options, ignore_label=[*(options.ignore_label or ()), _UNANSWERED])
    is_free = _may_turn(table, options) and name is None
    if options.examples_in == "columns" or (is_free and _has_many_examples(table, asked)):
        return _turned(table, options, asked)
    if options.candidates_in or table.find(None, (*headings.SETS, *headings.VOTES)) is not None:
        return table, options
    likely = [table.header[c] for c in asked if are_choices(table.column(c))]
    likely = [heading for heading in likely if re.match(r"Q\d", heading)] or likely
    if name is None or not (question := choose_question(_QUALTRICS, options, likely)):
        raise ClspError(
            f"Cannot tell the examples in {table.path}, an export of Qualtrics. If each response "
            "is about one, say --names-in COLUMN --candidates-in QUESTION. If each question is, "
            "say --examples-in columns --candidates-in FIRST:LAST."
        )
    return table, replace(options, candidates_in=question, layout=options.layout or "votes")


def _sharing_answers(table: Table, columns: Iterable[int]) -> list[list[int]]:
    """The groups of columns that are linked by common answers, the largest first."""
    groups: list[tuple[set[str], list[int]]] = []
    for column in columns:
        if answers := set(re.split("[;,] ?", ";".join(table.sample_texts(column)))) - {""}:
            linked = [group for group in groups if group[0] & answers]
            groups = [group for group in groups if not group[0] & answers]
            members = [column, *(c for _, some in linked for c in some)]
            groups.append((answers.union(*(words for words, _ in linked)), sorted(members)))
    return sorted((members for _, members in groups), key=len, reverse=True)


def _has_many_examples(table: Table, asked: dict[int, str]) -> bool:
    return (
        sum(len(one) for one in _sharing_answers(table, asked) if len(one) > 1) >= _FEWEST_EXAMPLES
    )


def _recurring(table: Table, asked: dict[int, str]) -> range | None:
    """The places among `asked` of a question that takes turns with others, if there is one."""
    places = defaultdict(list)
    for place, (column, title) in enumerate(asked.items()):
        places["title", re.sub(r"\S+\.(png|jpe?g)\b|[\d\W]", "", title)].append(place)
        # Qualtrics numbers the rounds of a loop.
        places["heading", re.sub(r"^\d+_", "", table.header[column])].append(place)
    for some in places.values():
        (step, *others) = {b - a for a, b in pairwise(some)} or {1}
        if len(some) >= _FEWEST_EXAMPLES and step > 1 and not others:
            return range(some[0], some[-1] + 1, step)
    return None


def _chosen(table: Table, asked: dict[int, str], given: str | None) -> list[int]:
    """If each example has several questions, the first column of one stands for all of its own."""
    columns, turns = [*asked], _recurring(table, asked)
    if given is not None:
        named = table.select(given)
        if turns and len(named) == 1 and named[0] in asked:
            return columns[columns.index(named[0]) :: turns.step][: len(turns)]
        return named
    if turns:
        some = columns[turns.start : turns.start + turns.step]
        raise ClspError(
            f"{table.path} seems to have {turns.step} columns for each example, such as "
            f"{listing([repr(asked[column][:60]) for column in some])}. Name the first example's "
            "column of labels, as with --examples-in columns --candidates-in "
            f"{shlex.quote(table.option_for(some[:1]))}. If each column is an example, name them "
            "as FIRST:LAST. If they are the choices of one question, export them in one column."
        )
    return _examples_among(table, asked)


def _examples_among(table: Table, asked: dict[int, str]) -> list[int]:
    """By their titles, or else by their answers. A form also asks about the respondent."""
    for ends in (slice(3), slice(-3, None)):
        words = {c: tuple(re.sub(r"\d+", "", title).split()[ends]) for c, title in asked.items()}
        ((usual, count),) = Counter(words.values()).most_common(1) or [((), 0)]
        if len("".join(usual)) > 3 and count > max(len(asked) / 2, 2):
            alike = [column for column in asked if words[column] == usual]
            between = [column for column in asked if alike[0] <= column <= alike[-1]]
            groups = [one for one in _sharing_answers(table, between) if {*one} & {*alike}]
            return sorted({*alike}.union(*groups))
    (columns, *others) = _sharing_answers(table, asked) or [[]]
    for group in others:
        if len(group) > 1 or columns[0] < group[0] < columns[-1]:
            raise ClspError(
                f"Cannot tell which questions of {table.path} are about examples, since "
                f"{table.span(group[:1])} has other answers than most. Say --examples-in columns, "
                "and name them with --candidates-in FIRST:LAST or A,B,C."
            )
    return [column for column in asked if columns and columns[0] <= column <= columns[-1]]


def _turned(table: Table, options: ReadOptions, asked: dict[int, str]) -> Converted:
    columns = _chosen(table, asked, options.candidates_in)
    if len(columns) < 2 or len(table.lines) < 2:
        raise ClspError(
            f"With a column per example, {table.path} needs two such columns and two rows or more. "
            "Name the columns with --candidates-in FIRST:LAST."
        )
    voter = table.find(options.voters_in, headings.VOTERS) if options.layout != "columns" else 0
    names = [] if voter is None or voter in columns else table.texts(voter)
    if len(set(map(headings.key, names)) - {"", "name"}) < len(table.lines):
        names = [f"{table.unit} {line}" for line in table.lines]
    turned = remarked(transposed(table, columns, names), f"examples in {table.span(columns)}")
    cells = [cell for column in columns for cell in table.column(column)]
    return turned, replace(
        options,
        candidates_in=turned.option_for(range(1, len(names) + 1)),
        layout=options.layout or "voters",
        names_in="name",
        first_label=first_of(cells, options),
        separator=options.separator or separator_of(cells, options),
        voters_in=None,
        text_in="none",
        truth_in="none",
        features_in=options.features_in if options.features else "none",
    )
