"""Where a dataset's features come from: an option, the caller, or an extractor."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.device import Device
from .._core.errors import ClspError
from .._core.files import read_array
from .._core.inputs import Ints, as_features, dense_features, to_numpy
from .._core.keys import digest
from .._core.options import DEFAULT_EXTRACTOR, Settings
from .._features.images import Images
from .._features.text_models import SENTENCE_ENCODER
from .._features.texts import Texts
from .extraction import extract_named, reads_text_itself


class SourceRows(NamedTuple):
    """Where a run's rows stand in the source of --clsp-data, whose order other files follow."""

    numbers: Ints
    total: int


@dataclass(eq=False)
class FeatureSource:
    """Shared by the datasets of all steps of a run, so that it does its work once."""

    rows: int
    images: Images | None
    texts: Texts | None
    given: Any
    settings: Settings
    device: Device
    source_rows: SourceRows | None = None
    extraction: dict[str, Any] | None = None
    """How the extractor made them, once it has."""
    cut_texts: int | None = None
    """How many were longer than it reads."""

    @property
    def are_ready(self) -> bool:
        return self.settings.features is not None or self.given is not None

    @property
    def were_used(self) -> bool:
        return "features" in vars(self)

    @property
    def name(self) -> str:
        if isinstance(self.settings.features, Path):
            return str(self.settings.features)
        if self.are_ready:
            return "given"
        is_text = self.images is None and self.texts is not None
        is_default = self.settings.extractor == DEFAULT_EXTRACTOR
        return SENTENCE_ENCODER if is_text and is_default else self.settings.extractor

    @cached_property
    def features(self) -> NDArray[Any]:
        found = self.given if self.settings.features is None else self.settings.features
        if isinstance(found, Path):
            found = read_array(found, "features")
            if self.source_rows:
                found = as_features(found, self.source_rows.total)[self.source_rows.numbers]
        elif found is None and self.images is None and self.texts is not None:
            found = self._of_texts(self.texts)
        elif found is None:
            if self.images is None:
                raise ClspError("Pruning needs images or features, and the dataset has neither.")
            extracted = extract_named(self.images, self.settings.extractor, self.device)
            found, self.extraction = extracted.features, extracted.describe()
        return as_features(found, self.rows)

    def _of_texts(self, texts: Texts) -> NDArray[Any]:
        extracted = extract_named(texts, self.name, self.device)
        if not reads_text_itself(self.name):
            self.cut_texts = int(extracted.features[:, -1].sum())
            extracted = replace(extracted, features=extracted.features[:, :-1])
        self.extraction = extracted.describe()
        # Rows of zeros are not pruned, and an empty text says as little.
        return extracted.features * np.array([[bool(text)] for text in texts])

    def row_keys(self) -> list[bytes] | None:
        """What tells the rows apart: their images, or else the features they came with."""
        if self.images is not None:
            return self.images.keys
        if self.given is None and self.texts is not None:
            return self.texts.keys
        if self.given is not None:
            return [digest(row) for row in to_numpy(dense_features(self.given)).astype("float32")]
        return None
