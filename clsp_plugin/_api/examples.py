"""The images, texts or features in whatever a script passes to `prune_dataset`."""

import copy
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.inputs import dense_features, to_numpy
from .._formats.image_folder import IMAGE_SUFFIXES
from .._util.errors import ClspError, listing, suggest

_USUAL_EXAMPLES = ("features", "embedding", "embeddings", "image", "img", "text", "sentence")


def is_column(value: Any) -> bool:
    return type(value).__name__ == "Column" and type(value).__module__.startswith("datasets.")


def values_of(data: Any, given: Any) -> Any:
    """The values of a column of `data`, or of its name. Anything else stays as it is."""
    if isinstance(given, str):
        if not hasattr(data, "column_names"):
            raise ClspError(
                f"{given!r} can only name a column of a Hugging Face data set. Pass the values."
            )
        given = data[_checked(data, given)]
    return given[:] if is_column(given) else given


def class_names_of(data: Any, *columns: Any) -> Sequence[str] | None:
    """Those of the first column that holds a ClassLabel, or lists of them."""
    for column in columns:
        if is_column(column) or (isinstance(column, str) and hasattr(data, "column_names")):
            kind = column.features if is_column(column) else data.features[_checked(data, column)]
            if names := getattr(getattr(kind, "feature", kind), "names", None):
                return names
    return None


def examples_of(data: Any, *labels: Any) -> Any:
    """Of a data set, the column with the images, texts or features. Images are read on use."""
    if hasattr(data, "column_names") and hasattr(data, "features"):
        name = _examples_column(data, [one for one in labels if isinstance(one, str)])
        return data[name] if _holds_images(data.features[name]) else data[name][:]
    return data[:] if is_column(data) and not _holds_images(data.features) else data


def _examples_column(data: Any, labels: list[str]) -> str:
    others = [name for name in data.column_names if name not in labels]
    images = [name for name in others if _holds_images(data.features[name])]
    for choices in (images, [name for name in others if name in _USUAL_EXAMPLES], others):
        if len(choices) == 1:
            return choices[0]
    raise ClspError(
        f"The examples could be in any of the columns {listing(others)}. Pass the columns "
        'themselves, as in prune_dataset(data["text"], data["candidates"]).'
    )


def _holds_images(kind: Any) -> bool:
    return type(kind).__name__ == "Image"


def _checked(data: Any, name: str) -> str:
    if isinstance(data.column_names, dict):
        raise ClspError(f'Pass one split of the data set, such as data["{next(iter(data))}"].')
    if name not in data.column_names:
        raise ClspError(f"The data set has no column {name!r}. {suggest(name, data.column_names)}")
    return name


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
