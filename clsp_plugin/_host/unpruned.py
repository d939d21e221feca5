"""Notice that a loss reads sets which never passed a seam, as those of a second data set."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._data.inputs import Mask, to_numpy
from .._data.sets import Sets
from . import reach
from .found_sets import FEWEST_ROWS, FoundSets, as_found_sets, codes_of, sets_among
from .matrix_views import MISFITS
from .reach import Place
from .steps import Step

# A method's own masks may resemble some sets once, and a batch may serve two backward passes.
_STEPS_TO_BE_SURE = 3
# Sets that share this much with pruned ones are those, as the method has refined them.
_LEAST_OVERLAP = 0.7
_FREE_SECONDS, _SHARE_OF_THE_TIME = 0.5, 0.01


class _Allowance:
    """Keeps a check that could run at every step from slowing the training."""

    def __init__(self) -> None:
        self._since, self._spent = time.monotonic(), 0.0

    def __bool__(self) -> bool:
        return self._spent < _FREE_SECONDS + _SHARE_OF_THE_TIME * (time.monotonic() - self._since)

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._spent += time.monotonic() - start


class UnprunedSets:
    def __init__(self, root: Path, unread: Collection[str]) -> None:
        self._root, self._unread = root, unread
        self._pruned: list[Sets] = []
        self._known: dict[int, Any] = defaultdict(tuple)
        """By the number of classes, the codes of all sets that training may read."""
        self._matches: Counter[bytes] = Counter()
        self._cleared: dict[int, Any] = {}
        """The latest data sets of loaders whose batches were found pruned, by id."""
        self._allowances: dict[Any, _Allowance] = defaultdict(_Allowance)
        self.has_suspect = False

    def allow(self, sets: Sets) -> None:
        self._pruned.append(sets)
        self._known[sets.shape[1]] = np.union1d(self._known[sets.shape[1]], codes_of(sets))

    def read_by(self, step: Step) -> Place | None:
        """Where the script keeps the unpruned sets that this step trains on, once that is sure."""
        self.has_suspect = False
        allowance = self._allowances[id(step.dataset) if step.rows else None]
        if id(step.dataset) in self._cleared or not allowance:
            return None
        with allowance.spending():
            strange = [mask for mask in step.masks if self._is_strange(mask)]
        for mask in strange:
            # By width, so that a contrastive loss's masks do not use up the time for the sets.
            if allowance := self._allowances["search", mask.shape[1]]:
                with allowance.spending():
                    source = self._source_of(mask, step)
                if source:
                    self.has_suspect = True
                    self._matches[source.key] += 1
                    return source.place if self._matches[source.key] >= _STEPS_TO_BE_SURE else None
        if step.rows and any(mask.shape[1] in self._widths for mask in step.masks):
            self._clear(step.dataset)
        return None

    @property
    def _widths(self) -> set[int]:
        return {sets.shape[1] for sets in self._pruned}

    def _clear(self, dataset: Any) -> None:
        """From now on the method may do with its sets as it likes, even add labels."""
        self._matches[key := b"%d" % id(dataset)] += 1
        if self._matches[key] >= _STEPS_TO_BE_SURE:
            del self._matches[key]
            self._cleared = {id(dataset): dataset}

    def _is_strange(self, mask: Any) -> bool:
        with suppress(*MISFITS):
            forms = _as_sets(mask)
            return bool(forms) and not any(
                np.isin(codes_of(form), self._known[mask.shape[1]]).all() for form in forms
            )
        return False

    def _source_of(self, mask: Any, step: Step) -> FoundSets | None:
        places = reach.walk(reach.of_script(self._root), self._root)
        seen = [one for one in sets_among(places) if one.sets.shape[1] == mask.shape[1]]
        for form in _as_sets(mask):
            # Weights that mix two rows, or pick a model's favourites, are no sets of the script's.
            is_plain = as_found_sets(Place("", mask)) is not None
            if not (is_plain or any(one.sets.equals(Sets.of(form)) for one in seen)):
                continue
            sources = [one for one in seen if _could_give(one.sets, form, step)]
            if ours := next(filter(self._is_accounted_for, sources), None):
                self.allow(ours.sets)
            elif sources:
                return max(sources, key=lambda one: len(one.sets))
        return None

    def _is_accounted_for(self, seen: FoundSets) -> bool:
        for pruned in self._pruned:
            if pruned.shape == seen.sets.shape:
                shared, own = np.count_nonzero(seen.sets.among(pruned)), len(seen.sets.rows)
                if shared == own or shared >= _LEAST_OVERLAP * (own + len(pruned.rows) - shared):
                    return True
        return seen.place.name in self._unread


def _as_sets(mask: Any) -> list[Mask]:
    """The sets that a mask could stand for. A loss may also mask what lies outside them."""
    support = to_numpy(mask) > 0
    if len(support) < FEWEST_ROWS or support.sum(axis=1).max() < 2 or support.all():
        return []
    return [support, ~support]


def _could_give(sets: Sets, batch: Mask, step: Step) -> bool:
    if len(sets) < (step.rows or len(batch)) or not np.isin(codes_of(batch), codes_of(sets)).all():
        return False
    error = sets.sizes.std() / len(batch) ** 0.5
    return bool(abs(batch.sum(axis=1).mean() - sets.sizes.mean()) <= 4 * error)
