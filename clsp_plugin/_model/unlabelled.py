"""Rows without any label. To the model they could be of any class, so they pass on what their
neighbors say. The rules never see them."""

from dataclasses import replace

import numpy as np

from .._core.errors import ClspError
from .._core.estimate import Estimate
from .._core.sets import Sets

_MOST_CELLS = 100_000_000


def with_every_label(sets: Sets) -> Sets:
    rows, classes = np.flatnonzero(sets.sizes == 0), np.flatnonzero(sets.per_class())
    if len(rows) * len(classes) > _MOST_CELLS:
        raise ClspError(
            f"{len(rows):,} rows have no label. With {len(classes):,} classes that is past the "
            f"limit of {_MOST_CELLS:,} cells. Leave some of those rows out."
        )
    return (
        sets.joined(rows.repeat(len(classes)), np.tile(classes, len(rows))) if len(rows) else sets
    )


def narrowed(estimate: Estimate, opened: Sets, sets: Sets) -> Estimate:
    """From the candidates of `opened` back to those of `sets`."""
    if opened is sets:
        return estimate
    own = sets.sizes[opened.rows] > 0
    return replace(
        estimate, probabilities=estimate.probabilities[own], chances=estimate.chances[:, own]
    )
