"""The training rows and the test rows of a run on other data."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.errors import ClspError, listing
from .._core.inputs import UNKNOWN, Ints
from .._core.keys import digest
from . import sources
from .names import SourceName
from .sources import SourceExamples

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
    whole = sources.read(data, "train")
    if test_data or sources.has_test_split(data):
        name = test_data or data
        train, test = whole, _in_classes_of(whole, sources.read(name, "test"), name)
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
