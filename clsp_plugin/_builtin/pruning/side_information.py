"""What a run knows about its rows' classes besides the features and the sets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.dataset import PartialLabelDataset
from ..._core.options import BUILT_IN_STEP
from ..._core.registry import built_in, installed
from ..._core.run import blaming
from ..._data import label_arrays as forms
from ..._data.annotations import Annotations
from ..._data.inputs import Floats, Ints
from ..._data.verified import NO_CLASS
from ..._util.cache import digest
from .supervision import supervision_of


@dataclass(frozen=True, eq=False)
class SideInformation:
    votes: Annotations | None = None
    scores: dict[str, Floats] = field(default_factory=dict)
    """Logits, by their source."""
    known: Ints | None = None
    """Per row: its corrected label, which its votes cannot outweigh, or else -1."""

    def key(self) -> bytes:
        votes = vars(self.votes).values() if self.votes else ()
        return digest(*votes, self.known, list(self.scores), *self.scores.values())


def gather(dataset: PartialLabelDataset) -> SideInformation:
    """The paper's rule takes none."""
    if dataset.settings.method != "auto":
        return SideInformation()
    votes, scores = supervision_of(dataset).votes, {}
    sources: dict[str, Callable[[PartialLabelDataset], Any]] = {"scores": _given_scores}
    if (plugins := dataset.settings.plugins) != (BUILT_IN_STEP,):
        sources |= {n: installed().scorers[n] for n in plugins if n in installed().scorers}
    for name, source in (sources | built_in().scorers).items():  # ours are the slowest
        with blaming(name, is_obvious=name not in plugins or len(plugins) == 1):
            table = source(dataset)
        if table is not None:
            what = name if name == "scores" else f"The scores of {name}"
            scores[name] = forms.as_logits(what, table, *dataset.sets.shape)
    known = None
    if votes and (training_corrections := supervision_of(dataset).training_corrections):
        known = np.full(len(dataset), -1)
        known[training_corrections.rows] = training_corrections.labels
        votes = votes.where(
            ~np.isin(votes.rows, training_corrections.rows[training_corrections.labels == NO_CLASS])
        )
    return SideInformation(votes, scores, known)


def _given_scores(dataset: PartialLabelDataset) -> Any:
    return supervision_of(dataset).table_of("scores")
