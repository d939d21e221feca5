"""The options `annotations`, `counts` and `scores`, checked and in one form each."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._util.errors import ClspError, name_rows
from .annotations import Annotations, as_annotations
from .inputs import Floats, require_length, to_numpy

# Shares do not say how many voted. The smallest usual share is taken for one vote, up to this many.
_MOST_VOTES = 50
# If fewer rows than this hold a label twice, they list candidates, and are no votes.
_LEAST_AGREEING = 0.01


def _table(name: str, value: Any, rows: int | None, classes: int | None = None) -> Floats:
    try:
        table = to_numpy(value).astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ClspError(f"{name} must be a table of numbers, a row per example.") from error
    if table.ndim != 2 or (classes and table.shape[1] != classes):
        columns = f"{classes} classes" if classes else "columns"
        raise ClspError(f"{name} has shape {table.shape}, and must be examples x {columns}.")
    require_length(f"rows of {name}", len(table), len(table) if rows is None else rows)
    return table


def of_annotations(value: Any, rows: int | None = None, classes: int | None = None) -> Annotations:
    votes = as_annotations(_table("annotations", value, rows), 0)
    if classes and len(bad := np.unique(votes.rows[votes.labels >= classes])):
        raise ClspError(
            f"annotations must be class numbers from 0 to {classes - 1}, or -1 or NaN for no vote, "
            f"but see {name_rows(bad)}. Subtract 1 if they count from 1."
        )
    return votes


def of_counts(value: Any, rows: int | None = None, classes: int | None = None) -> Annotations:
    table = _table("counts", value, rows, classes)
    if len(bad := np.flatnonzero(((table < 0) | np.isinf(table)).any(axis=1))):
        raise ClspError(f"counts must be votes or shares, of at least 0. See {name_rows(bad)}.")
    owners, labels = np.nonzero(table > 0)
    return Annotations(owners, labels, table[owners, labels])


def informative_annotations(votes: Annotations | None) -> Annotations | None:
    """With shares as counts. None if the votes say no more than which labels they name."""
    if not votes:
        return None
    table = votes.table((int(votes.rows.max()) + 1, int(votes.labels.max()) + 1))
    sizes, most = np.diff(table.indptr), table.max(axis=1).toarray().ravel()
    totals = np.ravel(table.sum(axis=1))
    is_whole = not (votes.counts % 1).any()
    agree = most > 1 if is_whole else most * sizes > 1.01 * totals
    if agree.sum() < _LEAST_AGREEING * np.count_nonzero(sizes) or not agree.any():
        return None
    if is_whole and (votes.voters is not None or abs(np.median(totals) - 100) > 2):
        return votes
    shares = votes.counts / totals[votes.rows]
    return replace(
        votes, counts=shares * np.clip(round(1 / np.quantile(shares, 0.02)), 2, _MOST_VOTES)
    )


def as_logits(name: str, value: Any, rows: int, classes: int) -> Floats:
    """From logits or probabilities. Their scale is dropped, since the model learns one."""
    table = _table(name, value, rows, classes)
    if len(bad := np.flatnonzero(~(table < np.inf).all(axis=1))):
        raise ClspError(f"{name} has NaN or infinity in {name_rows(bad)}. Give those rows zeros.")
    totals = table.sum(axis=1)
    if table.min() >= 0 and (table.max() <= 1 or np.ptp(totals) <= 0.02 * totals.max()):
        table = table / max(float(table.max()), 1e-300)
        least = float(table.min(initial=1e-3, where=table > 0))
        table = np.log(np.maximum(table, max(least, 1e-15)))
    table = np.maximum(table, table.min(initial=0, where=np.isfinite(table)))
    table = table - table.mean(axis=1, keepdims=True)
    return (table / (table.std() or 1)).astype(np.float32)
