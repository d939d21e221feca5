"""One result for all the steps of a run. Its estimate and guarantee are about the final sets."""

from dataclasses import replace

import numpy as np

from .._core.result import PruneResult
from .._core.sets import Sets
from .._plugins import builtin
from .._plugins.dataset import PartialLabelDataset
from .._plugins.steps import StepOutcome
from .._rules import budget, cautions


def assess(dataset: PartialLabelDataset, steps: list[StepOutcome]) -> PruneResult:
    before = dataset.sets
    if not steps:
        return PruneResult(method="none", revision=1, before=before, after=before)
    after = steps[-1].sets
    accounts = [step.result for step in steps if step.result]
    warnings = [text for account in accounts for text in account.warnings]
    # A step may return the result of other work, such as a call of prune() on other sets.
    estimates = [one for one in accounts if one.has_estimate and _lies_within(one.before, before)]
    if not estimates:
        result = PruneResult(method="custom", revision=0, before=before, after=after)
    elif estimates[0].before.equals(before) and estimates[0].after.equals(after):
        result = estimates[0]
    else:
        result, doubts = _estimated_anew(dataset, estimates[0], after)
        warnings += doubts
    if dataset.settings.verified is not None and result.guarantee is None:
        warnings.append(
            f"There is no guarantee: the verified rows do not cover what {steps[-1].name} removed."
        )
    return replace(result, warnings=tuple(dict.fromkeys(warnings)))


def _lies_within(some: Sets, whole: Sets) -> bool:
    return some.shape == whole.shape and bool(some.among(whole).all())


def _estimated_anew(
    dataset: PartialLabelDataset, account: PruneResult, after: Sets
) -> tuple[PruneResult, list[str]]:
    """For sets that more than the step of `account` has changed."""
    before, judge = dataset.sets, account
    if not account.before.equals(before):
        # That fit never saw what earlier steps removed, and took the true label to be in the rest.
        judge = builtin.preprocess_candidates(dataset)
    votes = None
    if account.candidate_votes is not None:
        votes = np.full(len(before.rows), -1, np.int32)
        votes[before.among(account.before)] = account.candidate_votes
    probabilities = np.asarray(judge.candidate_probabilities)
    risks = budget.risks(before, before.among(after), probabilities)
    result = replace(
        account,
        before=before,
        after=after,
        estimated_error=budget.expected_error(before, risks),
        reliable=judge.reliable and account.reliable,
        suspect_rows=judge.suspect_rows,
        candidate_probabilities=probabilities,
        candidate_votes=votes,
        guarantee=None,
    )
    return result, cautions.about_all_steps(before, risks, probabilities, dataset.settings)
