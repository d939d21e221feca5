"""The candidates of `prune` and `prune_dataset`, in whichever form their caller has them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core.errors import ClspError
from .._core.evidence import of_annotations, of_counts
from .._core.inputs import class_matrix, to_numpy, voter_matrix
from .._core.options import Settings
from .._core.voters import Votes


@dataclass(frozen=True, eq=False)
class Labels:
    candidates: Any
    votes: Votes | None = None
    """If the sets are theirs. A row may then have none."""


def read_labels(
    candidates: Any, layout: str | None, first_label: int | None, settings: Settings, named: int = 0
) -> Labels:
    """`named` is how many classes have names."""
    if first_label not in (None, 0, 1) or (first_label is not None and layout != "voters"):
        raise ClspError('first_label must be 0 or 1, and needs layout="voters".')
    if layout not in (None, "voters", "columns"):
        raise ClspError(f'layout must be "voters" or "columns", got {layout!r}.')
    if candidates is None:
        return _of_the_options(settings, named)
    if layout == "voters":
        return _of_votes(voter_matrix(candidates, first_label), len(to_numpy(candidates)), named)
    return Labels(class_matrix(candidates) if layout else candidates)


def _of_the_options(settings: Settings, named: int) -> Labels:
    table = settings.counts if settings.annotations is None else settings.annotations
    if table is None or isinstance(table, Path):
        raise ClspError("Pass the candidates, or votes as an array in annotations= or counts=.")
    if settings.annotations is not None:
        return _of_votes(of_annotations(table), len(to_numpy(table)), named)
    return _of_votes(of_counts(table), *to_numpy(table).shape)


def _of_votes(votes: Votes, rows: int, classes: int) -> Labels:
    return Labels(votes.as_sets((rows, max(int(votes.labels.max(initial=0)) + 1, classes))), votes)
