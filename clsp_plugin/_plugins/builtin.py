"""CLSP itself, registered like any other plugin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from .._features import models
from .hookspecs import hookimpl

if TYPE_CHECKING:
    from .._core.result import PruneResult
    from .._features.extractor import Extractor
    from .dataset import PartialLabelDataset


@hookimpl
def preprocess_candidates(dataset: PartialLabelDataset) -> PruneResult:
    from .._core.result import PruneResult
    from . import evidence, methods

    methods.require_feasible(dataset)
    further = evidence.gather(dataset)
    data_key = methods.key_of_the_data(dataset, further)
    with dataset.cache.slot("results", PruneResult, methods.result_key(dataset, data_key)) as slot:
        slot.value = slot.value or methods.apply_method(dataset, further, data_key)
        return replace(slot.value)  # a copy, since whoever gets it may change its tables


@hookimpl
def register_extractors() -> dict[str, Callable[[str], Extractor]]:
    return models.factories()
