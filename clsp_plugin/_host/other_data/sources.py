"""Read a source of other data, and split it into training rows and test rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import datasets
from ..._data.annotations import Annotations
from ..._data.images import Images
from ..._data.inputs import UNKNOWN, Ints
from ..._data.sets import Sets
from ..._formats.classes import Classes
from ..._formats.labelled_arrays import read_labelled_arrays
from ..._formats.options import ReadOptions
from ..._formats.reading import read_source
from ..._formats.source import Source
from ..._util.cache import digest
from ..._util.errors import ClspError, listing
from ..._util.files import cache_dir, file_lock
from .specs import SourceName


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceExamples:
    images: Images
    labels: Ints
    """UNKNOWN for a row without a true label."""
    classes: Classes
    sets: Sets | None = None
    votes: Annotations | None = None
    features: Any = None
    names: list[str] | None = None
    numbers: Ints
    """Of the rows in their source."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_every_label(self) -> bool:
        return bool((self.labels != UNKNOWN).all())

    def take(self, rows: Ints) -> "SourceExamples":
        _ = self.images.keys  # once for all subsets
        return replace(
            self,
            images=self.images.subset(rows.tolist()),
            labels=self.labels[rows],
            sets=self.sets.take(rows)[0] if self.sets else None,
            votes=self.votes.take(rows) if self.votes else None,
            features=None if self.features is None else self.features[rows],
            names=[self.names[row] for row in rows] if self.names else None,
            numbers=self.numbers[rows],
        )


def of_arrays(images: Any, labels: Any, classes: int) -> SourceExamples:
    return SourceExamples(
        images=Images(images),
        labels=np.asarray(labels, np.int64),
        classes=Classes.numbered(classes, 0),
        numbers=np.arange(len(labels)),
    )


def has_test_split(name: SourceName) -> bool:
    return bool(name.data_set) or (name.path.is_dir() and datasets.has_test_split(name.path))


def read(name: SourceName, split: str) -> SourceExamples:
    """`split` only matters for a source that has several."""
    name.require_present()
    if name.data_set is None and not name.path.is_dir():
        return _from_file(name)
    with file_lock(cache_dir() / "download.lock"):  # the jobs of an array start together
        data = datasets.load(name.data_set or str(name.path), name.path, download=True, split=split)
    are_files = isinstance(data.images, list)
    return SourceExamples(
        images=Images(data.images),
        labels=data.labels,
        classes=Classes(data.class_names, first=0, ordered=not are_files),
        sets=None if data.candidates is None else Sets.of(data.candidates),
        names=[_below(Path(file), name.path) for file in data.images] if are_files else None,
        numbers=np.arange(len(data.labels)),
    )


def _below(file: Path, folder: Path) -> str:
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def read_file(name: SourceName) -> Source:
    options = ReadOptions(**name.options)
    try:
        return read_labelled_arrays(name.path, options) or read_source(name.path, options)
    except ClspError as error:
        where = f' Options go inside the source, as in "{name.path.name} --layout sets".'
        raise ClspError(f"{error}{where * (' --' in str(error))}") from error


def _from_file(name: SourceName) -> SourceExamples:
    source = read_file(name)
    if source.images is None:
        raise ClspError(
            f"Found no images for {name.path}, and the script's model takes images. Name their "
            f'folder inside the source, as in "{name.path.name} --images FOLDER".'
        )
    sets: Sets | None = source.sets
    labels, found = source.true_labels, list(source.found)
    if source.sets.sizes.max() == 1:
        found.append("one label per row, so no candidate sets")
        sets = None
        if labels is None:
            labels = np.full(len(source.sets), UNKNOWN)
            labels[source.sets.rows] = source.sets.labels
    return SourceExamples(
        images=Images(source.images),
        labels=np.full(len(source.sets), UNKNOWN) if labels is None else labels,
        classes=source.classes,
        sets=sets,
        votes=source.votes if sets else None,
        features=source.features,
        names=source.names,
        numbers=np.arange(len(source.sets)),
        notes=(f"{name.path.name}: {', '.join(found)}",),
        warnings=tuple(source.warnings),
    )


