"""What a pruning step gets to see."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.cache import Cache, DiskCache
from .._core.device import Device
from .._core.errors import ClspError, name_rows
from .._core.evidence import of_annotations, of_counts, telling
from .._core.files import read_array
from .._core.inputs import Mask, as_sets, read_only, require_length, to_numpy
from .._core.options import Settings
from .._core.sets import Sets
from .._core.verified import Verified, as_verified
from .._core.voters import Votes
from .._features.images import Images
from .._features.texts import Texts
from .._formats.classes import Classes
from .._search.graph import Graph
from .._search.neighbors import as_graph
from .features import FeatureSource, SourceRows


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a run knows besides the rows and the options."""

    cache: Cache = field(default_factory=DiskCache)
    host_device: Any = None
    row_names: list[str] | None = None
    classes: Classes | None = None
    """As the user's file spells them, which the table of verified rows follows."""
    allows_gaps: bool = False
    """Whether rows may be without candidates, or without a true label."""
    source_rows: SourceRows | None = None
    texts: Sequence[str] | None = None
    votes: Votes | None = None
    """Those of the user's file. An option replaces them."""


def read_graph(given: Any, rows: int) -> Graph | None:
    """From the option `neighbors`."""
    if given is None:
        return None
    return as_graph(read_array(given, "neighbors") if isinstance(given, Path) else given, rows)


class PartialLabelDataset:
    """The n training rows of a run. Read-only, and without true labels."""

    def __init__(
        self,
        candidates: Any,
        *,
        images: Any = None,
        features: Any = None,
        class_names: Sequence[str] | None = None,
        settings: Settings | None = None,
        context: Context | None = None,
    ) -> None:
        """`settings` and `context` come from a run. Leave them out for the defaults."""
        self._class_names = None if class_names is None else tuple(map(str, class_names))
        self._settings, self._context = settings or Settings(), context or Context()
        named = len(self._class_names or ())
        self._sets = as_sets(candidates, named, allow_empty=self._context.allows_gaps)
        rows, classes = self._sets.shape
        if images is not None:
            images = images if isinstance(images, Images) else Images(images)
            require_length("images", len(images), rows)
        if self._class_names is not None and len(self._class_names) != classes:
            raise ClspError(f"There are {len(self._class_names)} names for {classes} classes.")
        texts = None if self._context.texts is None else Texts(self._context.texts)
        require_length("texts", rows if texts is None else len(texts), rows)
        device = Device(self._settings.device, self._context.host_device)
        self._source = FeatureSource(
            rows, images, texts, features, self._settings, device, self._context.source_rows
        )

    @property
    def candidates(self) -> Mask:
        """Bool (n, C). A row is empty if it has no label in the user's file."""
        return read_only(self._mask)

    @property
    def images(self) -> Images | None:
        """A sequence of uint8 arrays, each (H, W) or (H, W, 3)."""
        return self._source.images

    @property
    def texts(self) -> Sequence[str] | None:
        return self._source.texts

    @property
    def features(self) -> NDArray[Any]:
        """(n, d), computed on first use."""
        return read_only(self._source.features)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self._class_names

    @property
    def settings(self) -> Settings:
        """The run's options, named like the flags: `method`, `k`, `seed` and so on."""
        return self._settings

    def __len__(self) -> int:
        return len(self._sets)

    # Every step gets what follows too, but its types are ours and may change between releases.

    @property
    def sets(self) -> Sets:
        """The candidates as a flat list, which stays small however many classes there are."""
        return self._sets

    @property
    def feature_source(self) -> FeatureSource:
        return self._source

    @property
    def device(self) -> Device:
        return self._source.device

    @property
    def cache(self) -> Cache:
        return self._context.cache

    @cached_property
    def given_graph(self) -> Graph | None:
        """The option `neighbors`, read and checked."""
        return read_graph(self._settings.neighbors, len(self))

    @cached_property
    def verified(self) -> Verified | None:
        """The option `verified`, read and checked."""
        given, confidence = self._settings.verified, self._settings.confidence
        if given is None:
            return None
        if not isinstance(given, Path):
            return Verified(*as_verified(given, self._sets.shape), confidence)
        from .._formats.verified import read_verified

        return read_verified(given, self._sets, self._context.row_names, self._classes, confidence)

    @cached_property
    def votes(self) -> Votes | None:
        """None also if they say no more than the sets."""
        if (table := self.table_of("annotations")) is not None:
            return telling(of_annotations(table, *self._sets.shape))
        if (table := self.table_of("counts")) is not None:
            return telling(of_counts(table, *self._sets.shape))
        return telling(self._context.votes)

    @cached_property
    def corrections(self) -> tuple[Verified | None, list[str]]:
        """The option `corrections`, read and checked, and warnings about it."""
        if (given := self._settings.corrections) is None:
            return None, []
        if not isinstance(given, tuple):
            return Verified(*as_verified(given, self._sets.shape, "corrected")), []
        from .._formats.corrections import read_corrections

        return read_corrections(given, self._sets, self.row_names, self._classes)

    @cached_property
    def taught(self) -> Verified | None:
        """The corrections that the steps may see. A sample that taught them would prove nothing."""
        corrections, verified = self.corrections[0], self.verified
        if corrections is None or verified is None or self._settings.method != "auto":
            return corrections
        _, ours, theirs = np.intersect1d(corrections.rows, verified.rows, return_indices=True)
        if len(rows := corrections.rows[ours][corrections.labels[ours] != verified.labels[theirs]]):
            raise ClspError(
                "The corrections and the verified sample disagree in "
                f"{name_rows(rows, self.row_names)}. Decide which is right, and change the other."
            )
        return corrections.without(verified.rows)

    @property
    def row_names(self) -> list[str] | None:
        return self._context.row_names

    def table_of(self, option: str) -> Any:
        """The value of an option with a row per example, or of its file, in this run's order."""
        if not isinstance(given := getattr(self._settings, option), Path):
            return given
        from .._formats.class_tables import read_class_table

        table, is_by_name = read_class_table(given, option, self._classes, self._context.row_names)
        if (source := self._context.source_rows) and not is_by_name:
            require_length(f"rows of {option}", table.shape[0], source.total)
            return to_numpy(table)[source.numbers]
        return table

    @property
    def _classes(self) -> Classes:
        numbers = map(str, range(self._sets.shape[1]))
        return self._context.classes or Classes(self._class_names or list(numbers), first=0)

    def with_sets(self, sets: Sets) -> "PartialLabelDataset":
        """The same rows with a copy of other sets, so that no write to it reaches the run's."""
        changed: PartialLabelDataset = copy.copy(self)
        changed._sets = Sets(sets.rows.copy(), sets.labels.copy(), sets.shape)
        vars(changed).pop("_mask", None)
        return changed

    @cached_property
    def _mask(self) -> Mask:
        return self._sets.dense()
