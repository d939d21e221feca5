"""At a seam: take the script's training rows, prune them, and put the result in their place."""

from dataclasses import replace
from typing import Any

from .._api import mixups
from .._api.run import Run, run
from .._core.adapter import Call, Seam, TrainingSet
from .._core.options import Settings
from .._data.inputs import as_labels
from .._data.sets import Sets
from .._util.errors import ClspError, say
from .._util.isolation import preserve_global_state
from . import matrices, memory, reach, soft, stale
from .detection import Repo
from .guard import Pruning
from .names import RepoNames
from .other_data.patches import Supplying
from .publishing import publish
from .run_state import RunState


class Handover:
    def __init__(
        self,
        state: RunState,
        settings: Settings,
        repo: Repo,
        names: RepoNames,
        supplying: Supplying | None,
    ) -> None:
        self._state, self._settings, self._repo, self._names = state, settings, repo, names
        self._supplying = supplying
        self.changes: list[stale.Change] = []
        self.loans = matrices.Loans()
        # Both go by `matrices.identity`, and keep the matrices so that no others get their address.
        self._pruned: dict[Any, tuple[Sets, list[Any]]] = {}
        self._copies: dict[Any, dict[int, tuple[Any, Any]]] = {}

    def take(self, seam: Seam, call: Call) -> tuple[TrainingSet | None, Call]:
        """The rows to prune, in matrices that are theirs alone, and the call that has those."""
        if (data := _read(seam, call)) is None:
            return None, call
        root, larger = self._repo.root, matrices.larger_ones(data)
        if larger and seam.when == "before":
            copies = self._copies.setdefault(matrices.identity(data), {})
            own = memory.with_own_copies(call.arguments, larger, copies, root)
            call = replace(call, arguments={**call.arguments, **own})
            data = _read(seam, call) or data
        if self._is_pruned(data):  # the function is called again, perhaps for each epoch
            return None, call
        places = reach.walk([*reach.of_call(call), *reach.of_script(root)], root)
        memory.unshare(matrices.all_of(data), places)
        weighted = [one.after for one in self.changes if one.soft is not None]
        matrices.check_matrices(data := _read(seam, call) or data, weighted)
        return data, call

    def _is_pruned(self, data: TrainingSet) -> bool:
        """Training may have moved its weights since, or the script may have refilled it."""
        if (earlier := self._pruned.get(matrices.identity(data))) is None:
            return False
        return bool(matrices.larger_ones(data)) or matrices.stays_within(data, earlier[0])

    def prune(self, data: TrainingSet, seam: Seam, call: Call, repairs: list[str]) -> Pruning:
        soft.require_fit(data, self._settings)
        # The host's own sets and labels: the run's may come from elsewhere.
        own = matrices.own_sets(data)
        labels = None if data.true_labels is None else as_labels(data.true_labels, own.shape)
        # A second training on one matrix starts where the first did.
        unpruned = next((one.before for one in self.changes if one.after.equals(own)), own)
        done, facts = self._run(data if unpruned is own else replace(data, candidates=unpruned))
        adapter = self._repo.adapter
        done, about_weights = soft.decide(done, data, adapter.name)

        change = stale.Change(unpruned, done.result.after, labels, done.result.soft)
        self.changes.append(change)
        if matrices.larger_ones(data):  # the other folds' rows in it are no longer pruned
            shared = matrices.identity(data)[0]
            self._pruned = {key: one for key, one in self._pruned.items() if key[0] != shared}
        self._pruned[matrices.identity(data)] = change.after, matrices.all_of(data)
        self.loans.take(data, own)
        matrices.overwrite(data, own, change.after, change.soft)
        if not matrices.holds(_read(seam, call) or data, change.after, change.soft):
            raise ClspError(
                f"The adapter {adapter.name} hands over a copy of the host's candidates, so "
                "training would not see the pruning. Its `read` must return the host's own "
                "matrices."
            )
        mended = stale.prune_copies(change, data, call, self._repo.root, adapter.unread)
        warnings = (
            *done.result.warnings,
            *matrices.about_corrections(done.result.corrections, done.true_labels),
            *stale.pruned_copy_warnings(mended, adapter.name),
        )
        done = replace(done, result=replace(done.result, warnings=warnings))

        with self._names.hidden(), preserve_global_state():
            facts = {"repairs": repairs, "mended": mended, "data": facts, "soft": about_weights}
            record, lines = publish(self._state, done, self._repo, facts)
        for line in [*(self._supplying.notes if self._supplying and lines else ()), *lines]:
            say(line)
        return Pruning(change, record, call, lambda: _read(seam, call))

    def _run(self, data: TrainingSet) -> tuple[Run, dict[str, Any] | None]:
        """With what the record says about other data."""
        supplied = self._supplying.at_the_seam(data) if self._supplying else None
        with self._names.hidden(), preserve_global_state():
            if supplied:
                done = run(
                    supplied.data, self._settings, supplied.context, warnings=supplied.warnings
                )
            else:
                done = run(data, self._settings)
            matrices.require_same_rows(done.result.guarantee, done.true_labels)
            mixups.require_same_order(done.dataset, done.result)
        return done, supplied.facts if supplied else None


def _read(seam: Seam, call: Call) -> TrainingSet | None:
    data = seam.read(call)
    return None if data is None else matrices.narrowed(data)
