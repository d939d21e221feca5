"""Candidate label set pruning for partial-label learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._api.classifier import PartialLabelClassifier
    from ._api.evaluate import evaluate
    from ._api.label_table import LabelTable, read_table
    from ._api.prune import prune
    from ._api.prune_dataset import extract_features, prune_dataset
    from ._builtin.pruning.guarantee import sample_to_verify
    from ._builtin.pruning.result import PruneResult
    from ._builtin.pruning.vote import paper_setting
    from ._core.adapter import Adapter, Call, Outputs, Repair, Seam, TrainingSet
    from ._core.dataset import PartialLabelDataset
    from ._core.hookspecs import hookimpl
    from ._core.options import Option
    from ._core.other_data import Detour, OtherData, Request
    from ._core.run import StepResult
    from ._data.extractor import Extractor
    from ._util.errors import ClspError, ClspWarning

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "Call",
    "ClspError",
    "ClspWarning",
    "Detour",
    "Extractor",
    "LabelTable",
    "Option",
    "OtherData",
    "Outputs",
    "PartialLabelClassifier",
    "PartialLabelDataset",
    "PruneResult",
    "Repair",
    "Request",
    "Seam",
    "StepResult",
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
    "_api.classifier": ["PartialLabelClassifier"],
    "_api.evaluate": ["evaluate"],
    "_api.label_table": ["LabelTable", "read_table"],
    "_api.prune": ["prune"],
    "_api.prune_dataset": ["extract_features", "prune_dataset"],
    "_builtin.pruning.guarantee": ["sample_to_verify"],
    "_builtin.pruning.result": ["PruneResult"],
    "_builtin.pruning.vote": ["paper_setting"],
    "_core.adapter": ["Adapter", "Call", "Outputs", "Repair", "Seam", "TrainingSet"],
    "_core.dataset": ["PartialLabelDataset"],
    "_core.hookspecs": ["hookimpl"],
    "_core.options": ["Option"],
    "_core.other_data": ["Detour", "OtherData", "Request"],
    "_core.run": ["StepResult"],
    "_data.extractor": ["Extractor"],
    "_util.errors": ["ClspError", "ClspWarning"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
