"""The hooks of the entry-point group `clsp`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from .._features.extractor import Extractor
    from .adapter import Adapter
    from .dataset import PartialLabelDataset

GROUP = "clsp"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def preprocess_candidates(dataset: PartialLabelDataset) -> Any:
    """Return smaller candidate sets, or None for no change.

    Called once before training, and only for the plugins that the run names, in that order.
    Each sees the previous one's result in `dataset.candidates`. Return an (n, C) matrix, label
    lists or a `PruneResult`. Adding a label or emptying a row stops the run.
    """


@hookspec
def register_adapters() -> Iterable[Adapter] | None:
    """Return the adapters of this plugin.

    Called before the host script starts, so do not import numpy or torch here or at the top of
    the plugin's module.
    """


@hookspec
def register_extractors() -> Mapping[str, Callable[[str], Extractor]] | None:
    """Return `{name: factory}`.

    The extractor `name:rest` calls `factory("rest")`, `name@64` calls `factory("@64")`, and a
    bare `name` calls `factory("")`. Leave the slow work to `Extractor.load`.
    """
