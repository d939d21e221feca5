"""Any file that `clsp prune` reads, in Python."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._data.annotations import NO_VOTE
from .._data.inputs import Floats, Ints, Mask
from .._formats.options import ReadOptions, options_of
from .._formats.source import Source
from .._util.errors import ClspError, ClspWarning, suggest


@dataclass(frozen=True, eq=False, repr=False)
class LabelTable:
    """What a file holds. Pass it as the candidates, and its names and votes come along.

    An attribute is None if the file has no such thing.
    """

    source: Source
    """For the package."""

    @cached_property
    def candidates(self) -> Mask:
        """Bool (n, C)."""
        return self.source.sets.dense()

    @property
    def classes(self) -> list[str]:
        return self.source.classes.names

    @property
    def names(self) -> list[str] | None:
        return self.source.names

    @property
    def features(self) -> Floats | None:
        return self.source.features

    @property
    def images(self) -> Any:
        """Paths, or an array."""
        return self.source.images

    @property
    def texts(self) -> list[str] | None:
        return self.source.texts

    @property
    def true_labels(self) -> Ints | None:
        """Class numbers, with -1 where there is none."""
        return self.source.true_labels

    @cached_property
    def counts(self) -> Floats | None:
        """(n, C) votes."""
        votes = self.source.votes
        return votes.table(self.source.sets.shape).toarray() if votes else None

    @cached_property
    def annotations(self) -> Ints | None:
        """(n, voters), with -1 for no vote. None also if a voter gave a row several labels."""
        if not (votes := self.source.votes) or votes.voters is None:
            return None
        table = np.full((len(self), votes.voters.max() + 1), NO_VOTE, np.int32)
        table[votes.rows, votes.voters] = votes.labels
        return table if np.count_nonzero(table != NO_VOTE) == len(votes.rows) else None

    def __len__(self) -> int:
        return len(self.source.sets)

    def __repr__(self) -> str:
        found = ", ".join(self.source.found)
        return f"<LabelTable: {len(self)} examples, {len(self.classes)} classes; {found}>"


def read_table(path: str | os.PathLike[str], **options: Any) -> LabelTable:
    """Read a table or an array file as `clsp prune` does. Print the result to see how.

    `options` are that command's options for reading, such as `images="photos"` or
    `candidates_in="votes"`.
    """
    from .._formats.reading import read_source

    declared = options_of(ReadOptions)
    for name, value in options.items():
        if name not in declared:
            raise ClspError(f"Unknown option {name!r}. {suggest(name, declared)}")
        if declared[name].parse is Path and value is not None:
            options[name] = Path(value)
        elif declared[name].repeats and isinstance(value, str):
            options[name] = [value]
    source = read_source(Path(path), ReadOptions(**options))
    for message in source.warnings:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return LabelTable(source)
