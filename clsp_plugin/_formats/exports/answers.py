"""What all exports hold, answers of voters about items, and how they become a vote per row."""

import re
import shlex
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

from ..._util.errors import ClspError, listing
from ..additions import RESTORED
from ..cells import split_cells
from ..embedded import image_name, is_embedded
from ..image_folder import IMAGE_SUFFIXES
from ..options import ReadOptions
from ..tables import headings
from ..tables.table import Edits, Table
from ..tables.views import remarked, without_rows
from ..text import as_number, as_text, is_prose

Converted = tuple[Table, ReadOptions]
Cells = dict[int, Any]
"""Of one row, by column."""


class Answer(NamedTuple):
    voter: Any
    labels: Sequence[Any]
    is_withdrawn: bool = False


class Export(ABC):
    """The answers to one question."""

    tool: str
    withdrawn = "withdrawn"
    """What the tool calls an answer that does not count."""

    question: str
    items: Sequence[Any]
    """Per row: the same value for those about one example."""
    data: Mapping[str, Sequence[Any]]
    """By heading, the fields that describe the example."""
    ids: Sequence[str] = ("id",)
    """Headings by which the tool names an example."""
    voter_key: str | None = None
    """Where an answer names its voter, if that is not a column."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options

    @abstractmethod
    def answers(self, row: int) -> Iterable[Answer]: ...

    @abstractmethod
    def edit(self, edits: Edits, row: int, gone: Collection[str], added: Sequence[Any]) -> None:
        """Take the labels `gone` out of the row's answers, and give it those `added`."""

    def as_votes(self) -> Converted:
        table, options = self.table, self.options
        votes, withdrawn = self._votes()
        if all(label is None for _, _, label in votes):
            raise ClspError(
                f"{table.path} is an export of {self.tool} in which no answer counts "
                f"({withdrawn} are {self.withdrawn}). Export it again once there are some."
            )
        fields = self._fields()
        name = self._name(fields)
        voters = [as_text(voter) for _, voter, _ in votes]
        own: dict[str, list[Any]] = {self.question: [[] if x is None else [x] for *_, x in votes]}
        voter = _unused("voter", [*fields, *own])
        own |= {voter: voters} if any(voters) else {}
        header = [*fields, *own]

        def column(index: int) -> list[Any]:
            if (heading := header[index]) in own:
                return own[heading]
            return [fields[heading][row] for row, _, _ in votes]

        def write(file: BinaryIO, edits: Edits) -> None:
            gone: dict[int, set[str]] = defaultdict(set)
            added: dict[int, list[Any]] = defaultdict(list)
            changes = Edits()
            for place in edits.dropped:
                gone[votes[place][0]].add(as_text(votes[place][2]))
            place_of_labels = header.index(self.question)
            for place, cells in (*edits.copies.items(), *edits.cells.items()):
                had = as_text(votes[place][2])
                labels = cells[place_of_labels]
                added[votes[place][0]] += [x for x in labels if as_text(x) != had]
                if place in edits.cells and had not in map(as_text, labels):
                    gone[votes[place][0]].add(had)
            for row in sorted({*gone, *added}):
                self.edit(changes, row, gone[row], added[row])
            changes.reuse_dropped_rows()
            table.write(file, changes)

        lines = [table.lines[row] for row, _, _ in votes]
        long = Table(table.path, header, lines, column, write, table.remark, unit=table.unit)
        is_repeated = len(set(map(as_text, fields[name]))) < len(votes)
        voters_in = None if options.voters_in == self.voter_key else options.voters_in
        return remarked(long, remark_on(self.tool, withdrawn, self.withdrawn)), replace(
            options,
            candidates_in=self.question,
            layout="votes" if is_repeated else "sets",
            names_in=name,
            voters_in=voters_in or (voter if voter in own else "none"),
            first_label=first_of((label for *_, label in votes), options),
            text_in=options.text_in or self._text(fields),
            separator=None,
        )

    def _votes(self) -> tuple[list[tuple[int, Any, Any]], int]:
        """Each as (row, voter, label). An example without a vote keeps its place, with no label."""
        answers = [list(self.answers(row)) for row in range(len(self.table.lines))]
        by_item: dict[Any, list[tuple[int, Any, Any]]] = defaultdict(list)
        first_rows: dict[Any, int] = {}
        for row, item in enumerate(self.items):
            first_rows.setdefault(item, row)
            for voter, labels, is_withdrawn in answers[row]:
                if not is_withdrawn:
                    by_item[item] += [(row, voter, x) for x in labels if self._is_label(x, row)]
        votes = [v for item, row in first_rows.items() for v in by_item[item] or [(row, "", None)]]
        return votes, sum(answer.is_withdrawn for some in answers for answer in some)

    def _is_label(self, value: Any, row: int) -> bool:
        if isinstance(value, list | dict):
            raise ClspError(
                f"An answer to {self.question!r} in {self.table.at([row])} is {str(value)[:60]}, "
                "which is no class. Export the answers to a question of classification."
            )
        return bool(as_text(value))

    def _fields(self) -> dict[str, Sequence[Any]]:
        """All that the options for reading could name."""
        table, options = self.table, self.options
        named = [options.names_in, options.text_in, options.truth_in, options.voters_in]
        keys = {headings.key(heading) for heading in (*self.ids, *filter(None, named))}
        wanted = {c for c, heading in enumerate(table.header) if headings.key(heading) in keys}
        if options.features_in and not options.features and options.features_in not in self.data:
            wanted |= (
                set() if options.features_in == "none" else {*table.select(options.features_in)}
            )
        fields = {**self.data, **{table.header[c]: table.column(c) for c in sorted(wanted)}}
        return {f"data.{h}" if h == self.question else h: values for h, values in fields.items()}

    def _name(self, fields: dict[str, Sequence[Any]]) -> str:
        """The heading of a field that tells the examples apart. It adds one if there is none."""
        if (given := self.options.names_in) not in (None, "none"):
            key = headings.key(_bare(str(given)))
            if found := [heading for heading in fields if headings.key(_bare(heading)) == key]:
                return found[0]
            (column,) = self.table.select(str(given))[:1]
            fields[self.table.header[column]] = self.table.column(column)
            return self.table.header[column]
        known = [headings.key(name) for name in headings.NAMES if name != "id"]
        by_heading = [h for key in known for h in self.data if headings.key(_bare(h)) == key]
        files = [heading for heading, values in self.data.items() if are_image_files(values)]
        first_rows = {item: row for row, item in reversed(list(enumerate(self.items)))}
        for heading in (*files, *by_heading, *self.ids, *self.data):
            if (cells := fields.get(heading)) is not None:
                names = {item: as_text(image_name(cells[row])) for item, row in first_rows.items()}
                if len(set(names.values()) - {""}) == len(names):
                    heading = _unused("item", fields) if is_embedded(cells[0]) else heading
                    fields[heading] = [names[item] for item in self.items]
                    return heading
        numbers: dict[Any, int] = {}
        heading = _unused("item", [*fields, self.question])
        fields[heading] = [numbers.setdefault(item, len(numbers)) for item in self.items]
        return heading

    def _text(self, fields: Mapping[str, Sequence[Any]]) -> str | None:
        named = [h for h in self.data if headings.key(_bare(h)) in headings.TEXTS]
        found = named or [heading for heading, values in self.data.items() if is_prose(values)]
        return found[0] if len(found) == 1 and found[0] in fields else None


