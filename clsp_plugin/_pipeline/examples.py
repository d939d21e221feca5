"""The images or features in whatever a script passes to `prune_dataset`."""

import copy
from typing import Any

import numpy as np

from .._core.errors import ClspError
from .._core.inputs import dense_features, to_numpy


def images_or_features(data: Any) -> tuple[Any, Any]:
    """One of the two is None."""
    inputs = _inputs_of(data)
    if not (len(inputs) and np.ndim(to_numpy(inputs[0])) == 1):
        return inputs, None
    if isinstance(inputs, _Items):
        return None, np.stack([to_numpy(inputs[row]) for row in range(len(inputs))])
    return None, inputs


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
        return to_numpy(dense_features(data))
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
