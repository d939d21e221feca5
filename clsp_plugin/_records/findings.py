"""What is worth seeing in a record, for the report and for `clsp explain`."""

from typing import NamedTuple

import numpy as np

from .._core.inputs import Floats, Ints, Mask
from .._core.options import WORRYING_CLASS_LOSS
from .._core.sets import Sets
from .._rules.budget import removal_order
from .._rules.cautions import loses_too_much
from .record import Evidence, Record

SHOWN_NEIGHBORS = 5
SHOWN_ROWS = 20
SHOWN_PAIRS = 15
# A class is also starved when it loses most of its rows and keeps fewer than this.
FEWEST_ROWS = 3
# Above this many pairs of candidates, the commonest are looked for in a part of the rows.
_MOST_PAIRS = 20_000_000


def starved_classes(sets: Sets, kept: Mask, true_labels: Ints | None) -> dict[int, str]:
    """The classes that pruning can be seen to have harmed, and how."""
    before, after = sets.per_class(), sets.where(kept).per_class()
    notes = {
        int(label): f"left in {after[label]} of {before[label]} sets"
        for label in np.flatnonzero((after < FEWEST_ROWS) & (2 * after < before))
    }
    if true_labels is not None:
        is_true = sets.are_true(true_labels)
        had, lost = sets.where(is_true).per_class(), sets.where(is_true & ~kept).per_class()
        for label in np.flatnonzero(lost > WORRYING_CLASS_LOSS * had):
            notes[int(label)] = f"lost {lost[label]} of its {had[label]} true labels"
    return dict(sorted(notes.items()))


def _risks(record: Record, evidence: Evidence) -> Floats:
    """Per candidate: the probability that it was true and has gone. A checked row has none."""
    unchecked = ~np.isin(record.sets.rows, evidence.verified_rows)
    return evidence.probabilities * (~record.kept & unchecked)


class ClassRow(NamedTuple):
    name: str
    before: int
    after: int
    alone: int
    """The sets that hold nothing else afterwards."""
    expected: float | None
    expected_lost: float | None
    lost: int | None
    starved: str


def class_table(record: Record) -> list[ClassRow]:
    """Starved classes first."""
    sets, after = record.sets, record.sets.where(record.kept)
    starved = starved_classes(sets, record.kept, record.true_labels)
    expected = expected_lost = lost = [None] * sets.shape[1]
    if evidence := record.evidence:
        had, gone = map(sets.per_class, (evidence.probabilities, _risks(record, evidence)))
        for label in np.flatnonzero(loses_too_much(gone, had)):
            starved.setdefault(int(label), f"seems to lose {gone[label] / had[label]:.0%}")
        expected, expected_lost = had.tolist(), gone.tolist()
    if record.true_labels is not None:
        lost = sets.where(sets.are_true(record.true_labels) & ~record.kept).per_class().tolist()
    counts = [
        s.per_class().tolist() for s in (sets, after, after.where(after.sizes[after.rows] == 1))
    ]
    rows = [
        ClassRow(record.class_name(label), *cells, starved.get(label, ""))  # type: ignore[call-arg]
        for label, cells in enumerate(zip(*counts, expected, expected_lost, lost, strict=True))
    ]
    return sorted(rows, key=lambda row: not row.starved)


class Pair(NamedTuple):
    first: str
    second: str
    before: int
    after: int


def confused_pairs(record: Record) -> list[Pair]:
    """The labels that pruning most often could not tell apart: both stay in the set."""
    from scipy.sparse import triu

    after = record.sets.where(record.kept)
    some = after.sparse()[:: int(np.square(after.sizes).sum()) // _MOST_PAIRS + 1]
    together = triu(some.T @ some, k=1).tocoo()
    top = np.lexsort((together.col, together.row, -together.data))[:SHOWN_PAIRS]
    first, second = together.row[top], together.col[top]
    counts = [
        np.ravel(table[:, first].multiply(table[:, second]).sum(axis=0)).astype(int).tolist()
        for table in (record.sets.sparse(), after.sparse())
    ]
    pairs = map(Pair, map(record.class_name, first), map(record.class_name, second), *counts)
    return sorted(pairs, key=lambda pair: -pair.after)


def trade_off(record: Record, evidence: Evidence) -> tuple[Floats, Floats]:
    """The estimated alpha and the beta after each removal, from the least likely candidate on."""
    budget = record.summary["max_error"]
    order, _ = removal_order(record.sets, evidence.probabilities, 1 if budget is None else budget)
    unchecked = ~np.isin(record.sets.rows[order], evidence.verified_rows)
    errors = np.cumsum(evidence.probabilities[order] * unchecked, dtype=np.float64)
    return np.append(0, errors) / len(record.sets), np.linspace(0, 1, len(order) + 1)


def riskiest_rows(record: Record) -> list[int]:
    """Those most likely to have lost their true label."""
    if record.evidence is None:
        return []
    risks = np.bincount(record.sets.rows, _risks(record, record.evidence))
    return [int(row) for row in np.argsort(-risks, kind="stable")[:SHOWN_ROWS] if risks[row] > 0]


def most_suspect_rows(record: Record) -> list[int]:
    """The suspects whose best candidate has the least support among their neighbors."""
    if record.evidence is None:
        return []
    votes = np.where(record.evidence.votes < 0, record.evidence.k, record.evidence.votes)
    fewest = np.minimum.reduceat(votes, record.sets.starts[:-1])
    suspects = np.array(record.summary["suspect_rows"], dtype=int)
    return suspects[np.argsort(-fewest[suspects], kind="stable")[:SHOWN_ROWS]].tolist()


class Candidate(NamedTuple):
    name: str
    kept: bool
    probability: float | None
    support: int | None
    """How many neighbors have it."""


class Example(NamedTuple):
    row: int
    name: str | None
    candidates: list[Candidate]
    """The likeliest first."""
    true_label: str | None
    neighbors: list[int]


def example(record: Record, row: int) -> Example:
    evidence, candidates = record.evidence, []
    for place in range(record.sets.starts[row], record.sets.starts[row + 1]):
        probability = support = None
        if evidence and evidence.votes[place] >= 0:
            probability = float(evidence.probabilities[place])
            support = evidence.k - int(evidence.votes[place])
        name = record.class_name(record.sets.labels[place])
        candidates.append(Candidate(name, bool(record.kept[place]), probability, support))
    return Example(
        row,
        record.row_names[row] if record.row_names else None,
        sorted(candidates, key=lambda one: (-(one.probability or 0), not one.kept)),
        None if record.true_labels is None else record.class_name(record.true_labels[row]),
        evidence.neighbors[row].tolist() if evidence else [],
    )
