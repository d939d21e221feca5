"""Stop a run as soon as it trains on anything but the pruned sets, not hours later."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from .._core.adapter import Call, TrainingSet
from .._record.folders import set_aside
from . import reach
from .detection import Repo
from .run_state import RunState
from .steps import Step

if TYPE_CHECKING:
    from .folds import Fold
    from .stale import Change
    from .unpruned import UnprunedSets


@dataclass(frozen=True, eq=False)
class Pruning:
    change: "Change"
    record: Path
    call: Call | None = None
    read: Callable[[], TrainingSet | None] = lambda: None
    """These two are left out where the parent process pruned."""


class Guard:
    def __init__(
        self, state: RunState, repo: Repo | None, why_unpruned: Callable[[], str], is_baseline: bool
    ) -> None:
        self._state, self._repo, self._why_unpruned = state, repo, why_unpruned
        self._is_baseline = is_baseline
        self._unchecked: list[Pruning] = []
        self._further_checks: list[Callable[[], str | None]] = []
        self._possible_folds: list[tuple[Pruning, Fold]] = []
        self._unpruned: UnprunedSets | None = None
        self._is_settled = False

    def expect(self, pruning: Pruning) -> None:
        """Check this at the next backward pass. Later on, some methods add labels back."""
        from .unpruned import UnprunedSets

        assert self._repo is not None
        self._unpruned = self._unpruned or UnprunedSets(self._repo.root, self._repo.adapter.unread)
        self._unpruned.allow(pruning.change.after)
        self._unchecked.append(pruning)

    def also_check(self, check: Callable[[], str | None]) -> None:
        """At the next backward pass, like the next pruning. It gives a reason to stop, or None."""
        self._further_checks.append(check)

    def check(self, step: Step) -> None:
        if self._unpruned is None:  # the parent may have pruned and handed its dataset down
            for record in self._state.records_of_job():
                self.expect(_pruning_in(record))
        if self._unpruned is None or self._repo is None:
            if not (self._repo and self._repo.adapter.trains_before_loading):
                self._state.stop(f"Training began without pruning. {self._why_unpruned()}")
            return
        if self._unchecked or self._possible_folds:
            self._check_new_prunings(step, self._repo)
        if not self._is_baseline and (place := self._unpruned.read_by(step)):
            self._state.stop(
                f"The script trains on {place.describe()}, candidate sets that were not pruned. "
                "If they are another data set's, give its loader a seam too: `clsp adapt` adds "
                "one, for a command that trains on that data set first. If they are no candidate "
                f'sets, say so in the Adapter: unread=["{place.name}"].'
            )
        if not (self._is_settled or self._possible_folds or self._unpruned.has_suspect):
            self._is_settled = True
            self._state.note("checked")

    def _check_new_prunings(self, step: Step, repo: Repo) -> None:
        from .folds import training_folds

        places = list(reach.walk(reach.of_script(repo.root), repo.root))
        for pruning, fold in self._possible_folds:
            if fold.lasts(step, places):
                self._refuse_split(pruning, fold)
        self._possible_folds.clear()
        for pruning in self._unchecked:
            self._require_no_stale_sets(pruning, step, places, repo)
            if len(pruning.change.changed):
                for fold in training_folds(pruning.change.after, step, places):
                    if not self._is_another_pruning(fold):
                        if fold.is_certain:
                            self._refuse_split(pruning, fold)
                        self._possible_folds.append((pruning, fold))
        while self._further_checks:
            if reason := self._further_checks.pop()():
                self._refuse(self._unchecked[-1], reason)
        self._unchecked.clear()

    def _is_another_pruning(self, fold: "Fold") -> bool:
        """Among few classes, a smaller data set's sets are all found in a larger one's."""
        return any(len(one.change.after) == len(fold.sets) for one in self._unchecked)

    def _require_no_stale_sets(
        self, pruning: Pruning, step: Step, places: list[reach.Place], repo: Repo
    ) -> None:
        from . import stale
        from .matrices import stays_within

        if (data := pruning.read()) and not stays_within(data, pruning.change.after):
            self._refuse(
                pruning,
                "The script changed its candidate sets after they were pruned. Pass your own "
                "sets with --clsp-candidates, or call prune_dataset after making them.",
            )
        for found in pruning.change.stale_among(places, repo.adapter.unread):
            if found.kind is stale.Kind.UNWEIGHTED:  # a loss may make its own mask from the weights
                continue
            # A matrix with more rows is usually what the training rows were split from.
            if found.kind is not stale.Kind.LARGER or stale.feeds(found.place, pruning.call, step):
                self._refuse(pruning, stale.advice(found, pruning.call, repo.root))

    def _refuse_split(self, pruning: Pruning, fold: "Fold") -> NoReturn:
        self._refuse(
            pruning,
            f"The script trains on {len(fold.sets)} of the {len(pruning.change.after)} rows that "
            f"were pruned together (see {fold.describe()}). So its test or validation rows have "
            "guided the pruning, which would flatter the accuracy. The seam must come after the "
            "split: `clsp adapt --force` finds one.",
        )

    def _refuse(self, pruning: Pruning, reason: str) -> NoReturn:
        with suppress(OSError):  # it would pass for the record of a pruned training
            set_aside(pruning.record)
        self._state.stop(reason)


def _pruning_in(folder: Path) -> Pruning:
    from .._record.record import read_record
    from .stale import Change

    record = read_record(folder)
    return Pruning(Change(record.before, record.after, record.true_labels, record.soft), folder)
