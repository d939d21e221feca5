"""What a run gives a host in place of its own data and sets, and which rows the host kept."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._core.adapter import TrainingSet
from ..._core.dataset import Context
from ..._core.options import Settings
from ..._data.images import Images
from ..._data.inputs import UNKNOWN, Ints, SourceRows, as_labels, as_sets
from ..._data.photos import Pixels
from ..._util.errors import ClspError
from . import drawing, sources
from .sources import SourceExamples, Splits, labels_for_the_host, read_splits
from .specs import SetsSpec, SourceName

Arrays = tuple[Pixels, Ints]
"""Images and labels, as a host's reader holds them."""


@dataclass(frozen=True, eq=False)
class Supplied:
    """The input of the pipeline, in the order of the host's training rows."""

    data: TrainingSet
    context: Context = field(default_factory=Context)
    warnings: tuple[str, ...] = ()
    facts: dict[str, Any] | None = None
    """For the record."""


class Supply:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seed = settings.seed or 0
        self._spec = SetsSpec.parse(settings.sets) if settings.sets else None
        self._name = SourceName.parse(settings.data) if settings.data else None
        self._fitted: dict[tuple[bool, drawing.Shape], Arrays] = {}
        self._served: tuple[SourceExamples, Arrays] | None = None
        """The training rows that a reader got last."""

    @cached_property
    def splits(self) -> Splits:
        """Of --clsp-data."""
        assert self._name is not None
        test_data = self._settings.test_data
        splits = read_splits(self._name, SourceName.parse(test_data) if test_data else None)
        if self._spec:
            splits = replace(splits, train=drawing.cut_tail(splits.train, self._spec, self._seed))
        return splits

    @property
    def classes(self) -> int | None:
        return len(self.splits.train.classes.names) if self._name else None

    @cached_property
    def host_labels(self) -> Ints | None:
        return labels_for_the_host(self.splits.train) if self._name else None

    @property
    def has_sets(self) -> bool:
        if self._spec or self._settings.candidates:
            return True
        return self.splits.train.sets is not None

    def arrays(self, shape: drawing.Shape, *, train: bool) -> Arrays:
        """A split of --clsp-data, for a reader of this shape."""
        some = self.splits.train if train else self.splits.test
        if (train, shape) not in self._fitted:
            labels = labels_for_the_host(some) if train else some.labels
            pad = self._name is not None and self._name.is_padded
            self._fitted[train, shape] = drawing.fitted(some.images, shape, pad=pad), labels
        if train:
            self._served = some, self._fitted[train, shape]
        return self._fitted[train, shape]

    def adopt(self, images: Pixels, labels: Ints) -> Arrays | None:
        """Note the script's own training data before it splits them. Gives them cut, if asked."""
        assert self._spec is not None
        whole = sources.of_arrays(images, labels, int(labels.max()) + 1)
        kept = drawing.cut_tail(whole, self._spec, self._seed)
        arrays = (images, labels) if kept is whole else (images[kept.numbers], kept.labels)
        self._served = kept, arrays
        return None if kept is whole else arrays

    def at_the_seam(self, host: TrainingSet) -> Supplied:
        shape = as_sets(host.candidates, len(host.class_names or ()), allow_empty=True).shape
        if self._name:
            return self._other_data(host, shape)
        assert self._spec is not None
        if host.images is None or host.true_labels is None:
            raise ClspError(
                "--clsp-sets needs the script's images and true labels, and its adapter does not "
                "give both. Draw the sets with clsp_plugin.generators, for --clsp-candidates."
            )
        seen = sources.of_arrays(host.images, as_labels(host.true_labels, shape), shape[1])
        rows = self._rows_of(seen.images, seen.labels)
        if rows is None and self._spec.imbalance:
            raise ClspError(
                "A long tail cannot be cut from this data set of the script. Leave it out of "
                "--clsp-sets, or choose CIFAR or the MNIST family in a repo that takes --clsp-data."
            )
        whole = seen if rows is None or not self._served else self._served[0]
        sets = drawing.draw_sets(
            replace(whole, classes=seen.classes), self._spec, self._seed, host.dataset
        )
        sets = sets if rows is None else sets[rows]
        return Supplied(replace(host, candidates=sets, generator=self._spec.kind))

    def _other_data(self, host: TrainingSet, shape: tuple[int, int]) -> Supplied:
        assert self._name is not None
        labels = None if host.true_labels is None else as_labels(host.true_labels, shape)
        rows = None if host.images is None else self._rows_of(Images(host.images), labels)
        if rows is None or self._served is None:
            raise ClspError(
                "The script's training rows are not those of --clsp-data. With its own arguments, "
                "choose CIFAR or one of the MNIST family for your data to stand in for."
            )
        if shape[1] != self.classes:
            raise ClspError(
                f"The script made sets of {shape[1]} classes, and the data has {self.classes}. "
                "Draw the sets with --clsp-sets, or give every class some training images."
            )
        whole, dataset = self.splits.train, self._name.data_set
        kept = whole.take(rows)
        sets, generator = (kept.sets, "real") if kept.sets else (host.candidates, host.generator)
        if self._spec:
            sets = drawing.draw_sets(whole, self._spec, self._seed, dataset)[rows]
            generator = self._spec.kind
        data = TrainingSet(
            candidates=sets,
            images=kept.images,  # at their own size, where the extractor sees more
            features=None if self._settings.was_given("extractor") else kept.features,
            true_labels=kept.labels if (kept.labels != UNKNOWN).any() else None,
            class_names=kept.classes.names,
            dataset=dataset,
            generator=generator,
            device=host.device,
        )
        context = Context(
            row_names=kept.names,
            classes=kept.classes,
            allow_unlabelled=True,
            votes=None if self._spec or self._settings.candidates else kept.votes,
            source_rows=SourceRows(kept.numbers, self.splits.source_rows),
        )
        facts = {
            "name": dataset or self._name.path.name,
            "training_rows": len(whole),
            "test_rows": len(self.splits.test),
            "test_origin": self.splits.test_origin,
            "fitted_to": drawing.describe(self._served[1][0].shape[1:]),
            "read_as": [*whole.notes, *self.splits.test.notes],
            "content": self.splits.content,
        }
        return Supplied(data, context, self._warnings(), facts)

    def _warnings(self) -> tuple[str, ...]:
        train = self.splits.train
        found = (*train.warnings, *self.splits.test.warnings)
        if not train.has_every_label:
            found += (
                "Training rows without a true label got a random candidate in its place, so the "
                "script's training and validation accuracies are too low. Its test accuracy holds.",
            )
        return found

    def _rows_of(self, images: Images, labels: Ints | None) -> Ints | None:
        """Hosts shuffle and split, so their rows are recognised by content. None if one is not."""
        if self._served is None:
            return None
        pixels, served_labels = self._served[1]
        places = defaultdict(list)
        for row, key in reversed(list(enumerate(Images(pixels).keys))):
            places[key, None if labels is None else served_labels[row]].append(row)
        wanted = zip(images.keys, [None] * len(images) if labels is None else labels, strict=True)
        try:
            return np.array([places[pair].pop() for pair in wanted])
        except IndexError:
            return None
