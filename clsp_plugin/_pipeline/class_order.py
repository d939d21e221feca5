"""Line the classes of saved sets up with a host's: by name, or else refuse another order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .._core.errors import ClspError, listing
from .._core.inputs import Floats, Ints, Mask
from .._core.sets import Sets
from .._formats.text import as_number, fold

Names = Sequence[str] | None

# In log-likelihood, beyond the price of having chosen among all orders.
_MARGIN = 3.0


def places_by_name(saved: Names, own: Names) -> list[int] | None:
    """The host's number of each saved class, if the host has a class of every such name."""
    if not (saved and own) or all(as_number(name) is not None for name in saved):
        return None
    for key in (str, lambda name: "".join(filter(str.isalnum, fold(name)))):
        numbers = {key(name): number for number, name in enumerate(own)}
        places = [numbers.get(key(name), -1) for name in saved]
        if len(numbers) == len(own) and -1 not in places and len(set(places)) == len(places):
            return places
    return None


def require_same_order(sets: Mask, labels: Ints, path: Path, names: Names) -> None:
    """The labels can only refuse the sets. To reorder them would be to prune with the truth."""
    from scipy.optimize import linear_sum_assignment

    classes, pairs = sets.shape[1], Sets.of(sets)
    counts = np.zeros((classes, classes))  # at [y, j]: how many rows of class y hold j
    np.add.at(counts, (labels[pairs.rows], pairs.labels), 1)
    best = linear_sum_assignment(counts + 0.5 * np.eye(classes) / classes, maximize=True)[1]
    worth = _worth_of_a_row(counts, best, len(labels))
    for cycle in _cycles(best):
        gain = counts[cycle, best[cycle]].sum() - counts[cycle, cycle].sum()
        if gain * worth > len(cycle) * np.log(classes) + _MARGIN:
            moves = [
                f"its class {found}{f' ({names[found]})' if names else ''} fits the script's {own}"
                for own, found in enumerate(best.tolist())
                if own != found
            ]
            raise ClspError(
                f"The classes of {path} are in another order than the script's: {listing(moves)}. "
                "Put its columns in the script's class order. For the record of a table that names "
                "its labels, run `clsp prune` again with --classes, listing them in that order."
            )


def _worth_of_a_row(counts: Floats, best: Ints, rows: int) -> float:
    """The log of the odds ratio that a set holds its true label, against a false one."""
    classes, found = len(counts), counts[np.arange(len(counts)), best].sum()
    true = ((found + counts.trace()) / 2 + 1) / (rows + 2)
    false = (counts.sum() - found + 1) / (rows * (classes - 1) + 2)
    return float(np.log(true / (1 - true) * (1 - false) / false))


def _cycles(permutation: Ints) -> Iterator[list[int]]:
    left = set(np.flatnonzero(permutation != np.arange(len(permutation))).tolist())
    while left:
        cycle = [min(left)]
        while (following := int(permutation[cycle[-1]])) != cycle[0]:
            cycle.append(following)
        left -= set(cycle)
        yield cycle
