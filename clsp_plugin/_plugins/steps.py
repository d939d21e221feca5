"""Run pruning steps one after another, and hold each to the contract."""

from dataclasses import dataclass

import numpy as np

from .._data.errors import ClspError, name_rows
from .._data.inputs import Mask, as_mask
from .._data.result import PruneResult
from .._data.settings import BUILT_IN_STEP
from .dataset import PartialLabelDataset
from .registry import Step, installed


@dataclass(frozen=True, eq=False)
class StepOutcome:
    name: str
    candidates: Mask
    removed: int
    details: PruneResult | None


def run_steps(dataset: PartialLabelDataset) -> list[StepOutcome]:
    names = () if dataset.settings.method == "none" else dataset.settings.plugins
    steps = [(name, installed().step(name)) for name in names]
    outcomes: list[StepOutcome] = []
    for name, step in steps:
        before = outcomes[-1].candidates if outcomes else dataset.candidates
        outcomes.append(run_step(name, step, dataset, before))
    return outcomes


def run_step(name: str, step: Step, dataset: PartialLabelDataset, before: Mask) -> StepOutcome:
    try:
        # The step gets a copy, so not even a write that dodges the read-only flag is seen.
        answers = step(dataset=dataset._with_candidates(before))
        answer = answers[0] if answers else before
        details = answer if isinstance(answer, PruneResult) else None
        after = as_mask(details.candidates if details else answer, before.shape[1])
    except Exception as error:
        if isinstance(error, ClspError) and name == BUILT_IN_STEP:
            raise
        raise ClspError(f"The plugin {name!r} failed: {type(error).__name__}: {error}") from error
    if fault := _fault(before, after):
        raise ClspError(
            f"The plugin {name!r} {fault}. A step may only remove labels, and must leave one in "
            "every row. Fix it, or leave it out of the run's plugins."
        )
    return StepOutcome(name, after, int(before.sum() - after.sum()), details)


def _fault(before: Mask, after: Mask) -> str | None:
    if after.shape != before.shape:
        return f"returned shape {after.shape} for sets of shape {before.shape}"
    if len(rows := np.flatnonzero((after & ~before).any(axis=1))):
        return f"added labels to {name_rows(rows)}"
    if len(rows := np.flatnonzero(~after.any(axis=1))):
        return f"emptied {name_rows(rows)}"
    return None
