"""True labels in a user's file. They only score the result, so a fault in them stops nothing."""

from collections.abc import Callable, Sequence

import numpy as np

from .._data.inputs import UNKNOWN
from .._util.errors import ClspError
from .options import ReadOptions
from .source import Source
from .text import DASHES, MISSING, fold

_NO_TRUTH = {"", "?", "-1", *DASHES, *MISSING}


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
        named = {
            x: None for x in labels if x not in _NO_TRUTH or source.classes.named(x) is not None
        }
        if not named:
            raise ClspError("No row has one.")
        renamed = {fold(old): new for old, new in options.renamed_labels().items()}
        names = {label: new for label in named if (new := renamed.get(fold(label), label))}
        first = {names[x]: row for row, x in reversed(list(enumerate(labels))) if x in names}
        places = source.classes.places(first, lambda label: locate(first[label]))
    except ClspError as error:
        message = f"The true labels in {place} cannot score the result. {error}"
        if options.truth_in is not None:
            raise ClspError(message) from error
        source.warnings.append(message)
    else:
        source.true_labels = np.array([places[names[x]] if x in names else UNKNOWN for x in labels])
        some = f"{count} " if (count := sum(x in names for x in labels)) < len(labels) else ""
        source.found.append(f"{some}true labels in {place} (for the score only)")
