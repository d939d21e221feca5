"""Run one pruning step, and hold it to the contract."""

from dataclasses import dataclass

import numpy as np

from .._core.errors import ClspError, name_rows
from .._core.inputs import as_sets
from .._core.result import PruneResult
from .._core.sets import Sets
from .dataset import PartialLabelDataset
from .registry import Step


@dataclass(frozen=True, eq=False)
class StepOutcome:
    name: str
    sets: Sets
    removed: int
    result: PruneResult | None
    """The step's own account of its work, if it returned one."""


def run_step(name: str, step: Step, dataset: PartialLabelDataset, before: Sets) -> StepOutcome:
    try:
        answer = step(dataset.with_sets(before))
    except Exception as error:
        # These are about the input or the machine, and need a name only among several steps.
        if isinstance(error, ClspError | MemoryError) and len(dataset.settings.plugins) == 1:
            raise
        raise ClspError(f"The plugin {name!r} failed: {type(error).__name__}: {error}") from error
    result = answer if isinstance(answer, PruneResult) else None
    try:
        after = result.returned_sets() if result else before if answer is None else answer
        after = as_sets(after, before.shape[1], allow_empty=True)
    except (ValueError, TypeError) as error:
        raise ClspError(f"The plugin {name!r} failed to return sets. {error}") from error
    if fault := _fault(before, after, dataset.row_names):
        raise ClspError(
            f"The plugin {name!r} {fault}. A step may only remove labels, and must leave one in "
            "every row. Fix it, or leave it out of the run's plugins."
        )
    return StepOutcome(name, after, len(before.rows) - len(after.rows), result)


def _fault(before: Sets, after: Sets, names: list[str] | None) -> str | None:
    if after.shape != before.shape:
        return f"returned shape {after.shape} for sets of shape {before.shape}"
    if len(rows := np.unique(after.rows[~after.among(before)])):
        return f"added labels to {name_rows(rows, names)}"
    if len(empty := np.flatnonzero((before.sizes > 0) & (after.sizes == 0))):
        return f"emptied {name_rows(empty, names)}"
    return None
