"""Prodigy: a line per answer. It chose the options in `accept`, or said yes or no to a `label`."""

from collections.abc import Sequence
from typing import Any

from ..._util.errors import ClspError
from ..nested import decoded
from ..options import ReadOptions
from ..tables.table import Table
from ..text import as_text
from .answers import (
    Cells,
    Converted,
    RowPerAnswer,
    choose_question,
    columns_of,
    fields_in,
    only_counted,
)

_TOOL, _WITHDRAWN = "Prodigy", "rejected or ignored"
_OWN_KEYS = ("answer", "accept", "label", "options", "config", "meta", "spans", "tokens", "html")


def convert(table: Table, options: ReadOptions) -> Converted | None:
    if "answer" not in table.header or not {"_input_hash", "_task_hash", "_view_id"} & {
        *table.header
    }:
        return None
    verdicts = table.texts(table.header.index("answer"))
    refused = {row for row, verdict in enumerate(verdicts) if verdict.lower() != "accept"}
    questions = [key for key in ("accept", "label") if key in table.header]
    # Beside options, `label` is only the card's title.
    if question := choose_question(_TOOL, options, questions[:1], questions):
        return _Answers(table, options, question, refused).as_votes()
    if options.candidates_in is None:
        raise ClspError(
            f"{table.path} is an export of Prodigy with neither 'accept' nor 'label', so not of a "
            "classification. If another key holds the labels, name it with --candidates-in."
        )
    return only_counted(table, options, _TOOL, refused, _WITHDRAWN)


class _Answers(RowPerAnswer):
    tool, withdrawn, ids = _TOOL, _WITHDRAWN, ("id", "_input_hash")

    def __init__(self, table: Table, options: ReadOptions, key: str, refused: set[int]) -> None:
        super().__init__(table, options)
        self.question, self._refused = key, refused
        cells = columns_of(table, {key, "label", "options"} & {*table.header})
        # One data set can hold tasks of both kinds. Those with options are choices.
        other = "label" if "label" in cells and options.candidates_in is None else key
        pairs = zip(cells[key], cells.get("options", cells[key]), strict=True)
        self._keys = [other if all(x in (None, "") for x in pair) else key for pair in pairs]
        self._values = [decoded(cells[own][row]) for row, own in enumerate(self._keys)]
        item = table.find(None, ["_input_hash", "text", "image", "_task_hash", "id"])
        self.items = (
            range(len(table.lines)) if item is None else [*map(as_text, table.column(item))]
        )
        named = (table.find(None, [key]) for key in ("_annotator_id", "_session_id"))
        self.voter = next((c for c in named if c is not None and any(table.texts(c))), None)
        own = columns_of(table, {"meta", "options"} & {*table.header})
        data = (key for key in table.header if key not in (*_OWN_KEYS, "id") and key[:1] != "_")
        self.data = fields_in(own.get("meta", ())) | columns_of(table, data)
        self._texts = _texts_of_numbered(own.get("options", ()))
        self._ids = {text: number for number, text in self._texts.items()}

    def labels(self, row: int) -> Sequence[Any]:
        value = self._values[row][0]
        return [self._texts.get(x, x) for x in value] if isinstance(value, list) else [value]

    def holding(self, row: int, labels: list[Any]) -> Cells:
        chosen = [self._ids.get(label, label) for label in labels]
        cell = self._values[row][1](chosen) if self._keys[row] == "accept" else labels[0]
        return {self.table.header.index(self._keys[row]): cell}

    def is_withdrawn(self, row: int) -> bool:
        return row in self._refused

    def accepted(self) -> Cells:
        return {self.table.header.index("answer"): "accept"}


def _texts_of_numbered(lists: Sequence[Any]) -> dict[Any, str]:
    """A number says less than the option's text, if that is the same on every card."""
    options = [one for some in lists if isinstance(some, list) for one in some]
    pairs = {(one.get("id"), as_text(one.get("text"))) for one in options}
    is_named = all(isinstance(number, int) and text for number, text in pairs)
    is_fixed = len(dict(pairs)) == len({text for _, text in pairs}) == len(pairs)
    return dict(pairs) if is_named and is_fixed else {}
