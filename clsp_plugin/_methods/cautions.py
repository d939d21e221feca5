"""What a result warns about, without true labels."""

import numpy as np

from .._data.errors import listing
from .._data.inputs import Floats, Mask
from .._data.sets import Sets
from .._data.settings import WORRYING_CLASS_LOSS, WORRYING_LOSS, Settings
from .estimation.posterior import Estimate

# Below this, a handful of rows decides alpha, and few are held out for calibration.
RELIABLE_ROWS = 1000
MANY_SUSPECTS = 0.05
# A budget this large was probably meant in percent.
IMPLAUSIBLE_BUDGET = 0.1


def doubts(estimate: Estimate, rows: int) -> list[str]:
    """The reasons not to trust the estimated error."""
    if len(estimate.probabilities) == rows:  # only singletons: nothing can be lost
        return []
    reasons = {
        "the features do not predict the candidate sets (check that the rows are in the same "
        "order, or use other features)": not estimate.informative,
        "similar examples share false candidates, which can pass for true labels": (
            estimate.dependent
        ),
        "a label that is in most sets can pass for a large class": estimate.popular,
        f"{rows} rows are few": rows < RELIABLE_ROWS,
    }
    return [reason for reason, holds in reasons.items() if holds]


def about_estimate(
    doubts: list[str], estimate: Estimate, rows: int, settings: Settings
) -> list[str]:
    messages = []
    is_auto = settings.method == "auto"
    if doubts:
        response = ""
        if is_auto and not estimate.informative:
            response = " Nothing was pruned."
        elif is_auto and (estimate.dependent or estimate.popular):
            response = " Less was pruned for that reason."
        messages.append(
            f"The error estimate is unreliable here: {', and '.join(doubts)}.{response} "
            "Verified rows give a guarantee instead."
        )
    if is_auto and (share := len(estimate.suspect_rows) / rows) > MANY_SUSPECTS:
        messages.append(
            f"{share:.0%} of the sets do not fit their features: the features are weak, or sets "
            "lack the true label. That leaves less that is safe to prune."
        )
    return messages


def loses_too_much(lost: Floats, had: Floats) -> Mask:
    """Per class, from expected numbers of true labels."""
    # At least one whole label, or every class that hardly occurs would be named.
    return lost > np.maximum(WORRYING_CLASS_LOSS * had, 1)


def about_losses(sets: Sets, removed: Mask, probabilities: Floats, settings: Settings) -> list[str]:
    lost = sets.per_class(probabilities * removed)
    error = lost.sum() / len(sets)
    if settings.method == "vote" and error > max(WORRYING_LOSS, settings.max_error):
        return [
            f"This k and tau look destructive: they remove the true label from about {error:.1%} "
            "of the rows. Lower them, or use the method auto."
        ]
    if settings.method == "auto" and settings.max_error > IMPLAUSIBLE_BUDGET:
        return [
            f"max_error is a fraction, so {settings.max_error} lets {settings.max_error:.0%} of "
            f"the rows lose their true label. About {error:.1%} did."
        ]
    starved = loses_too_much(lost, sets.per_class(probabilities))
    if starved.any():
        return [
            f"These classes seem to lose over {WORRYING_CLASS_LOSS:.0%} of their true labels: "
            f"{listing(np.flatnonzero(starved))}. Prune less if they matter."
        ]
    return []
