"""Where a dataset's features come from: an option, the caller, or an extractor."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._core.device import Device
from .._core.errors import ClspError
from .._core.files import read_array
from .._core.inputs import Ints, as_features, dense_features, to_numpy
from .._core.keys import digest
from .._core.options import Settings
from .._features.images import Images
from .extraction import extract_named


class SourceRows(NamedTuple):
    """Where a run's rows stand in the source of --clsp-data, whose order other files follow."""

    numbers: Ints
    total: int


@dataclass(eq=False)
class FeatureSource:
    """Shared by the datasets of all steps of a run, so that it does its work once."""

    rows: int
    images: Images | None
    given: Any
    settings: Settings
    device: Device
    source_rows: SourceRows | None = None
    extraction: dict[str, Any] | None = None
    """How the extractor made them, once it has."""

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
        return "given" if self.are_ready else self.settings.extractor

    @cached_property
    def features(self) -> NDArray[Any]:
        found = self.given if self.settings.features is None else self.settings.features
        if isinstance(found, Path):
            found = read_array(found, "features")
            if self.source_rows:
                found = as_features(found, self.source_rows.total)[self.source_rows.numbers]
        elif found is None:
            if self.images is None:
                raise ClspError("Pruning needs images or features, and the dataset has neither.")
            extracted = extract_named(self.images, self.settings.extractor, self.device)
            found, self.extraction = extracted.features, extracted.describe()
        return as_features(found, self.rows)

    def row_keys(self) -> list[bytes] | None:
        """What tells the rows apart: their images, or else the features they came with."""
        if self.images is not None:
            return self.images.keys
        if self.given is not None:
            return [digest(row) for row in to_numpy(dense_features(self.given)).astype("float32")]
        return None
