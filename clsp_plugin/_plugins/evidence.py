"""What a run knows about its rows' classes besides the features and the sets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core import evidence as forms
from .._core.errors import ClspError
from .._core.inputs import Floats, Ints
from .._core.keys import digest
from .._core.options import BUILT_IN_STEP
from .._core.verified import NO_CLASS
from .._core.voters import Votes
from . import zero_shot
from .dataset import PartialLabelDataset
from .registry import installed


@dataclass(frozen=True, eq=False)
class FurtherEvidence:
    votes: Votes | None = None
    scores: dict[str, Floats] = field(default_factory=dict)
    """Logits, by their source."""
    known: Ints | None = None
    """Per row: its corrected label, which its votes cannot outweigh, or else -1."""

    def key(self) -> bytes:
        votes = vars(self.votes).values() if self.votes else ()
        return digest(*votes, self.known, list(self.scores), *self.scores.values())


def gather(dataset: PartialLabelDataset) -> FurtherEvidence:
    """The paper's rule takes none."""
    if dataset.settings.method != "auto":
        return FurtherEvidence()
    votes, scores = dataset.votes, {}
    sources: dict[str, Callable[[PartialLabelDataset], Any]] = {"scores": _given_scores}
    if (plugins := dataset.settings.plugins) != (BUILT_IN_STEP,):
        sources |= {n: installed().scorers[n] for n in plugins if n in installed().scorers}
    sources["zero_shot"] = zero_shot.score_candidates  # the slowest last
    for name, source in sources.items():
        try:
            table = source(dataset)
        except (ClspError, MemoryError):
            raise
        except Exception as error:
            raise ClspError(
                f"The plugin {name!r} failed: {type(error).__name__}: {error}"
            ) from error
        if table is not None:
            what = name if name == "scores" else f"The scores of {name}"
            scores[name] = forms.as_logits(what, table, *dataset.sets.shape)
    known = None
    if votes and (taught := dataset.taught):
        known = np.full(len(dataset), -1)
        known[taught.rows] = taught.labels
        votes = votes.where(~np.isin(votes.rows, taught.rows[taught.labels == NO_CLASS]))
    return FurtherEvidence(votes, scores, known)


def _given_scores(dataset: PartialLabelDataset) -> Any:
    return dataset.table_of("scores")
