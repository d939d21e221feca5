"""Which of a script's objects look like the images, features and labels of some sets."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._api.mixups import avoid_the_labels
from ..._data.inputs import Floats, Ints, to_numpy
from ..._data.sets import Sets
from ..._formats.image_folder import IMAGE_SUFFIXES
from ..._host import reach
from ..._host.found_sets import is_flat, length_of, sample_of
from ..._host.matrix_views import MISFITS, is_array
from ..._host.reach import Place
from ..._util.cache import digest

_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class SeenExamples:
    place: Place
    field: str
    """Of a TrainingSet: images or features."""
    text: str
    rank: int
    """Raw images come first, and features last."""
    key: bytes
    """Equal for equal examples."""


def as_examples(place: Place, sets: Sets) -> SeenExamples | None:
    value = place.value
    if length_of(value) != len(sets):
        return None
    with suppress(*MISFITS):
        first, text = value[0], place.path
        if type(first) in (list, tuple) and not is_flat(first):  # as in ImageFolder's samples
            value, text = [row[0] for row in value[:_SAMPLE]], f"[row[0] for row in {text}]"
            first = value[0]
        if isinstance(first, str | os.PathLike):
            return _as_files(place, text, os.fspath(first))
        if type(first).__module__.startswith("PIL."):
            return SeenExamples(place, "images", text, 0, digest(np.asarray(first)))
        first = to_numpy(first)
        if first.dtype.kind not in "biuf" or first.size < 2:
            return None
        key = digest(first.astype(float).ravel())
        if first.ndim == 1:
            return _as_vectors(place, text, sets, key)
        if first.ndim == 2 or (first.ndim == 3 and {1, 3, 4} & {first.shape[0], first.shape[2]}):
            return _as_pixels(place, text, value, key)
    return None


def _as_files(place: Place, text: str, first: str) -> SeenExamples | None:
    if not first.lower().endswith(IMAGE_SUFFIXES):
        return None
    if os.path.isfile(first):  # noqa: PTH113 - Path.is_file raises on a very long name
        return SeenExamples(place, "images", text, 0, digest(first))
    for name, folder in reach.attributes(place.parent.value).items() if place.parent else ():
        if isinstance(folder, str | os.PathLike) and os.path.isfile(f"{folder}/{first}"):  # noqa: PTH113
            assert place.parent is not None
            joined = f"[Path({place.parent.path}.{name}, name) for name in {text}]"
            return SeenExamples(place, "images", joined, 0, digest(first))
    return None


def _as_pixels(place: Place, text: str, value: Any, key: bytes) -> SeenExamples | None:
    if not is_array(value):
        is_raw = min(float(to_numpy(image).min()) for image in value[:_SAMPLE]) >= 0
        return SeenExamples(place, "images", text, 0, key) if is_raw else None
    some = to_numpy(sample_of(value))
    if some.min() >= -1e-3:
        return SeenExamples(place, "images", text, int(some.dtype != np.uint8), key)
    return SeenExamples(place, "images", f"unnormalized({text})", 2, key)


def _as_vectors(place: Place, text: str, sets: Sets, key: bytes) -> SeenExamples | None:
    some = to_numpy(sample_of(place.value)).astype(float)
    if some.shape[1] == sets.shape[1] and some.min() >= -1 and not _differ_within_rows(some):
        return None  # the sets again, or one-hot labels
    if some.shape[1] <= sets.shape[1] and len(np.unique(some)) <= sets.shape[1] + 1:
        return None  # the sets as padded lists, or as a mask
    if np.ptp(some, axis=0).max() == 0 or _are_confidences(some, sets):
        return None
    if is_array(place.value) and (shape := _image_shape(some)):
        shaped = place.value.reshape(-1, *shape)
        return _as_pixels(place, f"{text}.reshape{(-1, *shape)}", shaped, key)
    return SeenExamples(place, "features", text, 3, key)


def _differ_within_rows(table: Floats) -> bool:
    return bool(((table > 0) & (table != table.max(axis=1, keepdims=True))).any())


def _are_confidences(table: Floats, sets: Sets) -> bool:
    return table.shape[1] == sets.shape[1] and np.allclose(table.sum(axis=1), 1, atol=0.01)


def _image_shape(vectors: Floats) -> tuple[int, ...] | None:
    """That of flattened square images, in which a pixel is like those below and beside it."""
    width, roughness = vectors.shape[1], {}
    grey, colour = round(width**0.5), round((width / 3) ** 0.5)
    for shape, axes in {
        (grey, grey): (1, 2),
        (3, colour, colour): (2, 3),
        (colour, colour, 3): (1, 2),
    }.items():
        if np.prod(shape) == width and max(shape) >= 16:
            images = (vectors - vectors.mean(axis=0)).reshape(-1, *shape)
            steps = [np.square(np.diff(images, axis=axis)).mean() for axis in axes]
            roughness[shape] = max(steps) / (2 * images.var())  # 1 for unrelated columns
    best = min(roughness, key=roughness.__getitem__, default=None)
    return best if best and roughness[best] < 0.4 else None


def as_labels(place: Place, sets: Sets) -> Ints | None:
    """Class numbers or one-hot rows, which the sets hold far more often than by chance."""
    if (labels := _as_classes(place, sets)) is None:
        return None
    rows = len(sets)
    chance = float((sets.per_class() / rows)[labels].mean())
    excess = sets.are_true(labels).sum() / rows - chance
    is_clear = excess > max(3 * (chance * (1 - chance) / rows) ** 0.5, 0.2 * (1 - chance))
    return labels if is_clear else None


def are_avoided_labels(place: Place, sets: Sets) -> bool:
    """As the true labels are by complementary ones."""
    labels = _as_classes(place, sets)
    return labels is not None and avoid_the_labels(sets, np.arange(len(sets)), labels)


def _as_classes(place: Place, sets: Sets) -> Ints | None:
    value, (rows, classes) = place.value, sets.shape
    if length_of(value) != rows:
        return None
    with suppress(*MISFITS):
        if to_numpy(value[0]).shape not in ((), (1,), (classes,)):
            return None
        labels = to_numpy(value).reshape(rows, -1)
        if labels.shape[1] > 1 and ((labels > 0).sum(axis=1) == 1).all():
            labels = labels.argmax(axis=1)
        if labels.size == rows and np.isin(labels, np.arange(classes)).all():
            return labels.ravel().astype(np.int64)
    return None


def class_names(places: Sequence[Place], classes: int) -> Iterator[Place]:
    for place in places:
        if type(place.value) in (list, tuple) and len(place.value) == classes:
            are_names = all(isinstance(name, str) for name in place.value)
            if are_names and "class" in place.name.lower() and len(set(place.value)) == classes:
                yield place
