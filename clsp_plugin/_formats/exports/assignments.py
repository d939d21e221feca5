"""Mechanical Turk and Toloka: a row per assignment, with its inputs, its answers and a status."""

import copy
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..cells import split_cells
from ..classes import read_class_names
from ..nested import decoded
from ..options import ReadOptions
from ..tables.table import Table
from ..text import as_text, fold
from .answers import (
    Cells,
    Converted,
    RowPerAnswer,
    are_choices,
    choose_question,
    columns_of,
    only_counted,
    respelt,
    separator_of,
)


@dataclass(frozen=True)
class _Platform:
    name: str
    inputs: str
    answers: str
    """Like `inputs`, the start of their headings."""
    task: str
    worker: str
    status: str
    approved: str
    separator: str | None


_TURK = _Platform(
    name="Mechanical Turk",
    inputs="Input.",
    answers="Answer.",
    task="HITId",
    worker="WorkerId",
    status="AssignmentStatus",
    approved="Approved",
    separator="|",
)
_TOLOKA = _Platform(
    name="Toloka",
    inputs="INPUT:",
    answers="OUTPUT:",
    task="ASSIGNMENT:task_id",
    worker="ASSIGNMENT:worker_id",
    status="ASSIGNMENT:status",
    approved="APPROVED",
    separator=None,
)
_WITHDRAWN = "rejected or unfinished"
_REFUSED = ("rejected", "expired", "skipped", "active")
# Where a form of Mechanical Turk's Crowd HTML Elements has all of its answers, as JSON.
_WHOLE_FORM = "Answer.taskAnswers"
_REMARK = re.compile(r"(?<![a-z])(comments?|feedback)$", re.I)
# A plain HTML form writes the second, and nothing for a box without a tick.
_TICKS = ("true", "on")


def convert(table: Table, options: ReadOptions) -> Converted | None:
    for platform in (_TURK, _TOLOKA):
        own = platform.task, platform.worker, platform.status
        its = respelt(table, own, (platform.answers, platform.inputs))
        starts = platform.answers, platform.inputs, *own
        found = {start for start in starts for heading in its.header if heading.startswith(start)}
        if platform.answers in found and len(found) > 1:
            return _converted(its, options, platform)
    return None


def _converted(table: Table, options: ReadOptions, platform: _Platform) -> Converted:
    form = _Form(table, platform)
    refused = {row for row, status in _cells(table, platform.status) if fold(status) in _REFUSED}
    # The requester's mark in a batch that is yet to be uploaded.
    refused |= {row for row, reason in _cells(table, "Reject") if reason}
    likely = [*form.boxes, *(h for h in form.fields if form.is_a_choice(h))]
    likely = [h for h in likely if form.is_often_answered(h) and not _REMARK.search(h)] or likely
    every, asked = [*form.boxes, *form.fields], form.asked_for(options)
    if question := choose_question(platform.name, asked, likely or every, every):
        return _Assignments(table, options, platform, form, question, refused).as_votes()
    return only_counted(table, options, platform.name, refused, _WITHDRAWN)


def _cells(table: Table, heading: str) -> Iterator[tuple[int, str]]:
    return enumerate(table.texts(table.header.index(heading)) if heading in table.header else ())


