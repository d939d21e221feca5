"""A file of arrays that has images and their labels, and no candidate sets."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from .._data.inputs import require_length, to_numpy
from .._data.sets import Sets
from .._util.errors import ClspError
from . import arrays, tables
from .arrays import bundle as known
from .classes import Classes, discover, distinct, read_class_names
from .options import ReadOptions
from .reading import require_format
from .source import Source
from .text import as_text


def read_labelled_arrays(path: Path, options: ReadOptions) -> Source | None:
    """Its labels are sets of one. None for any other file."""
    require_format(path, tables.READERS, arrays.READERS)
    if path.suffix.lower() not in arrays.READERS or options.candidates_in:
        return None
    bundle = arrays.read_bundle(path)
    images, truth = (
        bundle.find(None, known.IMAGES),
        bundle.find(options.truth_in, known.TRUE_LABELS),
    )
    if bundle.find(None, known.SETS_OR_VOTES) or not (images and truth):
        return None
    pixels, labels = bundle.load(images), _texts(to_numpy(bundle.load(truth)), truth)
    require_length("images", len(pixels), len(labels))

    def locate(_: str) -> str:
        return f"{truth!r} of {path.name}"

    listed = read_class_names(options.classes) if options.classes else None
    if listed := listed or bundle.texts(bundle.find(None, known.CLASSES)):
        classes = Classes(distinct(listed, "The list of classes"), options.first_label)
    else:
        classes = discover(Counter(labels), options.first_label, locate)[0]
    places = classes.places(set(labels), locate)
    shape = len(labels), len(classes.names)
    return Source(
        sets=Sets.of_pairs(np.arange(len(labels)), [places[one] for one in labels], shape),
        classes=classes,
        names=bundle.texts(bundle.find(options.names_in, known.NAMES)),
        images=pixels,
        found=[f"images in {images!r}", f"labels in {truth!r}"],
    )


def _texts(labels: Any, name: str) -> list[str]:
    if labels.ndim == 2 and min(labels.shape) > 1:
        if not ((labels > 0).sum(axis=1) == 1).all():
            raise ClspError(
                f"{name!r} has rows with several labels or none. If those are candidate sets, "
                f"say --candidates-in {name}."
            )
        labels = labels.argmax(axis=1)
    return [as_text(value) for value in labels.ravel().tolist()]
