"""What a result warns about, without true labels."""

import numpy as np

from .._core.errors import listing, name_rows
from .._core.estimate import Estimate
from .._core.inputs import Floats, Mask
from .._core.options import WORRYING_CLASS_LOSS, WORRYING_LOSS, Settings
from .._core.sets import Sets
from .._core.verified import Verified
from .budget import expected_error

# Below this, a handful of rows decides alpha, and few are held out for calibration.
RELIABLE_ROWS = 1000
MANY_SUSPECTS = 0.05
# A budget this large was probably meant in percent.
IMPLAUSIBLE_BUDGET = 0.1

_UNINFORMATIVE = (
    "the features do not predict the candidate sets (check that the rows are in the same order, "
    "or use other features)"
)


def doubts(estimate: Estimate, rows: int) -> list[str]:
    """The reasons not to trust the estimated error."""
    if len(estimate.probabilities) == rows:  # only singletons: nothing can be lost
        return []
    reasons = {
        _UNINFORMATIVE: not estimate.informative,
        "similar examples share false candidates, which can pass for true labels": (
            estimate.dependent
        ),
        "a label that is in most sets can pass for a large class": estimate.popular,
        f"{rows} rows are few": rows < RELIABLE_ROWS,
    }
    return [reason for reason, holds in reasons.items() if holds]


def about_estimate(doubts: list[str], estimate: Estimate, settings: Settings) -> list[str]:
    if not doubts:
        return []
    response = ""
    if settings.method == "auto" and not estimate.informative:
        response = " Nothing was pruned."
    elif settings.method == "auto" and (estimate.dependent or estimate.popular):
        response = " Less was pruned for that reason."
    return [
        f"The error estimate is unreliable here: {', and '.join(doubts)}.{response} "
        "In `clsp prune` and prune(), verified rows give a guarantee instead."
    ]


def about_sample(sets: Sets, estimate: Estimate, verified: Verified) -> list[str]:
    """The guarantee needs no estimate, but it also holds for data that was mixed up."""
    messages = []
    if not estimate.informative and sets.sizes.max() > 1:
        messages.append(f"Only the checked rows guide this pruning: {_UNINFORMATIVE}.")
    if len(strays := np.setdiff1d(verified.rows, sets.rows[verified.among(sets)])):
        messages.append(
            f"{len(strays)} of the {len(verified.rows)} checked labels are not among their "
            f"candidates: {name_rows(strays)}. Pruning adds no label, so those sets stay wrong. "
            "If they are many, check that the rows are in the same order."
        )
    return messages


def about_suspects(estimate: Estimate, rows: int, settings: Settings) -> list[str]:
    if settings.method != "auto" or (share := len(estimate.suspect_rows) / rows) <= MANY_SUSPECTS:
        return []
    return [
        f"{share:.0%} of the sets do not fit their features: the features are weak, or sets "
        "lack the true label. That leaves less that is safe to prune."
    ]


def about_budget(max_error: float) -> list[str]:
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


def about_losses(sets: Sets, risks: Floats, probabilities: Floats, settings: Settings) -> list[str]:
    error = expected_error(sets, risks)
    if settings.method == "vote" and error > settings.max_error:
        return [
            f"This k and tau look destructive: they remove the true label from about {error:.1%} "
            "of the rows. Lower them, or use the method auto, which aims at max_error."
        ]
    if settings.method == "auto" and (implausible := about_budget(settings.max_error)):
        return [f"{implausible[0]} About {error:.1%} did."]
    return _about_classes(sets, risks, probabilities)


def about_all_steps(
    sets: Sets, risks: Floats, probabilities: Floats, settings: Settings
) -> list[str]:
    """For a run in which other steps removed labels too, and kept to no budget."""
    if (error := expected_error(sets, risks)) <= tolerated_loss(settings):
        return _about_classes(sets, risks, probabilities)
    return [
        f"Together, the steps seem to remove the true label from {error:.1%} of the rows. "
        "max_error does not bind other plugins: check them, or leave them out."
    ]


def tolerated_loss(settings: Settings) -> float:
    """The alpha beyond which a run warns. auto aims at its budget, and lands on either side."""
    if settings.method == "vote":
        return settings.max_error
    return max(WORRYING_LOSS, 2 * settings.max_error)


def _about_classes(sets: Sets, risks: Floats, probabilities: Floats) -> list[str]:
    starved = loses_too_much(sets.per_class(risks), sets.per_class(probabilities))
    if not starved.any():
        return []
    return [
        f"These classes seem to lose over {WORRYING_CLASS_LOSS:.0%} of their true labels: "
        f"{listing(np.flatnonzero(starved))}. Prune less if they matter."
    ]
