"""Read a source: a known data set, a folder of class folders, or a user's file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets
from .._core.errors import ClspError
from .._core.files import cache_dir
from .._core.inputs import UNKNOWN, Ints
from .._core.locks import taking_turns
from .._core.sets import Sets
from .._core.voters import Votes
from .._features.images import Images
from .._formats.classes import Classes
from .._formats.labelled_arrays import read_labelled_arrays
from .._formats.options import ReadOptions
from .._formats.reading import read_source
from .._formats.source import Source
from .names import SourceName


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceExamples:
    images: Images
    labels: Ints
    """UNKNOWN for a row without a true label."""
    classes: Classes
    sets: Sets | None = None
    votes: Votes | None = None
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
    with taking_turns(cache_dir() / "download.lock"):  # the jobs of an array start together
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
