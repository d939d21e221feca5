"""What a pruning step gets to see."""

import copy
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from numpy.typing import NDArray

from .._core.cache import digest
from .._core.device import Device
from .._core.errors import ClspError
from .._core.files import read_array
from .._core.inputs import Mask, as_features, as_sets, read_only, require_length, to_numpy
from .._core.options import Settings
from .._core.sets import Sets
from .._features.images import Images
from .._rules.guarantee import Verified
from .extraction import extract_named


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
    ) -> None:
        self._class_names = None if class_names is None else tuple(map(str, class_names))
        self._sets = as_sets(candidates, len(self._class_names or ()))
        self._settings = settings = settings or Settings()
        self._verified: Verified | None = None
        self._device = Device(settings.device)
        self._extraction: dict[str, Any] = {}
        rows, classes = self._sets.shape
        self._images = pictures = (
            images if images is None or isinstance(images, Images) else Images(images)
        )
        if pictures is not None:
            require_length("images", len(pictures), rows)
        if self._class_names is not None and len(self._class_names) != classes:
            raise ClspError(f"There are {len(self._class_names)} names for {classes} classes.")

        def find_features() -> Any:
            if settings.features is not None:
                return read_array(settings.features, "features")
            if features is not None:
                return features
            if pictures is None:
                raise ClspError("Pruning needs images or features, and the dataset has neither.")
            extracted = extract_named(pictures, settings.extractor, self._device)
            self._extraction.update(extracted.describe())
            return extracted.features

        self._given_features = features
        # A closure, so that the copies made for later steps share one computation.
        self._features = cache(lambda: as_features(find_features(), rows))

    @property
    def candidates(self) -> Mask:
        """Bool (n, C)."""
        return read_only(self._mask)

    @property
    def images(self) -> Images | None:
        """A sequence of uint8 arrays, each (H, W) or (H, W, 3)."""
        return self._images

    @property
    def features(self) -> NDArray[Any]:
        """(n, d), computed on first use."""
        return read_only(self._features())

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self._class_names

    @property
    def settings(self) -> Settings:
        """The run's options, named like the flags: `method`, `k`, `seed` and so on."""
        return self._settings

    def __len__(self) -> int:
        return len(self._sets)

    @cached_property
    def _mask(self) -> Mask:
        return self._sets.dense()

    def _row_keys(self) -> list[bytes] | None:
        """What tells the rows apart: their images, or else the features they came with."""
        if self._images is not None:
            return self._images.keys
        if self._given_features is not None:
            return [digest(row) for row in to_numpy(self._given_features).astype("float32")]
        return None

    def _with_sets(self, sets: Sets) -> "PartialLabelDataset":
        changed = copy.copy(self)
        changed._sets = sets
        vars(changed).pop("_mask", None)
        return changed
