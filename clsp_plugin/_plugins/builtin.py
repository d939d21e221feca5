"""CLSP itself, registered like any other plugin."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._features import models
from .hookspecs import hookimpl

if TYPE_CHECKING:
    from .._data.result import PruneResult
    from .._features.extractor import Extractor
    from .dataset import PartialLabelDataset


@hookimpl
def preprocess_candidates(dataset: PartialLabelDataset) -> PruneResult:
    from .._methods.prune import check_request
    from .result_cache import cached_result

    check_request(len(dataset), dataset.settings, dataset._verified)
    return cached_result(dataset.features, dataset._sets, dataset.settings, dataset._verified)


@hookimpl
def register_extractors() -> dict[str, Callable[[str], Extractor]]:
    return models.factories()
