"""The hooks of the entry-point group `clsp`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from .._data.extractor import Extractor
    from .adapter import Adapter
    from .options import Door, Option

GROUP = "clsp"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def preprocess_candidates(dataset: Any) -> Any:
    """Return smaller candidate sets, or None for no change.

    Called once before training, and only for the plugins that the run names, in that order.
    `dataset` is a `PartialLabelDataset` whose `candidates` are the previous step's result. Return
    an (n, C) matrix or label lists, or a `StepResult`, or a `PruneResult`, whose estimate then goes
    into the record. Adding a label or emptying a row stops the run.
    """


@hookspec
def score_candidates(dataset: Any) -> Any:
    """Return (n, C) logits or probabilities of the classes, or None.

    Called for the plugins that the run names, when the method is auto. It learns how far to trust
    them. They must not come from the sets, or they would confirm themselves.
    """


@hookspec
def register_options() -> Iterable[Option] | None:
    """Return the options of this plugin. Start their names with its own, as in `mystep_depth`.

    Each becomes a keyword argument and a flag, is listed by --clsp-help, and goes into the record.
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


# The last two are for our own plugins, and may change between releases.


@hookspec
def settle_options(values: dict[str, Any], door: Door) -> None:
    """Fill in the defaults that depend on other options, and raise if some do not go together."""


@hookspec
def compute_features(dataset: Any) -> Any:
    """Return the (n, d) features. Called when a step first reads `dataset.features`."""
