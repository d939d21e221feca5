"""What pruning returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import Floats, Ints, Mask


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PruneResult:
    """The pruned sets and the evidence behind them. Made by `prune`, not by hand."""

    candidates: Mask
    """Bool (n, C): a subset of `original` with no empty row."""
    original: Mask
    method: str
    revision: int
    """Changes whenever the method's results do."""
    estimated_error: float
    """The expected alpha, as a fraction, found without true labels."""
    reliable: bool
    """False if there is a reason to doubt `estimated_error`."""
    suspect_rows: Ints
    """The rows whose every candidate looks wrong."""
    k: int
    tau: float | None
    neighbors: Ints
    """(n, k) row numbers, nearest first."""
    warnings: tuple[str, ...] = ()
    # One value per candidate, in the order of np.nonzero(original): (n, C) can be huge.
    _votes: Ints
    _probabilities: Floats

    @cached_property
    def probabilities(self) -> Floats:
        """(n, C): each original candidate's probability of being the true label."""
        return self._spread(self._probabilities)

    @cached_property
    def votes(self) -> Ints:
        """(n, C): for each original candidate, how many of the row's neighbors lack it."""
        return self._spread(self._votes)

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        table = np.zeros(self.original.shape, dtype=values.dtype)
        table[self.original] = values
        return table

    def __repr__(self) -> str:
        rows = len(self.original)
        return (
            f"<PruneResult {self.method}: {rows} rows, mean set size "
            f"{self.original.sum() / rows:.2f} -> {self.candidates.sum() / rows:.2f}, "
            f"estimated error {self.estimated_error:.2%}>"
        )
