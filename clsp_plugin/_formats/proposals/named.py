"""The readings that the headings name."""

from collections.abc import Iterator

from ..._core.errors import ClspError
from ..tables import headings
from ..tables.table import Table
from ..text import fold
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
    if vote is not None and sets is None:
        _refuse_yes_or_no(table, vote)
    if sets is not None:
        yield Proposal("voters" if keys[sets] == "weaklabels" else "sets", [sets], Fit.SET_HEADING)
    voters = [place for place, key in enumerate(keys) if headings.VOTER_COLUMN.fullmatch(key)]
    # Beside answer1, worker1 says who gave it.
    answers = [place for place in voters if not headings.PERSON_COLUMN.fullmatch(keys[place])]
    voters = answers if len(answers) > 1 else voters
    second = min((table.header[place] for place in voters), default="")
    # pandas calls the second of equal headings label.1.
    if vote is not None and (
        headings.key(second) == f"{keys[vote]}2" or second == f"{table.header[vote]}.1"
    ):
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


def _refuse_yes_or_no(table: Table, vote: int) -> None:
    label, answers = table.find(None, ["label", "class"]), set(map(fold, table.sample_texts(vote)))
    if label is None or not answers <= {"yes", "no", "true", "false", ""}:
        return
    if not answers & set(map(fold, table.sample_texts(label))):
        raise ClspError(
            f"{table.header[vote]!r} in {table.path} seems to say whether a row's "
            f"{table.header[label]!r} applies. Delete the rows where it does not, and say "
            f"--candidates-in {table.option_for([label])}."
        )
