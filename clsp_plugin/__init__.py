"""Candidate label set pruning for partial-label learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._core.errors import ClspError, ClspWarning
    from ._core.result import PruneResult
    from ._features.extractor import Extractor
    from ._pipeline.classifier import PartialLabelClassifier
    from ._pipeline.evaluate import evaluate
    from ._pipeline.extract_features import extract_features
    from ._pipeline.label_table import LabelTable, read_table
    from ._pipeline.prune import prune
    from ._pipeline.prune_dataset import prune_dataset
    from ._plugins.adapter import Adapter, Call, Outputs, Repair, Seam, TrainingSet
    from ._plugins.dataset import PartialLabelDataset
    from ._plugins.hookspecs import hookimpl
    from ._plugins.other_data import Detour, OtherData, Request
    from ._rules.guarantee import sample_to_verify
    from ._rules.presets import paper_setting

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "Call",
    "ClspError",
    "ClspWarning",
    "Detour",
    "Extractor",
    "LabelTable",
    "OtherData",
    "Outputs",
    "PartialLabelClassifier",
    "PartialLabelDataset",
    "PruneResult",
    "Repair",
    "Request",
    "Seam",
    "TrainingSet",
    "evaluate",
    "extract_features",
    "hookimpl",
    "paper_setting",
    "prune",
    "prune_dataset",
    "read_table",
    "sample_to_verify",
]

# Names load on first use. The flag imports this package before the host script starts,
# and the script must be the first to import numpy and torch: it may configure them.
_HOMES = {
    "_core.errors": ["ClspError", "ClspWarning"],
    "_core.result": ["PruneResult"],
    "_features.extractor": ["Extractor"],
    "_rules.guarantee": ["sample_to_verify"],
    "_rules.presets": ["paper_setting"],
    "_pipeline.classifier": ["PartialLabelClassifier"],
    "_pipeline.evaluate": ["evaluate"],
    "_pipeline.extract_features": ["extract_features"],
    "_pipeline.label_table": ["LabelTable", "read_table"],
    "_pipeline.prune": ["prune"],
    "_plugins.adapter": ["Adapter", "Call", "Outputs", "Repair", "Seam", "TrainingSet"],
    "_plugins.dataset": ["PartialLabelDataset"],
    "_plugins.hookspecs": ["hookimpl"],
    "_plugins.other_data": ["Detour", "OtherData", "Request"],
    "_pipeline.prune_dataset": ["prune_dataset"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