class _Form:
    """The fields that the workers filled in, by heading."""

    def __init__(self, table: Table, platform: _Platform) -> None:
        self._table = table
        self.fields = columns_of(table, (h for h in table.header if h.startswith(platform.answers)))
        self._objects = [decoded(cell)[0] for cell in self.fields.pop(_WHOLE_FORM, ())]
        self._places: dict[str, tuple[Any, ...]] = {}
        inside = [dict(_leaves(one)) for one in self._objects]
        for place in dict.fromkeys(place for one in inside for place in one):
            heading = platform.answers + ".".join(key for key in place if isinstance(key, str))
            self._places[heading], self.fields[heading] = place, [one.get(place) for one in inside]

        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for heading, cells in self.fields.items():
            texts = {fold(as_text(cell)) for cell in cells}
            if texts <= {*_TICKS, "false", ""} and texts - {""} and texts - {*_TICKS}:
                stem, _, label = (
                    heading.removeprefix(platform.answers).removesuffix(".on").rpartition(".")
                )
                groups[(platform.answers + stem).rstrip(".:")][label] = heading
        self.boxes = {question: group for question, group in groups.items() if len(group) > 1}
        """The questions that have a field for each label, which is ticked or not."""

    def asked_for(self, options: ReadOptions) -> ReadOptions:
        """A user may name the column of the whole form, or the columns of a question's boxes."""
        given = options.candidates_in
        if given == _WHOLE_FORM:
            return replace(options, candidates_in=None)
        if given and not self._places and given not in self.boxes:
            chosen = {self._table.header[column] for column in self._table.select(given)}
            for question, group in self.boxes.items():
                if chosen == {*group.values()}:
                    return replace(options, candidates_in=question, layout=None)
        return options

    def is_a_choice(self, heading: str) -> bool:
        is_box = any(heading in group.values() for group in self.boxes.values())
        return not is_box and are_choices(self.fields[heading])

    def is_often_answered(self, question: str) -> bool:
        """A box for remarks, or for flagging a task, is mostly left empty."""
        own = self.boxes.get(question, {"": question}).values()
        rows = zip(*(self.fields[heading] for heading in own), strict=True)
        answered = sum(any(as_text(cell) not in ("", "{}") for cell in row) for row in rows)
        return answered > 0.3 * len(self._table.lines)

    def cells(self, row: int, values: dict[str, Any]) -> Cells:
        header = self._table.header
        if not values.keys() & self._places.keys():
            return {header.index(heading): value for heading, value in values.items()}
        whole = copy.deepcopy(self._objects[row])
        for heading, value in values.items():
            inner, (*way, last) = whole, self._places[heading]
            for key in way:
                inner = inner[key] if isinstance(inner, list) else inner.setdefault(key, {})
            inner[last] = value
        return {header.index(_WHOLE_FORM): json.dumps(whole, ensure_ascii=False)}


def _leaves(value: Any, place: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*place, key))
    elif not place and isinstance(value, list) and value:
        yield from _leaves(value[0], (0,))
    elif place:
        yield place, value


class _Assignments(RowPerAnswer):
    withdrawn = _WITHDRAWN

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        platform: _Platform,
        form: _Form,
        question: str,
        refused: set[int],
    ) -> None:
        super().__init__(table, options)
        self.tool, self.question, self.ids = platform.name, question, [platform.task]
        self._platform, self._form, self._refused = platform, form, refused
        self.voter = table.find(None, [platform.worker, "ASSIGNMENT:user_id"])
        inputs = columns_of(table, (h for h in table.header if h.startswith(platform.inputs)))
        # A task that was posted twice has two ids.
        tasks = [task for _, task in _cells(table, platform.task)]
        rows = range(len(table.lines))
        self.items = [tuple(as_text(cells[row]) for cells in inputs.values()) for row in rows]
        if 5 * len(set(self.items)) <= len(set(tasks)) or not inputs:  # they name only the batch
            self.items = tasks or rows
        golden = [cell for _, cell in _cells(table, question.replace("OUTPUT:", "GOLDEN:", 1))]
        self.data = inputs | ({"gold": golden} if platform is _TOLOKA and any(golden) else {})
        self._boxes = form.boxes.get(question)
        if self._boxes is None:
            values = ["" if cell == "{}" else cell for cell in form.fields[question]]
            known = read_class_names(options.classes) if options.classes else ()
            separator = options.separator or platform.separator or separator_of(values, options)
            splitting = replace(options, separator=separator)
            self._cells = split_cells(values, splitting, known, single=True)
        else:
            cells = (cell for heading in self._boxes.values() for cell in form.fields[heading])
            self._tick = next(filter(_is_ticked, cells), True)

    def labels(self, row: int) -> Sequence[Any]:
        if self._boxes is None:
            return self._cells[row].labels
        fields = self._form.fields
        return [x for x, h in self._boxes.items() if _is_ticked(fields[h][row])]

    def holding(self, row: int, labels: list[Any]) -> Cells:
        if self._boxes is None:
            cell = self._cells[row]
            items = dict(zip(cell.labels, cell.items, strict=True))
            new = cell.holding([items.get(label, label) for label in labels])
            return self._form.cells(row, {self.question: new})
        changed = {*labels} ^ {*self.labels(row)}
        ticks = {self._boxes[x]: _like(self._tick, x in labels) for x in changed}
        return self._form.cells(row, ticks)

    def is_withdrawn(self, row: int) -> bool:
        return row in self._refused

    def accepted(self) -> Cells:
        header = self.table.header
        cells = {self._platform.status: self._platform.approved, "Reject": None}
        return {header.index(heading): cell for heading, cell in cells.items() if heading in header}


def _is_ticked(cell: Any) -> bool:
    return fold(as_text(cell)) in _TICKS


def _like(tick: Any, is_ticked: bool) -> Any:
    if is_ticked:
        return tick
    if not isinstance(tick, str):
        return False
    return {"true": "false", "True": "False", "TRUE": "FALSE"}.get(tick, "")
