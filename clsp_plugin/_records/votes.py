"""What a record shows of the votes: the voters, and the majorities that were overruled."""

from typing import NamedTuple

import numpy as np

from .._core.inputs import Ints
from .findings import SHOWN_ROWS
from .record import Record

MOST_VOTERS = 500


class Voter(NamedTuple):
    name: str
    votes: int
    agreement: float
    """The share of its votes that are for the best label."""
    reliability: float


def voter_name(record: Record, voter: int) -> str:
    names = record.votes.names if record.votes else None
    return names[voter] if names else f"voter {voter}"


def voters(record: Record) -> list[Voter]:
    """The least reliable first."""
    votes, details = record.votes, record.details
    if not (votes and details) or votes.voters is None:
        return []
    if details.reliabilities is None or details.best_labels is None:
        return []
    count = len(details.reliabilities)
    totals = np.bincount(votes.voters, minlength=count)
    agreeing = np.bincount(votes.voters, votes.labels == details.best_labels[votes.rows], count)
    return [
        Voter(voter_name(record, v), totals[v], agreeing[v] / totals[v], details.reliabilities[v])
        for v in np.argsort(details.reliabilities, kind="stable")
        if totals[v]
    ]


def overruled_rows(record: Record) -> Ints:
    """Those whose best label has fewer votes than another. The widest margin comes first."""
    if not (record.votes and record.details) or record.details.best_labels is None:
        return np.arange(0)
    table = record.votes.table(record.before.shape)
    own = np.ravel(table[np.arange(table.shape[0]), record.details.best_labels])
    margins = table.max(axis=1).toarray().ravel() - own
    return np.argsort(-margins, kind="stable")[: np.count_nonzero(margins > 1e-6)]


def most_overruled_rows(record: Record) -> list[int]:
    return overruled_rows(record)[:SHOWN_ROWS].tolist()


def who_voted(record: Record, row: int) -> dict[str, list[str]]:
    """By class name."""
    found: dict[str, list[str]] = {}
    if record.votes and (own := record.votes.where(record.votes.rows == row)).voters is not None:
        for label, voter in zip(own.labels, own.voters, strict=True):
            found.setdefault(record.class_name(label), []).append(voter_name(record, voter))
    return found
