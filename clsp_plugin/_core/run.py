"""Run the pruning steps one after another, and hold each to the contract."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._data.inputs import Floats, as_sets, to_numpy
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
    soft_candidates: Any = None
    """(n, C): a positive weight for each kept label. Each row's largest becomes 1. Without them,
    the kept labels keep the weights of the step before."""
    _: KW_ONLY
    warnings: Sequence[str] = ()
    """They are shown to the user, and go into the record."""
    details: Any = None
    """For our own steps: the PruneResult that has their estimate."""


@dataclass(frozen=True, eq=False)
class StepOutcome:
    name: str
    sets: Sets
    soft: Floats | None
    """A weight per candidate, if this step or an earlier one gave any."""
    removed: int
    warnings: Sequence[str]
    details: Any


def run_steps(steps: Sequence[tuple[str, Step]], dataset: PartialLabelDataset) -> list[StepOutcome]:
    """Each step sees the sets that the one before has left."""
    outcomes: list[StepOutcome] = []
    sets, soft = dataset.sets, None
    for name, step in steps:
        outcomes.append(outcome := run_step(name, step, dataset, sets, soft))
        sets, soft = outcome.sets, outcome.soft
    return outcomes


def run_step(
    name: str, step: Step, dataset: PartialLabelDataset, before: Sets, soft: Floats | None = None
) -> StepOutcome:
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
    try:
        given = result.soft_candidates
        soft = before.carried(soft, after) if given is None else _weights(given, after)
    except (ValueError, TypeError) as error:
        raise ClspError(f"The plugin {name!r} gave unusable soft_candidates: {error}") from error
    removed = len(before.rows) - len(after.rows)
    return StepOutcome(name, after, soft, removed, warnings, result.details)


def _weights(given: Any, sets: Sets) -> Floats:
    table = given.tocsr() if hasattr(given, "tocsr") else to_numpy(given)
    if table.shape not in (sets.shape, sets.rows.shape):
        raise ValueError(f"their shape is {table.shape}, and that of the sets {sets.shape}.")
    picked = table[sets.rows, sets.labels] if table.ndim == 2 else table
    weights = np.asarray(picked, np.float64).ravel()
    if len(rows := np.unique(sets.rows[~(np.isfinite(weights) & (weights > 0))])):
        raise ValueError(
            f"a kept label has no positive, finite weight in {name_rows(rows)}. Training takes "
            "zero for removed, so remove such a label from the candidates, or raise its weight."
        )
    return sets.relative(weights)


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