# One row in this many of each class.
_HELD_OUT = 5


@dataclass(frozen=True, eq=False)
class Splits:
    train: SourceExamples
    test: SourceExamples
    source_rows: int
    """How many the training rows' source has."""
    test_origin: str
    content: str
    """A digest of both."""


def read_splits(data: SourceName, test_data: SourceName | None) -> Splits:
    whole = read(data, "train")
    if test_data or has_test_split(data):
        name = test_data or data
        train, test = whole, _in_classes_of(whole, read(name, "test"), name)
        origin = str(name)
    else:
        train, test = _hold_out(whole, data)
        origin = "a fifth of each class, held out"
    train = _with_a_label(train)
    if shared := len(set(test.images.keys) & set(train.images.keys)):
        warning = f"{shared} test images are training images too, which flatters the accuracy."
        train = replace(train, warnings=(*train.warnings, warning))
    return Splits(train, test, len(whole), origin, _content_key(train, test))


def _in_classes_of(train: SourceExamples, test: SourceExamples, name: SourceName) -> SourceExamples:
    known = np.flatnonzero(test.labels != UNKNOWN)
    if not len(known):
        raise ClspError(
            f"The test data {name.path} has no true labels. Give each image one label, or name "
            f'their column, as in "{name.path.name} --truth-in COLUMN".'
        )
    if left_out := len(test) - len(known):
        warning = f"{left_out} test rows have no true label, and are left out."
        test = replace(test.take(known), warnings=(*test.warnings, warning))
    used = {test.classes.names[label]: label for label in np.unique(test.labels)}
    try:
        places = train.classes.places(used, lambda _: f"the test data {name.path}")
    except ClspError as error:
        raise ClspError(f"{error} Name the classes as the training data does.") from error
    numbers = np.full(len(test.classes.names), UNKNOWN)
    numbers[list(used.values())] = [places[label] for label in used]
    return replace(test, labels=numbers[test.labels], classes=train.classes)


def _hold_out(whole: SourceExamples, name: SourceName) -> tuple[SourceExamples, SourceExamples]:
    """By the images alone: every seed and repo tests on the same, and copies stay together."""
    keys, chosen = whole.images.keys, set()
    for label in np.unique(whole.labels[whole.labels != UNKNOWN]):
        own = sorted({keys[row] for row in np.flatnonzero(whole.labels == label)})
        chosen |= set(own[: (len(own) + _HELD_OUT // 2) // _HELD_OUT])
    if not chosen:
        raise ClspError(
            f"{name.path} has too few true labels to hold out test rows, and the script's own "
            "test set is of other classes. Give labelled images with --clsp-test-data."
        )
    is_held = np.array([key in chosen for key in keys])
    test = whole.take(np.flatnonzero(is_held & (whole.labels != UNKNOWN)))
    return whole.take(np.flatnonzero(~is_held)), replace(test, notes=(), warnings=())


def _with_a_label(train: SourceExamples) -> SourceExamples:
    has_label = train.sets.sizes > 0 if train.sets else train.labels != UNKNOWN
    if has_label.all():
        return train
    without = [train.names[r] if train.names else train.numbers[r] for r in np.where(~has_label)[0]]
    warning = f"{len(without)} rows have no label, and are left out: {listing(without)}."
    return replace(train.take(np.flatnonzero(has_label)), warnings=(*train.warnings, warning))


def labels_for_the_host(train: SourceExamples) -> Ints:
    """Scripts expect a true label in every row. One that has none gets a random candidate."""
    if train.sets is None:
        return train.labels
    random = np.random.default_rng(0).integers(train.sets.sizes)
    guesses = train.sets.labels[train.sets.starts[: len(train)] + random]
    return np.where(train.labels == UNKNOWN, guesses, train.labels)


def _content_key(*splits: SourceExamples) -> str:
    """Changes when an image or a label does."""
    parts = [digest(*some.images.keys, some.labels.astype(np.int64)) for some in splits]
    return digest(*parts).hex()
