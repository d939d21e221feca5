"""Pruning as one call in the user's own script."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from .._core.declaration import Door
from .._core.errors import ClspWarning, say
from .._core.inputs import Mask
from .._core.isolation import undisturbed
from .._core.options import to_settings
from .._core.result import PruneResult
from .._plugins.adapter import TrainingSet
from .._plugins.dataset import Context
from .._records.folders import retire_record
from . import columns
from .examples import examples_in
from .labels import read_labels
from .preflight import check_settings
from .recording import save_run
from .run import run
from .summary import describe, summarize


@overload
def prune_dataset(
    data: Any, candidates: Any = None, *, return_result: Literal[False] = False, **options: Any
) -> Mask: ...
@overload
def prune_dataset(
    data: Any, candidates: Any = None, *, return_result: Literal[True], **options: Any
) -> PruneResult: ...
def prune_dataset(
    data: Any,
    candidates: Any = None,
    *,
    true_labels: Any = None,
    class_names: Sequence[str] | None = None,
    return_result: bool = False,
    layout: str | None = None,
    first_label: int | None = None,
    **options: Any,
) -> Mask | PruneResult:
    """Prune the candidate sets of n examples, and return them as a bool (n, C) array.

    Args:
        data: a torch Dataset whose items are, or start with, an image, a text or a feature
            vector; or images as an array or a list of arrays, PIL images or paths; or a list of
            texts; or (n, d) features; or a Hugging Face data set, or a column of one.
        candidates, layout, first_label: as for `prune`. With a Hugging Face data set, the
            candidates may also be a column, or its name.
        true_labels: only for the printed alpha. They too may be a column, or its name.
        class_names: for `zero_shot`, messages, the record, and a table of verified rows.
        return_result: return a `PruneResult` instead of the array.
        options: the flags by name, such as `method`, `extractor`, `verified` and `out`.
    """
    with _no_old_record_after_a_failure(options), undisturbed():
        settings = to_settings(options, Door.PRUNE_DATASET)
        check_settings(settings)
        if class_names is None:
            class_names = columns.class_names_of(data, candidates, true_labels)
        data, candidates, true_labels = (
            columns.examples_of(data, candidates, true_labels),
            columns.values_of(data, candidates),
            columns.values_of(data, true_labels),
        )
        images, texts, features = examples_in(data)
        labels = read_labels(
            candidates, data, settings, layout=layout, first_label=first_label, classes=class_names
        )
        training_set = TrainingSet(
            candidates=labels.candidates,
            images=images,
            features=features,
            true_labels=labels.true_labels(true_labels),
            class_names=labels.class_names,
        )
        context = Context(
            allows_gaps=labels.has_gaps,
            votes=labels.votes,
            texts=texts,
            row_names=labels.row_names,
            classes=labels.file_classes,
        )
        done = run(training_set, labels.numbered(settings), context, warnings=labels.warnings)
        summary = summarize(done)
        if settings.out is not None:
            save_run(settings.out, done, summary)
    for line in describe(summary | {"warnings": []}):
        say(line)
    for message in summary["warnings"]:
        warnings.warn(message, ClspWarning, stacklevel=2)
    result = replace(labels.named(done.result), warnings=tuple(summary["warnings"]))
    return result if return_result else result.candidates


@contextmanager
def _no_old_record_after_a_failure(options: dict[str, Any]) -> Iterator[None]:
    """It would pass for the record of this call."""
    try:
        yield
    except BaseException:
        paths = {k: Path(v) for k, v in options.items() if isinstance(v, str | os.PathLike)}
        if out := paths.pop("out", None):
            retire_record(out, paths.values())
        raise
