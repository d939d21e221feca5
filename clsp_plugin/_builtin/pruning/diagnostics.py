"""What a result warns about, without true labels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..._core.options import Settings
from ..._data.inputs import Floats, Ints, Mask
from ..._data.sets import Sets
from ..._util.errors import listing, name_rows
from .budget import expected_error, worst_error
from .estimate import FEATURES, FOLLOWING, ONE_WAY, UNDERRATED, VOTES, Estimate
from .options import DEFAULT_MAX_ERROR, WORRYING_CLASS_LOSS, WORRYING_LOSS

Names = Sequence[str] | None

# Below this, a handful of rows decides alpha, and few are held out for calibration.
RELIABLE_ROWS = 1000
MANY_MISFITS = 0.05
# With fewer rows a class, the features' own errors pass for sets that lack their label.
FEWEST_CLASS_ROWS = 10
# A budget this large was probably meant in percent.
IMPLAUSIBLE_BUDGET = 0.1
# A class is rare with fewer rows than this, and than this share of the mean class's.
RARE_ROWS, RARE_SHARE = 50, 0.2

# Scores seem trained on the sets if their favourite misses fewer of them than this, where guessing
# would miss at least so many.
FEWEST_MISSES, MANY_GUESSED_MISSES = 0.002, 100
LEAST_TRUST = 0.03

UNINFORMATIVE = (
    "the features do not predict the candidate sets (check that the rows are in the same order, "
    "or use other features)"
)
_DISPUTES = {
    FOLLOWING: "similar examples share false candidates, which can pass for true labels",
    ONE_WAY: "some labels mostly come with another, and the sets do not settle which is true",
}


def doubts(sets: Sets, estimate: Estimate, names: Names) -> list[str]:
    """The reasons not to trust the estimated error."""
    if sets.sizes.max() == 1:  # nothing can be lost
        return []
    reasons = [] if estimate.informative else [UNINFORMATIVE]
    for rival, reason in _DISPUTES.items():
        disputed = estimate.disputed[rival]
        is_grave = rival == FOLLOWING and estimate.is_guesswork
        if is_grave or disputed.sum() > DEFAULT_MAX_ERROR * len(sets.labelled):
            most = np.argsort(-disputed, kind="stable")
            affected = most[disputed[most] >= disputed.max() / 4]
            reasons.append(f"{reason} ({_name_classes(affected, names)})")
    rows = len(sets.labelled)
    return reasons + [f"{rows} rows are few"] * (rows < RELIABLE_ROWS)


def doubts_about_scores(sets: Sets, scores: Mapping[str, Floats]) -> list[str]:
    rows = len(sets.labelled)
    if rows - len(sets.rows) / sets.shape[1] < MANY_GUESSED_MISSES:
        return []
    return [
        f"the likeliest class by {name} is in every set, or nearly, so if that model was trained "
        "on these sets, it only confirms itself (use held-out predictions)"
        for name, table in scores.items()
        if rows - np.count_nonzero(sets.are_true(table.argmax(axis=1))) <= FEWEST_MISSES * rows
    ]


def trust_warnings(estimate: Estimate, scores: Iterable[str]) -> list[str]:
    messages = [
        f"The evidence of {name} does not predict the sets, and hardly counted. Check the order "
        "of its rows and classes, and that higher means likelier."
        for name in scores
        if estimate.trust.get(name, 0) < LEAST_TRUST
    ]
    if VOTES in estimate.trust and not estimate.trust[FEATURES]:
        messages.append(
            "The features do not predict the votes, so they did not count. Check that the rows "
            "are in the same order, or use other features."
        )
    return messages


def _name_classes(labels: Ints, names: Names) -> str:
    return f"class{'' if len(labels) == 1 else 'es'} {_listing(labels, names)}"


def _listing(labels: Ints, names: Names) -> str:
    return listing([names[label] if names else label for label in labels])


def estimate_warnings(
    doubts: list[str], sets: Sets, estimate: Estimate, risks: Floats, settings: Settings
) -> list[str]:
    if not doubts:
        return []
    outcome = (
        f"Alpha is estimated at {expected_error(sets, risks):.2%}, and may be "
        f"{worst_error(sets, risks):.2%}."
    )
    if settings.method == "auto" and not estimate.informative:
        outcome = "Nothing was pruned."
    elif settings.method == "auto" and len(doubts) > (len(sets.labelled) < RELIABLE_ROWS):
        outcome = f"Only what is safe either way was pruned. {outcome}"
    return [
        f"The error estimate is unreliable here: {', and '.join(doubts)}. {outcome} To settle it, "
        "check a random sample of rows: `clsp sample` draws one from the input or the record."
    ]


def blank_row_warnings(rows: Ints, row_names: Names) -> list[str]:
    if not len(rows):
        return []
    return [
        f"The features are all zero in {name_rows(rows, row_names)}, so those sets were not "
        "pruned. If their extraction failed, recompute them."
    ]


def missing_label_warnings(sets: Sets, estimate: Estimate, settings: Settings) -> list[str]:
    misfits = max(estimate.missing_share, estimate.outliers)
    per_class = len(sets.labelled) / np.count_nonzero(sets.per_class())
    if misfits > MANY_MISFITS and per_class < FEWEST_CLASS_ROWS and VOTES not in estimate.trust:
        return [
            f"About {misfits:.0%} of the sets do not fit their features. With {per_class:.0f} rows "
            "a class, that also happens when every set has its true label, so it is no reason to "
            "use restore. Check that the rows are in the same order."
        ]
    if estimate.missing_share > MANY_MISFITS:
        advice = "" if settings.restore else " The option restore adds likely ones."
        if VOTES in estimate.trust:
            # Votes alone cannot show whether the voters share their mistakes.
            return [
                f"Up to {estimate.missing_share:.0%} of the rows may lack a right vote.{advice}"
            ]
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
            "option restore."
        ]
    return []


def budget_warnings(max_error: float) -> list[str]:
    if max_error <= IMPLAUSIBLE_BUDGET:
        return []
    return [
        f"max_error is a fraction, so {max_error} lets {max_error:.0%} of the rows lose their "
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
    if settings.method == "vote" and error > settings.max_error:
        return [
            f"This k and tau look destructive: they remove the true label from about {error:.1%} "
            "of the rows. Lower them, or use the method auto, which aims at max_error."
        ]
    if settings.method == "auto" and (implausible := budget_warnings(settings.max_error)):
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
        "max_error does not bind other plugins: check them, or leave them out."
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
    if len(unsure := np.flatnonzero((is_rare | is_underrated) & (lost > 0) & ~starved)):
        rarest = _listing(unsure[np.argsort(had[unsure])], names)
        messages.append(
            "These classes seem too rare for the features to learn, and may lose a far larger "
            f"share of their true labels than the rest: {rarest}. "
            "If they matter, prune less, or look at their rows with `clsp explain`."
        )
    return messages
