"""Pruning, or only its features, as one call in the user's own script."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from .._builtin.extractors.features import FeatureSource
from .._builtin.extractors.options import DEFAULT_EXTRACTOR
from .._builtin.pruning.result import PruneResult
from .._core.adapter import TrainingSet
from .._core.dataset import Context
from .._core.options import Door, Settings
from .._core.registry import installed
from .._data.images import Images
from .._data.inputs import Floats, Mask
from .._data.texts import Texts
from .._record.folders import retire_record
from .._util.device import Device
from .._util.errors import ClspError, ClspWarning, say
from .._util.isolation import preserve_global_state
from . import examples
from .examples import RawExamples, examples_in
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
    with _no_old_record_after_a_failure(options), preserve_global_state():
        settings = installed().settings(options, Door.PRUNE_DATASET)
        check_settings(settings)
        if class_names is None:
            class_names = examples.class_names_of(data, candidates, true_labels)
        data, candidates, true_labels = (
            examples.examples_of(data, candidates, true_labels),
            examples.values_of(data, candidates),
            examples.values_of(data, true_labels),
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
            allow_unlabelled=labels.has_gaps,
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


def extract_features(
    examples: Any, *, extractor: str = DEFAULT_EXTRACTOR, device: Any = None
) -> Floats:
    """The (n, d) features that pruning would use, through the same cache.

    Args:
        examples: images or texts, in any form that `prune_dataset` takes.
        extractor: by default DINOv2 for images, and MiniLM for texts.
        device: "cpu", "cuda:N" or "mps". By default a GPU, if there is one.
    """
    settings = installed().settings({"extractor": extractor, "device": device})
    with preserve_global_state():
        if (found := examples_in(examples)).features is not None:
            raise ClspError("These are vectors already. Pass images or texts.")
        return features_of(found, settings)


def features_of(examples: RawExamples, settings: Settings) -> Floats:
    images = None if examples.images is None else Images(examples.images)
    texts = None if examples.texts is None else Texts(examples.texts)
    if not (rows := len(images or texts or ())):
        raise ClspError("There are no examples to extract features from.")
    return FeatureSource(rows, images, texts, None, settings, Device(settings.device)).compute()
