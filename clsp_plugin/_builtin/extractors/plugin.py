"""Our extractors, registered like anyone's. Each hook imports its work only when it has some."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core.hookspecs import hookimpl
from ..._core.options import Option
from . import options

if TYPE_CHECKING:
    from ..._core.dataset import PartialLabelDataset
    from ..._data.extractor import Extractor


@hookimpl
def register_extractors() -> dict[str, Callable[[str], Extractor]]:
    return {name: partial(_extractor, name) for name in options.EXTRACTORS}


def _extractor(family: str, argument: str) -> Extractor:
    from .models import extractor

    return extractor(family, argument)


@hookimpl
def register_options() -> list[Option]:
    return options.OPTIONS


@hookimpl
def compute_features(dataset: PartialLabelDataset) -> Any:
    from ..._data.inputs import as_features

    if dataset.given_features is not None and dataset.settings.features is None:
        return as_features(dataset.given_features, len(dataset))

    from .features import source_of

    return source_of(dataset).compute()


@hookimpl
def score_candidates(dataset: PartialLabelDataset) -> Any:
    if dataset.settings.zero_shot is None:
        return None
    from .zero_shot import class_scores

    return class_scores(dataset)
