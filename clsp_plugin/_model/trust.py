"""How much each source of evidence counted."""

from collections import defaultdict

import numpy as np

from .._core.estimate import FEATURES, VOTES
from . import constants
from .calibration import Calibration
from .evidence import FREQUENCIES
from .terms import default_terms, quick_terms
from .vote_model import VoteModel


def shares_of_trust(
    calibration: Calibration, votes: VoteModel | None, rows: int
) -> dict[str, float]:
    """By source, its share of how far they all move the log-odds of the classes."""
    own = {term.name for term in (*default_terms(), *quick_terms())}
    spreads = defaultdict(float, {FEATURES: 0.0})
    for (name, _), spread in zip(calibration.weights, calibration.spreads, strict=True):
        if name != FREQUENCIES:
            spreads[FEATURES if name in own else name] += spread
    if votes:
        spreads[VOTES] = votes.spread(np.arange(min(rows, constants.MOST_CROWD_ROWS)))
    return {name: spread / (sum(spreads.values()) or 1) for name, spread in spreads.items()}