class RowPerAnswer(Export):
    """A row goes when all of its labels have gone."""

    voter: int | None = None
    """The column."""

    @abstractmethod
    def labels(self, row: int) -> Sequence[Any]: ...

    @abstractmethod
    def holding(self, row: int, labels: list[Any]) -> Cells: ...

    def is_withdrawn(self, row: int) -> bool:
        return False

    def accepted(self) -> Cells:
        """What makes the copy of any row count."""
        return {}

    def as_votes(self) -> Converted:
        rows = range(len(self.table.lines))
        self._voters = [""] * len(rows) if self.voter is None else self.table.column(self.voter)
        if self.options.layout == "sets":  # the user keeps the rows apart
            self.items = rows
        return super().as_votes()

    def answers(self, row: int) -> Iterable[Answer]:
        return [Answer(self._voters[row], self.labels(row), self.is_withdrawn(row))]

    def edit(self, edits: Edits, row: int, gone: Collection[str], added: Sequence[Any]) -> None:
        kept = [label for label in self.labels(row) if as_text(label) not in gone]
        if gone and kept:
            edits.cells[row] = self.holding(row, kept)
        elif gone:
            edits.dropped.add(row)
        if added:
            edits.copies[row] = self.holding(row, list(added)) | self.accepted()
            if self.voter is not None:
                edits.copies[row][self.voter] = restored_like(self._voters[row])


