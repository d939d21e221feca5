"""Run the pruning steps one after another, and hold each to the contract."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._data.inputs import as_sets
from .._data.sets import Sets
from .._util.errors import ClspError, name_rows
from .dataset import PartialLabelDataset
from .options import BUILT_IN_STEP
from .registry import Step


@dataclass(frozen=True, eq=False)
class StepResult:
    """What a step may return instead of its sets alone."""

    candidates: Any
    """An (n, C) matrix, or a list of labels per row."""
    _: KW_ONLY
    warnings: Sequence[str] = ()
    """They are shown to the user, and go into the record."""
    details: Any = None
    """For our own steps: the PruneResult that has their estimate."""


@dataclass(frozen=True, eq=False)
class StepOutcome:
    name: str
    sets: Sets
    removed: int
    warnings: Sequence[str]
    details: Any


def run_steps(steps: Sequence[tuple[str, Step]], dataset: PartialLabelDataset) -> list[StepOutcome]:
    """Each step sees the sets that the one before has left."""
    outcomes: list[StepOutcome] = []
    for name, step in steps:
        outcomes.append(
            run_step(name, step, dataset, outcomes[-1].sets if outcomes else dataset.sets)
        )
    return outcomes


def run_step(name: str, step: Step, dataset: PartialLabelDataset, before: Sets) -> StepOutcome:
    with blaming(name, is_obvious=name == BUILT_IN_STEP or len(dataset.settings.plugins) == 1):
        answer = step(dataset.with_sets(before))
    try:
        result = _as_step_result(before if answer is None else answer)
        after = as_sets(result.candidates, before.shape[1], allow_empty=True)
    except (ValueError, TypeError) as error:
        raise ClspError(f"The plugin {name!r} failed to return sets. {error}") from error
    if fault := _fault(before, after, dataset.context.row_names):
        raise ClspError(
            f"The plugin {name!r} {fault}. A step may only remove labels, and must leave one in "
            "every row. Fix it, or leave it out of the run's plugins."
        )
    warnings = [result.warnings] if isinstance(result.warnings, str) else [*result.warnings]
    return StepOutcome(name, after, len(before.rows) - len(after.rows), warnings, result.details)


@contextmanager
def blaming(plugin: str, *, is_obvious: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # These are about the input or the machine, and need a name only among several plugins.
        if isinstance(error, ClspError | MemoryError) and is_obvious:
            raise
        raise ClspError(f"The plugin {plugin!r} failed: {type(error).__name__}: {error}") from error


def _as_step_result(answer: Any) -> StepResult:
    if hasattr(answer, "as_step_result"):  # as a PruneResult has
        return answer.as_step_result()
    return answer if isinstance(answer, StepResult) else StepResult(answer)


def _fault(before: Sets, after: Sets, names: list[str] | None) -> str | None:
    if after.shape != before.shape:
        return f"returned shape {after.shape} for sets of shape {before.shape}"
    if len(rows := np.unique(after.rows[~after.among(before)])):
        return f"added labels to {name_rows(rows, names)}"
    if len(empty := np.flatnonzero((before.sizes > 0) & (after.sizes == 0))):
        return f"emptied {name_rows(empty, names)}"
    return None
