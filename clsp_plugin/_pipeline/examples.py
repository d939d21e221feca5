"""The images, texts or features in whatever a script passes to `prune_dataset`."""

import copy
import os
import re
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import ClspError
from .._core.inputs import dense_features, to_numpy
from .._formats.image_folder import IMAGE_SUFFIXES

_SAMPLED = 50
_PATH = re.compile(rf"(?i).*({'|'.join(map(re.escape, IMAGE_SUFFIXES))})|\S*[/\\]\S*")


class RawExamples(NamedTuple):
    """Two of the three are None."""

    images: Any = None
    texts: list[Any] | None = None
    features: Any = None


def examples_in(data: Any) -> RawExamples:
    inputs = _inputs_of(data)
    if _are_texts(inputs):
        return RawExamples(texts=[inputs[row] for row in range(len(inputs))])
    if not (len(inputs) and np.ndim(to_numpy(inputs[0])) == 1):
        return RawExamples(images=inputs)
    if isinstance(inputs, _Items):
        inputs = np.stack([to_numpy(inputs[row]) for row in range(len(inputs))])
    return RawExamples(features=inputs)


def _are_texts(inputs: Any) -> bool:
    """Strings are, unless most look like the paths of files."""
    if not len(inputs) or not isinstance(inputs[0], str | float | None):
        return False
    some = [inputs[row] for row in range(0, len(inputs), len(inputs) // _SAMPLED + 1)]
    strings = [one for one in some if isinstance(one, str) and one]
    paths = [s for s in strings if _PATH.fullmatch(s[:1000]) or os.path.isfile(s)]  # noqa: PTH113
    return 2 * len(paths) < len(strings)


class _Items:
    """The first field of each item of a torch Dataset."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> Any:
        item = self._dataset[row]
        if isinstance(item, dict):
            return item.get("image", item.get("text", next(iter(item.values()))))
        return item[0] if isinstance(item, tuple | list) else item


def _inputs_of(data: Any) -> Any:
    if len(getattr(data, "shape", ())) == 2:
        return to_numpy(dense_features(data))
    if hasattr(data, "iloc"):  # a Series, which would be indexed by its labels
        return data.tolist()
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