class AnswersInRow(Export):
    """An example's row lists its answers. One goes when all of its labels have gone."""

    @abstractmethod
    def entries(self, row: int) -> list[Any]:
        """The answers as the tool writes them."""

    @abstractmethod
    def read(self, entry: Any) -> Answer: ...

    @abstractmethod
    def holding(self, entry: Any, labels: list[Any]) -> Any:
        """None if nothing of it is left."""

    @abstractmethod
    def restored(self, label: Any) -> Any:
        """An entry that is nobody's."""

    @abstractmethod
    def cells(self, row: int, entries: list[Any]) -> Cells: ...

    def answers(self, row: int) -> Iterable[Answer]:
        return map(self.read, self.entries(row))

    def edit(self, edits: Edits, row: int, gone: Collection[str], added: Sequence[Any]) -> None:
        def pruned(entry: Any) -> Any:
            answer = self.read(entry)
            kept = [label for label in answer.labels if as_text(label) not in gone]
            is_same = answer.is_withdrawn or len(kept) == len(answer.labels)
            return entry if is_same else self.holding(entry, kept)

        entries = [entry for entry in map(pruned, self.entries(row)) if entry is not None]
        edits.cells[row] = self.cells(row, [*entries, *map(self.restored, added)])

    def first_entry(self) -> Any:
        """One with a label, to model a new one on."""
        entries = (entry for row in range(len(self.table.lines)) for entry in self.entries(row))
        return next(e for e in entries if (one := self.read(e)).labels and not one.is_withdrawn)


def first_of(labels: Iterable[Any], options: ReadOptions) -> int | None:
    """A tool's numbers are the classes' names, so no class 0 goes unused."""
    if options.first_label is not None or options.classes:
        return options.first_label
    return int(0 not in map(as_number, {*map(as_text, labels)}))


def separator_of(cells: Iterable[Any], options: ReadOptions) -> str | None:
    """Of ticked boxes. It is sure only if each piece is also somebody's whole answer."""
    texts = list({cell.strip() for cell in cells if isinstance(cell, str)})
    for separator in ";,":
        parted = split_cells(texts, replace(options, separator=separator), (), single=True)
        alone = {cell.labels[0] for cell in parted if len(cell.labels) == 1}
        pieces = {label for cell in parted if len(cell.labels) > 1 for label in cell.labels}
        if pieces and pieces <= alone:
            return separator
    return None


def restored_like(voter: Any) -> Any:
    """The voter of an added label, in the type of the others."""
    return RESTORED if isinstance(voter, str) else None


def choose_question(
    tool: str, options: ReadOptions, likely: Sequence[str], others: Iterable[str] = ()
) -> str | None:
    """None if there is none, or the user has named something else. `others` must be asked for."""
    if options.candidates_in is not None:
        wanted = headings.key(options.candidates_in)
        named = (one for one in (*likely, *others) if headings.key(one) == wanted)
        return None if options.layout == "columns" else next(named, None)
    if len(likely) > 1:
        raise ClspError(
            f"This export of {tool} has several questions: {listing([*map(repr, likely)], 30)}. "
            f"Choose one, as with --candidates-in {shlex.quote(likely[0])}."
        )
    return likely[0] if likely else None


def are_choices(values: Iterable[Any]) -> bool:
    """And not free text, of which nearly every answer is different."""
    texts = [as_text(x) for v in values for x in (v if isinstance(v, list) else [v])]
    texts = [text for text in texts if text not in ("", "{}")]
    return len(set(texts)) > 1 and len(set(texts)) <= max(len(texts) // 2, min(len(texts) - 1, 5))


def only_counted(
    table: Table, options: ReadOptions, tool: str, rows: Collection[int], word: str
) -> Converted:
    """For the general reader, where the user's options go beyond the tool's questions."""
    return remarked(without_rows(table, rows), remark_on(tool, len(rows), word)), options


def remark_on(tool: str, withdrawn: int = 0, word: str = "") -> str:
    plural = "s" * (withdrawn > 1)
    return f"an export of {tool}" + f" ({withdrawn} {word} answer{plural} left out)" * (
        withdrawn > 0
    )


def respelt(table: Table, whole: Iterable[str], starts: Iterable[str] = ()) -> Table:
    """With these headings, and these beginnings of headings, as the tool spells them."""
    spellings = {headings.key(heading): heading for heading in whole}
    header = [spellings.get(headings.key(heading), heading) for heading in table.header]
    for start in starts:
        header = [
            start + h[len(start) :] if h.lower().startswith(start.lower()) else h for h in header
        ]
    return replace(table, header=header)


def columns_of(table: Table, names: Iterable[str]) -> dict[str, Sequence[Any]]:
    return {name: table.column(table.header.index(name)) for name in names}


def fields_in(objects: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """The keys of a column of objects, as columns."""
    filled = [one if isinstance(one, dict) else {} for one in objects]
    names = dict.fromkeys(name for one in filled for name in one)
    return {name: [one.get(name) for one in filled] for name in names}


def _bare(heading: str) -> str:
    return re.sub(r"^(Input\.|INPUT:|fields\.|data\.)", "", heading)


def are_image_files(values: Sequence[Any]) -> bool:
    return any(
        part.endswith(IMAGE_SUFFIXES) for part in as_text(image_name(values[0])).lower().split("?")
    )


def _unused(heading: str, taken: Iterable[str]) -> str:
    keys = set(map(headings.key, taken))
    return next(
        one for n in range(len(keys) + 1) if headings.key(one := heading + "'" * n) not in keys
    )
