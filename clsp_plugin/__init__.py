"""Candidate label set pruning for partial-label learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._data.errors import ClspError, ClspWarning
    from ._data.metrics import evaluate
    from ._data.result import PruneResult
    from ._features.extractor import Extractor
    from ._methods.guarantee import sample_to_verify
    from ._methods.presets import paper_setting
    from ._methods.prune import prune
    from ._plugins.adapter import Adapter, Call, Outputs, Repair, Seam, TrainingSet
    from ._plugins.dataset import PartialLabelDataset
    from ._plugins.hookspecs import hookimpl
    from ._runs.own_script import prune_dataset

__version__ = "0.1.0"

__all__ = [
    "Adapter",
    "Call",
    "ClspError",
    "ClspWarning",
    "Extractor",
    "Outputs",
    "PartialLabelDataset",
    "PruneResult",
    "Repair",
    "Seam",
    "TrainingSet",
    "evaluate",
    "hookimpl",
    "paper_setting",
    "prune",
    "prune_dataset",
    "sample_to_verify",
]

# Names load on first use. The flag imports this package before the host script starts,
# and the script must be the first to import numpy and torch: it may configure them.
_HOMES = {
    "_data.errors": ["ClspError", "ClspWarning"],
    "_data.metrics": ["evaluate"],
    "_data.result": ["PruneResult"],
    "_features.extractor": ["Extractor"],
    "_methods.guarantee": ["sample_to_verify"],
    "_methods.presets": ["paper_setting"],
    "_methods.prune": ["prune"],
    "_plugins.adapter": ["Adapter", "Call", "Outputs", "Repair", "Seam", "TrainingSet"],
    "_plugins.dataset": ["PartialLabelDataset"],
    "_plugins.hookspecs": ["hookimpl"],
    "_runs.own_script": ["prune_dataset"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
