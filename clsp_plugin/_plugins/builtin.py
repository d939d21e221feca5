"""CLSP itself, registered like any other plugin."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._features import models
from .hookspecs import hookimpl

if TYPE_CHECKING:
    from .._core.result import PruneResult
    from .._features.extractor import Extractor
    from .dataset import PartialLabelDataset


@hookimpl
def preprocess_candidates(dataset: PartialLabelDataset) -> PruneResult:
    from .._core.files import read_array
    from .._pipeline.prune import Request
    from .._search.neighbors import as_graph
    from .result_cache import cached_result

    file = dataset.settings.neighbors
    graph = as_graph(read_array(file, "neighbors"), len(dataset)) if file else None
    request = Request(dataset._sets, dataset.settings, dataset._verified, graph, dataset._device)
    return cached_result(dataset.features, request)


@hookimpl
def register_extractors() -> dict[str, Callable[[str], Extractor]]:
    return models.factories()
