"""The readings that the headings name."""

from collections.abc import Iterator

from ..tables import headings
from .proposal import Fit, Proposal, Question


def by_headings(question: Question) -> Iterator[Proposal]:
    table, layout = question.table, question.options.layout
    keys = list(map(headings.key, table.header))
    vote, sets = table.find(None, headings.VOTES), table.find(None, headings.SETS)
    for column in range(len(keys)):
        if any(
            isinstance(cell, dict) and "classifications" in cell for cell in table.sample(column)
        ):
            yield Proposal("sets", [column], Fit.EXPORT)
    if layout == "votes" and vote is not None:
        yield Proposal("votes", [vote], Fit.EXPORT)
    if sets is not None:
        yield Proposal("voters" if keys[sets] == "weaklabels" else "sets", [sets], Fit.SET_HEADING)
    voters = [place for place, key in enumerate(keys) if headings.VOTER_COLUMN.fullmatch(key)]
    if voters and vote is not None and min(keys[place] for place in voters) == f"{keys[vote]}2":
        voters.insert(0, vote)
    if len(voters) > 1:
        yield Proposal("voters", voters, Fit.VOTER_HEADINGS)
    if vote is not None:
        is_sure = question.names_repeat or table.find(None, headings.VOTERS) is not None
        yield Proposal(
            "votes", [vote], Fit.VOTE_HEADING if is_sure and layout != "columns" else Fit.LONE_LABEL
        )
    if question.listed and set(map(headings.key, question.listed)) <= set(keys):
        columns = [column for name in question.listed for column in table.select(name)]
        yield Proposal("columns", columns, Fit.LISTED_CLASSES)
