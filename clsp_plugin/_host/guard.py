"""Stop a run at its first backward pass unless it trains on pruned sets, not hours later."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

from .._core.errors import say
from .._plugins.adapter import Call, Seam
from .._records.folders import set_aside
from .detection import Repo
from .ledger import Ledger

if TYPE_CHECKING:
    from .stale import Change


@dataclass(frozen=True, eq=False)
class Pruning:
    change: "Change"
    record: Path
    seam: Seam | None = None
    call: Call | None = None
    """Both are None where the parent process pruned."""


class Guard:
    def __init__(self, ledger: Ledger, repo: Repo | None, why_unpruned: Callable[[], str]) -> None:
        self._ledger, self._repo, self._why_unpruned = ledger, repo, why_unpruned
        self._unchecked: list[Pruning] = []
        self._further_checks: list[Callable[[], str | None]] = []
        self._has_pruned = self._is_armed = False
        self._torch: ModuleType | None = None

    def install(self, torch: ModuleType) -> None:
        self._torch = torch
        self._arm()

    def expect(self, pruning: Pruning) -> None:
        """Check this at the next backward pass. Later on, some methods add labels back."""
        self._has_pruned = True
        self._unchecked.append(pruning)
        self._arm()

    def also_check(self, check: Callable[[], str | None]) -> None:
        """At the next backward pass, like the next pruning. It gives a reason to stop, or None."""
        self._further_checks.append(check)

    def _arm(self) -> None:
        if self._torch is None or self._is_armed:
            return
        autograd, self._is_armed = self._torch.autograd, True
        backward = autograd.backward

        @functools.wraps(backward)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            self._check()
            if self._has_pruned and autograd.backward is guarded:
                autograd.backward, self._is_armed = backward, False
            return backward(*args, **kwargs)

        autograd.backward = guarded

    def _check(self) -> None:
        # The parent may have pruned and handed its dataset down.
        if not self._has_pruned and (record := self._ledger.record_of_job()):
            self._has_pruned = True
            self._unchecked.append(_pruning_in(record))
        if not (self._has_pruned or (self._repo and self._repo.adapter.trains_before_loading)):
            self._ledger.stop(f"Training began without pruning. {self._why_unpruned()}")
        for pruning in self._unchecked:
            self._require_no_stale_sets(pruning)
        while self._further_checks:
            if reason := self._further_checks.pop()():
                self._refuse(self._unchecked[-1], reason)
        self._unchecked.clear()

    def _require_no_stale_sets(self, pruning: Pruning) -> None:
        from . import reach, stale
        from .matrices import stays_within

        assert self._repo is not None
        change, root = pruning.change, self._repo.root
        data = pruning.seam.read(pruning.call) if pruning.seam and pruning.call else None
        if data and not stays_within(data, change.after):
            self._refuse(
                pruning,
                "The script changed its candidate sets after they were pruned. Pass your own "
                "sets with --clsp-candidates, or call prune_dataset after making them.",
            )
        places = reach.walk(reach.of_script(root), root)
        for found in change.stale_among(places, self._repo.adapter.unread):
            message = stale.advice(found, pruning.call, root)
            # A plain variable with more rows is usually what the training rows were split from.
            if found.kind is not stale.Kind.LARGER or stale.feeds_training(found.place):
                self._refuse(pruning, message)
            say(f"warning: {message}")

    def _refuse(self, pruning: Pruning, reason: str) -> NoReturn:
        with suppress(OSError):  # it would pass for the record of a pruned training
            set_aside(pruning.record)
        self._ledger.stop(reason)


def _pruning_in(folder: Path) -> Pruning:
    from .._records.record import read_record
    from .stale import Change

    record = read_record(folder)
    return Pruning(Change(record.before, record.after, record.true_labels), folder)
