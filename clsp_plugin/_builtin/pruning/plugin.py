"""CLSP itself, registered like any other plugin."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._core.hookspecs import hookimpl
from ..._core.options import Door, Option
from . import options

if TYPE_CHECKING:
    from ..._core.dataset import PartialLabelDataset
    from .result import PruneResult


@hookimpl
def preprocess_candidates(dataset: PartialLabelDataset) -> PruneResult:
    from . import methods, side_information
    from .result import PruneResult

    methods.require_feasible(dataset)
    side = side_information.gather(dataset)
    data_key = methods.key_of_the_data(dataset, side)
    key = methods.result_key(dataset, data_key)
    with dataset.context.cache.slot("results", PruneResult, key) as slot:
        slot.value = slot.value or methods.apply_method(dataset, side, data_key)
        return replace(slot.value)  # a copy, since whoever gets it may change its tables


@hookimpl
def register_options() -> list[Option]:
    return options.OPTIONS


@hookimpl
def settle_options(values: dict[str, Any], door: Door) -> None:
    options.settle(values, door)
