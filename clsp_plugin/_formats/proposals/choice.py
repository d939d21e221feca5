"""Each layout says how well it explains a table. One must clearly win, or we show them and ask."""

from dataclasses import replace

from ..._core.errors import ClspError
from ..tables import headings
from ..tables.table import Table
from .content import by_content
from .marks import by_marks
from .named import by_headings
from .proposal import Fit, Proposal, Question

_SHOWN = 8


def choose(question: Question) -> Proposal:
    table, layout = question.table, question.options.layout
    found = list(by_headings(question))
    if max((one.fit for one in found), default=Fit.POSSIBLE) < Fit.MARKS:
        found += by_marks(question)
    elif [headings.key(table.header[one.columns[0]]) for one in found] == ["tags"]:
        # Tags are as often about something else.
        marks = [one for one in by_marks(question) if len(one.columns) > 2]
        found += [replace(one, fit=Fit.SET_HEADING) for one in marks if one.fit == Fit.MARKS]
    best = max((one.fit for one in found), default=Fit.POSSIBLE)
    winners = [one for one in found if one.fit == best > Fit.POSSIBLE]
    if len(winners) == 1 and not (best == Fit.LONE_LABEL and any(one.doubt for one in found)):
        return winners[0]
    found += by_content(question)
    # The user has said what kind of table it is, and one reading is of that kind.
    if len({tuple(one.columns) for one in found if one.layout == layout}) == 1:
        (meant, *_) = (one for one in found if one.layout == layout)
        return meant
    raise ClspError(_question(table, found))


def shown(table: Table, proposals: list[Proposal]) -> str:
    return "".join(list(dict.fromkeys(one.describe(table) for one in proposals))[:_SHOWN])


def _question(table: Table, found: list[Proposal]) -> str:
    parts = [*dict.fromkeys(one.doubt for one in found if one.doubt)] or [
        f"Found no candidates that are sure by the headings of {table.path}: {table.headings()}."
    ]
    if not table.has_header:
        parts[0] = f"{table.path} seems to have no header, so its columns go by number, from 0."
    if readings := shown(table, found):
        parts.append(f"It could be read as:{readings}\nOtherwise,")
    then = "name" if readings else "Name"
    return " ".join(
        [*parts, f"{then} the candidates with --candidates-in (FIRST:LAST for several)."]
    )
