"""What pruning returns."""

from dataclasses import dataclass
from functools import cached_property
from html import escape

from .inputs import Floats, Ints, Mask
from .metrics import removed_share
from .sets import Sets


def describe_search(route: str, recall: float | None) -> str:
    return f"search {route}" + ("" if recall is None else f" (recall {recall:.3f} on a sample)")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PruneResult:
    """The pruned sets and the evidence behind them. Made by `prune`, not by hand."""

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
    search: str
    """How they were found."""
    recall: float | None
    """Of an approximate search: the share of the true neighbors that it found in a sample."""
    warnings: tuple[str, ...] = ()
    # The rest is per candidate. An (n, C) table can be huge, so each is made on first use.
    _sets: Sets
    _kept: Mask
    _votes: Ints
    _probabilities: Floats

    @cached_property
    def candidates(self) -> Mask:
        """Bool (n, C): a subset of `original` with no empty row."""
        return self._sets.dense(self._kept)

    @cached_property
    def original(self) -> Mask:
        return self._sets.dense()

    @cached_property
    def probabilities(self) -> Floats:
        """(n, C): each original candidate's probability of being the true label."""
        return self._sets.dense(self._probabilities)

    @cached_property
    def votes(self) -> Ints:
        """(n, C): for each original candidate, how many of the row's neighbors lack it."""
        return self._sets.dense(self._votes)

    def _sizes(self) -> str:
        rows = len(self._sets)
        return f"{len(self._kept) / rows:.2f} -> {self._kept.sum() / rows:.2f}"

    def __repr__(self) -> str:
        return (
            f"<PruneResult {self.method}: {len(self._sets)} rows, mean set size {self._sizes()}, "
            f"estimated error {self.estimated_error:.2%}>"
        )

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        setting = "" if self.tau is None else f", k {self.k}, tau {self.tau}"
        doubt = "" if self.reliable else " (unreliable)"
        facts = [
            ("Method", f"{self.method} (revision {self.revision}){setting}"),
            ("Examples", f"{len(self._sets):,} in {self._sets.shape[1]:,} classes"),
            ("Mean set size", self._sizes()),
            ("False candidates removed", f"{removed_share(self._sets, self._kept):.1%}"),
            ("True labels lost, estimated", f"{self.estimated_error:.2%}{doubt}"),
            ("Suspect rows", f"{len(self.suspect_rows):,}"),
            *(("Warning", text) for text in self.warnings),
        ]
        cell = '<td style="text-align:left">'
        rows = "".join(f"<tr><th>{name}</th>{cell}{escape(text)}</td></tr>" for name, text in facts)
        return f"<table><caption>Candidate label set pruning</caption>{rows}</table>"
