"""Pruning as one call in the user's own script."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import ClspError, ClspWarning, say
from .._core.inputs import Mask, to_numpy
from .._core.isolation import undisturbed
from .._core.options import to_settings
from .._plugins.adapter import TrainingSet
from .preflight import check_settings
from .recording import save_run
from .run import prune_training_set
from .summary import describe, summarize

_HOST_ONLY = {"adapter", "weights", "seed"}


def prune_dataset(
    data: Any,
    candidates: Any,
    *,
    true_labels: Any = None,
    class_names: Sequence[str] | None = None,
    **options: Any,
) -> Mask:
    """Prune the candidate sets of n examples, and return them as a bool (n, C) array.

    Args:
        data: a torch Dataset whose items are, or start with, an image or a feature vector; or
            images as an array or a list of arrays, PIL images or paths; or (n, d) features.
        candidates: as for `prune`.
        true_labels: only for the printed alpha.
        class_names: only for messages and the record.
        options: the flags by name, such as `method`, `extractor`, `plugins` and `out`.
    """
    if unusable := options.keys() & _HOST_ONLY:
        raise ClspError(f"{', '.join(sorted(unusable))} only applies to a script run with --clsp.")
    settings = to_settings(options)
    check_settings(settings)
    with undisturbed():
        inputs = _inputs_of(data)
        is_vectors = len(inputs) and np.ndim(to_numpy(inputs[0])) == 1
        if is_vectors and isinstance(inputs, _Items):
            inputs = np.stack([to_numpy(inputs[row]) for row in range(len(inputs))])
        training_set = TrainingSet(
            candidates=candidates,
            images=None if is_vectors else inputs,
            features=inputs if is_vectors else None,
            true_labels=true_labels,
            class_names=class_names,
        )
        run = prune_training_set(training_set, settings)
    summary = summarize(run)
    if settings.out is not None:
        save_run(settings.out, run, {"adapter": None} | summary)
    for line in describe(summary | {"warnings": []}):
        say(line)
    for message in summary["warnings"]:
        warnings.warn(message, ClspWarning, stacklevel=2)
    return run.pruned


class _Items:
    """The first field of each item of a torch Dataset."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> Any:
        item = self._dataset[row]
        if isinstance(item, dict):
            return item.get("image", next(iter(item.values())))
        return item[0] if isinstance(item, tuple | list) else item


def _inputs_of(data: Any) -> Any:
    if len(getattr(data, "shape", ())) == 2:
        return to_numpy(data)
    if hasattr(data, "shape") or isinstance(data, list | tuple):
        return data
    if isinstance(data, str) or not (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        raise ClspError(
            f"Cannot read examples from a {type(data).__name__}. Pass a Dataset with a length "
            "(of a DataLoader, its .dataset), an array, or a list."
        )
    items = _Items(_without_transform(data))
    for row in range(min(len(items), 8)):
        if not np.array_equal(to_numpy(items[row]), to_numpy(items[row])):
            raise ClspError(
                "The Dataset gives another image each time, so it augments. Pass its raw images, "
                "or a Dataset without augmentation."
            )
    return items


def _without_transform(dataset: Any) -> Any:
    """A shallow copy that skips the `transform` of torchvision's convention."""
    plain = copy.copy(dataset)
    if hasattr(plain, "dataset"):  # Subset
        plain.dataset = _without_transform(plain.dataset)
    if hasattr(plain, "datasets"):  # ConcatDataset
        plain.datasets = [_without_transform(part) for part in plain.datasets]
    if getattr(plain, "transform", None) is not None:
        plain.transform = lambda image: image
    return plain
