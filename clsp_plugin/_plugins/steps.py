"""Run pruning steps one after another, and hold each to the contract."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import ClspError, name_rows
from .._core.inputs import as_sets
from .._core.options import BUILT_IN_STEP
from .._core.result import PruneResult
from .._core.sets import Sets
from .dataset import PartialLabelDataset
from .registry import Step, installed


@dataclass(frozen=True, eq=False)
class StepOutcome:
    name: str
    sets: Sets
    removed: int
    details: PruneResult | None


def run_steps(dataset: PartialLabelDataset) -> list[StepOutcome]:
    names = () if dataset.settings.method == "none" else dataset.settings.plugins
    steps = [(name, installed().step(name)) for name in names]
    outcomes: list[StepOutcome] = []
    for name, step in steps:
        before = outcomes[-1].sets if outcomes else dataset._sets
        outcomes.append(run_step(name, step, dataset, before))
    return outcomes


def run_step(name: str, step: Step, dataset: PartialLabelDataset, before: Sets) -> StepOutcome:
    try:
        # The step gets a copy, so not even a write that dodges the read-only flag is seen.
        answers = step(dataset=dataset._with_sets(before))
        after = _as_sets(answers[0], before.shape[1]) if answers else before
        details = answers[0] if answers and isinstance(answers[0], PruneResult) else None
    except Exception as error:
        if isinstance(error, ClspError) and name == BUILT_IN_STEP:
            raise
        raise ClspError(f"The plugin {name!r} failed: {type(error).__name__}: {error}") from error
    if fault := _fault(before, after):
        raise ClspError(
            f"The plugin {name!r} {fault}. A step may only remove labels, and must leave one in "
            "every row. Fix it, or leave it out of the run's plugins."
        )
    return StepOutcome(name, after, len(before.rows) - len(after.rows), details)


def _as_sets(answer: Any, classes: int) -> Sets:
    if isinstance(answer, PruneResult):
        # Its dense table exists only if the step asked for it, perhaps to change it.
        if "candidates" not in vars(answer):
            return answer._sets.where(answer._kept)
        answer = answer.candidates
    return as_sets(answer, classes, allow_empty=True)


def _fault(before: Sets, after: Sets) -> str | None:
    if after.shape != before.shape:
        return f"returned shape {after.shape} for sets of shape {before.shape}"
    if len(rows := np.unique(after.rows[~after.among(before)])):
        return f"added labels to {name_rows(rows)}"
    if len(empty := np.flatnonzero(after.sizes == 0)):
        return f"emptied {name_rows(empty)}"
    return None
