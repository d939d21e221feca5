"""What a result warns about, without true labels."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..._core.options import Settings
from ..._data.inputs import Floats, Ints, Mask
from ..._data.sets import Sets
from ..._util.errors import listing, name_rows
from .budget import expected_error, worst_error
from .estimate import FEATURES, FOLLOWING, ONE_WAY, UNDERRATED, VOTES, Estimate
from .model.constants import FEWEST_ROWS
from .options import DEFAULT_MAX_ERROR, WORRYING_CLASS_LOSS, WORRYING_LOSS

Names = Sequence[str] | None

# A run warns if the worst error is this many times its budget.
TOLERATED_WORST = 3
MANY_MISFITS = 0.05
# With fewer rows a class, the features' own errors pass for sets that lack their label.
FEWEST_CLASS_ROWS = 10
# A budget this large was probably meant in percent.
IMPLAUSIBLE_BUDGET = 0.1
# A class is rare with fewer rows than this, and than this share of the mean class's.
RARE_ROWS, RARE_SHARE = 50, 0.2

LEAST_TRUST = 0.03

UNINFORMATIVE = (
    "the features do not predict the candidate sets (check that the rows are in the same order, "
    "or use other features)"
)
_IN_DOUBT = "a few doubtful rows decide it"
_DISPUTES = {
    FOLLOWING: "similar examples share false candidates, which can pass for true labels",
    ONE_WAY: "some labels mostly come with another, and the sets do not settle which is true",
}


def disputes(sets: Sets, estimate: Estimate, names: Names) -> list[str]:
    """What the sets leave open, so that auto holds back."""
    reasons = []
    for rival, reason in _DISPUTES.items():
        disputed = estimate.disputed[rival]
        if disputed.sum() > DEFAULT_MAX_ERROR * len(sets.labelled):
            most = np.argsort(-disputed, kind="stable")
            affected = most[disputed[most] >= disputed.max() / 4]
            reasons.append(f"{reason} ({_name_classes(affected, names)})")
    return reasons


def trust_warnings(
    estimate: Estimate, scores: Iterable[str], were_features_given: bool
) -> list[str]:
    messages = [
        f"The evidence of {name} was left out, since it knows the false labels too. A model that "
        "was trained on these sets only confirms itself. Use held-out predictions."
        if name in estimate.leaks
        else f"The evidence of {name} does not predict the sets, and hardly counted. Check the "
        "order of its rows and classes, and that higher means likelier."
        for name in scores
        if estimate.trust.get(name, 0) < LEAST_TRUST
    ]
    if VOTES in estimate.trust and estimate.trust.get(FEATURES) == 0:
        advice = (
            "Check that their rows are in the order of the votes, or use other features."
            if were_features_given
            else "More rows or another extractor may help."
        )
        messages.append(f"The features do not predict the votes, so they did not count. {advice}")
    return messages


def _name_classes(labels: Ints, names: Names) -> str:
    return f"class{'' if len(labels) == 1 else 'es'} {_listing(labels, names)}"


def _listing(labels: Ints, names: Names) -> str:
    return listing([names[label] if names else label for label in labels])


def estimate_warnings(
    sets: Sets, estimate: Estimate, risks: Floats, settings: Settings, names: Names
) -> list[str]:
    """One, if the estimated error is not to be relied on."""
    if sets.sizes.max() == 1:  # nothing can be lost
        return []
    expected, worst = expected_error(sets, risks), worst_error(sets, risks)
    if not estimate.informative:
        reason = f"{len(sets)} rows are too few" if len(sets) < FEWEST_ROWS else UNINFORMATIVE
        if not worst and settings.method == "auto":
            return [f"Nothing was pruned: {reason}."]
    elif worst > TOLERATED_WORST * max(settings.max_error, expected):
        other = "the voters may share their mistakes" if VOTES in estimate.trust else _IN_DOUBT
        reason = ", and ".join(disputes(sets, estimate, names)) or other
    else:
        return []
    return [
        f"The error estimate is unreliable here: {reason}. Alpha is estimated at {expected:.2%}, "
        f"and may be {worst:.2%}. Prune less, or check a random sample of rows: `clsp sample` "
        "draws one from the input or the record."
    ]


def blank_row_warnings(rows: Ints, row_names: Names) -> list[str]:
    if not len(rows):
        return []
    return [
        f"The features are all zero in {name_rows(rows, row_names)}, so those sets were not "
        "pruned. If their extraction failed, recompute them."
    ]


def missing_label_warnings(sets: Sets, estimate: Estimate, settings: Settings) -> list[str]:
    restore = settings.spelled("restore")
    advice = "" if settings.restore else f" The option {restore} adds likely ones."
    if VOTES in estimate.trust:
        # Each row's slight doubt would add up to several times the real share.
        suspects = np.mean(estimate.missing_probabilities[sets.labelled] > 0.5)
        if estimate.trust.get(FEATURES):
            cause = f"the features say that no vote is right.{advice}"
        else:
            cause = (
                "no vote is likely to be right, since the voters agree too little. More votes "
                "would help, or checked rows: `clsp review` makes a page for that."
            )
        text = f"In {suspects:.0%} of the rows, {cause}"
        return [text] * bool(suspects > MANY_MISFITS)
    misfits = max(estimate.missing_share, estimate.outliers)
    per_class = len(sets.labelled) / np.count_nonzero(sets.per_class())
    if misfits > MANY_MISFITS and per_class < FEWEST_CLASS_ROWS:
        return [
            f"About {misfits:.0%} of the sets do not fit their features. With {per_class:.0f} rows "
            "a class, that also happens when every set has its true label, so it is no reason to "
            f"use {restore}. Check that the rows are in the same order."
        ]
    if estimate.missing_share > MANY_MISFITS:
        return [
            f"About {estimate.missing_share:.0%} of the sets do not fit their features, and seem "
            f"to lack the true label.{advice} If no set can lack it, do not use this result: "
            "check the features, and that the rows are in the same order."
        ]
    if estimate.outliers > MANY_MISFITS:
        return [
            f"Up to {estimate.outliers:.0%} of the sets do not fit their features. Either the "
            "features are wrong there, as when some rows are out of order, or those sets lack the "
            "true label. That leaves little that is safe to prune. If it is the second, use the "
            f"option {restore}."
        ]
    return []


def budget_warnings(max_error: float, option: str) -> list[str]:
    if max_error <= IMPLAUSIBLE_BUDGET:
        return []
    return [
        f"{option} is a fraction, so {max_error} lets {max_error:.0%} of the rows lose their "
        "true label."
    ]


def loses_too_much(lost: Floats, had: Floats) -> Mask:
    """Per class, from expected numbers of true labels."""
    # At least one whole label, or every class that hardly occurs would be named.
    return lost > np.maximum(WORRYING_CLASS_LOSS * had, 1)


def loss_warnings(
    sets: Sets, risks: Floats, estimate: Estimate, settings: Settings, names: Names
) -> list[str]:
    error = expected_error(sets, risks)
    k, tau, budget = map(settings.spelled, ("k", "tau", "max_error"))
    if settings.method == "vote" and error > settings.max_error:
        return [
            f"This {k} and {tau} look destructive: they remove the true label from about "
            f"{error:.1%} of the rows. Lower them, or use the method auto, which aims at {budget}."
        ]
    if settings.method == "auto" and (implausible := budget_warnings(settings.max_error, budget)):
        return [f"{implausible[0]} About {error:.1%} did."]
    return _class_warnings(sets, risks, estimate, names)


def combined_loss_warnings(
    sets: Sets, risks: Floats, estimate: Estimate, settings: Settings, names: Names
) -> list[str]:
    """For a run in which other steps removed labels too, and kept to no budget."""
    if (error := expected_error(sets, risks)) <= tolerated_loss(settings):
        return _class_warnings(sets, risks, estimate, names)
    return [
        f"Together, the steps seem to remove the true label from {error:.1%} of the rows. "
        f"{settings.spelled('max_error')} does not bind other plugins: check them, or leave "
        "them out."
    ]


def tolerated_loss(settings: Settings) -> float:
    """The alpha beyond which a run warns. auto aims at its budget, and lands on either side."""
    if settings.method == "vote":
        return settings.max_error
    return max(WORRYING_LOSS, 2 * settings.max_error)


def _class_warnings(sets: Sets, risks: Floats, estimate: Estimate, names: Names) -> list[str]:
    had, lost = sets.per_class(estimate.chances[0]), sets.per_class(risks[0])
    starved, messages = loses_too_much(lost, had), []
    if starved.any():
        messages.append(
            f"These classes seem to lose over {WORRYING_CLASS_LOSS:.0%} of their true labels: "
            f"{_listing(np.flatnonzero(starved), names)}. Prune less if they matter."
        )
    is_rare = had < min(
        RARE_ROWS, RARE_SHARE * len(sets.labelled) / np.count_nonzero(sets.per_class())
    )
    is_underrated = estimate.disputed[UNDERRATED] > np.maximum(had, RARE_ROWS)
    at_risk = sets.per_class(risks.max(axis=0)) > WORRYING_CLASS_LOSS * had
    if len(unsure := np.flatnonzero((is_rare | is_underrated) & at_risk & ~starved)):
        rarest = _listing(unsure[np.argsort(had[unsure])], names)
        messages.append(
            "These classes seem too rare for the features to learn, and may lose a far larger "
            f"share of their true labels than the rest: {rarest}. "
            "If they matter, prune less, or look at their rows with `clsp explain`."
        )
    return messages
