"""What a pruning step gets to see."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from .._data.inputs import Mask, SourceRows, as_sets, read_only, require_length
from .._data.sets import Sets
from .._util.cache import Cache
from .._util.device import Device
from .._util.errors import ClspError
from .options import Settings
from .registry import built_in

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._data.annotations import Annotations
    from .._data.images import Images
    from .._data.texts import Texts

T = TypeVar("T")


def _disk_cache() -> Cache:
    from .._util.disk_cache import DiskCache

    return DiskCache()


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a run knows besides the rows and the options."""

    cache: Cache = field(default_factory=_disk_cache)
    host_device: Any = None
    row_names: list[str] | None = None
    classes: Any = None
    """As the user's file spells them, which further files then follow."""
    allow_unlabelled: bool = False
    """Whether rows may be without candidates, or without a true label."""
    source_rows: SourceRows | None = None
    texts: Sequence[str] | None = None
    votes: Annotations | None = None
    """Those of the user's file. An option replaces them."""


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
        self._settings, self._context = settings or built_in().settings({}), context or Context()
        named = len(self._class_names or ())
        self._sets = as_sets(candidates, named, allow_empty=self._context.allow_unlabelled)
        rows, classes = self._sets.shape
        self._images, self._texts = _as_images(images), _as_texts(self._context.texts)
        for name, examples in {"images": self._images, "texts": self._texts}.items():
            require_length(name, rows if examples is None else len(examples), rows)
        if self._class_names is not None and named != classes:
            raise ClspError(f"There are {named} names for {classes} classes.")
        self._given_features = features
        self._device = Device(self._settings.device, self._context.host_device)
        self._shared: dict[Any, Any] = {}

    @property
    def candidates(self) -> Mask:
        """Bool (n, C). A row is empty if it has no label in the user's file."""
        return read_only(self._mask)

    @property
    def images(self) -> Images | None:
        """A sequence of uint8 arrays, each (H, W) or (H, W, 3)."""
        return self._images

    @property
    def texts(self) -> Texts | None:
        return self._texts

    @property
    def features(self) -> NDArray[Any]:
        """(n, d), computed on first use."""
        return read_only(self.shared(_compute_features))

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self._class_names

    @property
    def settings(self) -> Settings:
        """The run's options, named like the flags: `method`, `k`, `seed`, and a plugin's own."""
        return self._settings

    def __len__(self) -> int:
        return len(self._sets)

    # Every step gets what follows too, but its types are ours and may change between releases.

    @property
    def sets(self) -> Sets:
        """The candidates as a flat list, which stays small however many classes there are."""
        return self._sets

    @property
    def context(self) -> Context:
        return self._context

    @property
    def device(self) -> Device:
        return self._device

    @property
    def given_features(self) -> Any:
        """Those that came with the data, if any did. The option `features` replaces them."""
        return self._given_features

    @property
    def has_ready_features(self) -> bool:
        """Whether they need no extractor."""
        return self._settings.features is not None or self._given_features is not None

    @property
    def features_were_used(self) -> bool:
        return _compute_features in self._shared

    def shared(self, make: Callable[[PartialLabelDataset], T]) -> T:
        """`make(dataset)`, computed once for all steps, so it must not depend on the sets."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    def with_sets(self, sets: Sets) -> PartialLabelDataset:
        """The same rows with a copy of other sets, so that no write to it reaches the run's."""
        changed = copy.copy(self)
        changed._sets = Sets(sets.rows.copy(), sets.labels.copy(), sets.shape)  # noqa: SLF001
        vars(changed).pop("_mask", None)
        return changed

    @cached_property
    def _mask(self) -> Mask:
        return self._sets.dense()


def _compute_features(dataset: PartialLabelDataset) -> NDArray[Any]:
    (compute,) = built_in().feature_sources.values()
    return compute(dataset)


def _as_images(given: Any) -> Images | None:
    if given is None:
        return None
    from .._data.images import Images

    return given if isinstance(given, Images) else Images(given)


def _as_texts(given: Sequence[str] | None) -> Texts | None:
    if given is None:
        return None
    from .._data.texts import Texts

    return Texts(given)
