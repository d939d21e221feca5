"""The columns of a Hugging Face data set, which `prune_dataset` takes by name."""

from collections.abc import Sequence
from typing import Any

from .._core.errors import ClspError, listing, suggest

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
