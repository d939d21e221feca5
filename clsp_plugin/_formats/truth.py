"""True labels in a user's file. They only score the result, so a fault in them stops nothing."""

from collections.abc import Callable, Sequence

import numpy as np

from .._core.errors import ClspError
from .options import ReadOptions
from .source import Source


def add_truth(
    source: Source,
    labels: Sequence[str],
    place: str,
    options: ReadOptions,
    locate: Callable[[int], str],
) -> None:
    try:
        if len(labels) != len(source.sets):
            raise ClspError(f"There are {len(labels)} for {len(source.sets)} examples.")
        if "" in labels:
            raise ClspError(f"There is none in {locate(labels.index(''))}.")
        places = source.classes.places(dict.fromkeys(labels), lambda x: locate(labels.index(x)))
    except ClspError as error:
        message = f"The true labels in {place} cannot score the result. {error}"
        if options.truth_in is not None:
            raise ClspError(message) from error
        source.warnings.append(message)
    else:
        source.true_labels = np.array([places[label] for label in labels])
        source.found.append(f"true labels in {place} (for the score only)")
