"""Our side of one host process: its repairs, its seams, and the guard on its training."""

import functools
import inspect
import shlex
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import wrapt

from .._core.errors import ClspError, say
from .._core.options import Settings
from .._plugins.adapter import Call, Repair, Seam, TrainingSet
from . import detection, in_script, seeding
from .detection import Repo
from .guard import Guard, Pruning
from .ledger import Ledger
from .names import RepoNames
from .supplying import Supplying
from .weights import WeightsFinder

_ADVICE = "Go back to the verified commit, or let `clsp adapt` write an adapter for this code."


class Host:
    def __init__(
        self, ledger: Ledger, settings: Settings, repo: Repo | None, must_prune: bool
    ) -> None:
        self._ledger = ledger
        self._settings = settings
        self._repo = repo
        self._must_prune = must_prune
        self._repairs: list[Repair] = []
        self._guard = Guard(ledger, repo, self._why_unpruned)
        self._supplying: Supplying | None = None

    def attach(self, repo: Repo) -> None:
        names = RepoNames(repo.root)
        sys.meta_path.insert(0, names)
        for repair in repo.adapter.repairs:
            wrapt.register_post_import_hook(functools.partial(self._repair, repair), repair.module)
        if self._settings.data or self._settings.sets:
            self._supplying = Supplying(self._ledger, self._settings, repo, names)
            self._supplying.attach()
        if pattern := repo.adapter.weights:
            is_needed = not (self._supplying and repo.adapter.other_data)
            given, stop = self._settings.weights, self._ledger.stop
            finder = WeightsFinder(pattern, repo.root, given, stop, is_needed)
            wrapt.register_post_import_hook(finder.install, "torch")
        script, in_the_script = Path(self._ledger.script or ""), []
        for seam in repo.adapter.seams:
            hook: Callable[[Any], None] = functools.partial(self._wrap, repo, names, seam)
            file = repo.root / f"{seam.module.replace('.', '/')}.py"
            if seam.module == "__main__" or file == script:
                in_the_script.append((seam.target.partition(":")[2].partition(".")[0], hook))
            if seam.module != "__main__":
                # This fires between a module's last line and the `from ... import` that asked.
                wrapt.register_post_import_hook(hook, seam.module)
        if in_the_script and script.is_relative_to(repo.root):
            in_script.when_defined(script, in_the_script)

    def guard_training(self, torch: ModuleType) -> None:
        self._mark_loader_workers(torch)
        self._guard.install(torch)

    def _why_unpruned(self) -> str:
        if self._repo is None:
            return detection.unknown_repo(Path(sys.path[0]).resolve(), self._settings.adapter)
        targets = ", ".join(seam.target for seam in self._repo.adapter.seams)
        return f"The script never got its training data from any of {targets}. {_ADVICE}"

    def _mark_loader_workers(self, torch: ModuleType) -> None:
        """A spawned loader worker runs the script's top level again, then uses the parent's
        dataset. Tell it so, or it would prune a set that nobody reads, every epoch."""

        def marked(start: Callable[..., None], _: Any, args: Any, kwargs: Any) -> None:
            self._ledger.loader_worker = True
            self._ledger.export()
            try:
                start(*args, **kwargs)
            finally:
                self._ledger.loader_worker = False
                self._ledger.export()

        module = torch.utils.data.dataloader
        wrapt.wrap_function_wrapper(module, "_MultiProcessingDataLoaderIter.__init__", marked)

    def _repair(self, repair: Repair, module: ModuleType) -> None:
        if repair.apply(module) is not False:
            self._repairs.append(repair)

    def _wrap(self, repo: Repo, names: RepoNames, seam: Seam, module: ModuleType) -> None:
        if not Path(module.__file__ or "").resolve().is_relative_to(repo.root):
            return
        if self._must_prune:
            self._ledger.note("started", shlex.join(self._ledger.command[1:]))
        try:
            parent, name, function = wrapt.resolve_path(module, seam.target.partition(":")[2])
        except AttributeError:
            self._misfit(repo, seam, "it does not exist")
        method, function = function, getattr(function, "__func__", function)
        signature = inspect.signature(function)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            found = ", ".join(signature.parameters)
            if seam.parameters and found.replace(" ", "") != seam.parameters.replace(" ", ""):
                self._misfit(repo, seam, f"its signature is ({found}), not ({seam.parameters})")
            result = function(*args, **kwargs)
            if not (self._ledger.loader_worker and _is_importing_main()):
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                caller = sys._getframe(1)  # noqa: SLF001
                variables = caller.f_globals | dict(caller.f_locals)
                call = Call(seam.target, bound.arguments, result, variables)
                self._after_call(repo, names, seam, call)
            return result

        decorate: Any = type(method) if isinstance(method, staticmethod | classmethod) else None
        setattr(parent, name, decorate(wrapper) if decorate else wrapper)

    def _misfit(self, repo: Repo, seam: Seam, reason: str) -> NoReturn:
        expected = f"what the adapter {repo.adapter.name} expects"
        self._ledger.stop(f"{seam.target} is not {expected}: {reason}. {_ADVICE}")

    def _after_call(self, repo: Repo, names: RepoNames, seam: Seam, call: Call) -> None:
        from .matrices import check_matrices

        try:
            data = seam.read(call)
            if data is None:
                return
            check_matrices(data)
        except Exception as error:
            reason = str(error) if isinstance(error, ClspError) else f"reading it gave {error!r}"
            self._misfit(repo, seam, reason)
        try:
            self._prune(repo, names, data, seam, call)
        except ClspError as error:
            self._ledger.stop(str(error))
        except Exception as error:
            sys.stderr.write(traceback.format_exc())
            self._ledger.stop(f"Pruning crashed with {error!r}.")
        except BaseException as error:
            self._ledger.note("failed", f"Pruning was interrupted by {error!r}.")
            raise

    def _prune(
        self, repo: Repo, names: RepoNames, data: TrainingSet, seam: Seam, call: Call
    ) -> None:
        supplying = self._supplying
        supplied = supplying.at_the_seam(data) if supplying else None
        with names.hidden():
            from .._core.inputs import as_labels
            from .._core.isolation import undisturbed
            from .._pipeline.run import run
            from . import matrices, stale
            from .publishing import publish

            with undisturbed():
                if supplied:
                    ours, context = supplied.data, supplied.context
                    done = run(ours, self._settings, context, warnings=supplied.warnings)
                else:
                    done = run(data, self._settings)
                matrices.require_same_rows(done.result.guarantee, done.true_labels)

        # The host's own sets and labels: the run's may have come from elsewhere.
        own = matrices.own_sets(data)
        labels = None if data.true_labels is None else as_labels(data.true_labels, own.shape)
        change = stale.Change(own, done.result.after, labels)
        matrices.overwrite(data, change.before, change.after)
        if not matrices.holds(seam.read(call) or data, change.after):
            raise ClspError(
                f"The adapter {repo.adapter.name} hands over a copy of the host's candidates, so "
                "training would not see the pruning. Its `read` must return the host's own "
                "matrices."
            )
        mended = stale.mend(change, call, repo.root, repo.adapter.unread)
        warnings = (
            *done.result.warnings,
            *matrices.about_corrections(done.result.corrections, done.true_labels),
            *stale.about_mended(mended, repo.adapter.name),
        )
        done = replace(done, result=replace(done.result, warnings=warnings))

        with names.hidden(), undisturbed():
            repairs = [repair.name for repair in self._repairs if repair.in_effect()]
            facts = {"repairs": repairs, "mended": mended, "data": supplied and supplied.facts}
            record, lines = publish(self._ledger, done, repo, facts)
        for line in [*(supplying.notes if supplying and lines else ()), *lines]:
            say(line)
        if supplying and self._settings.data:
            self._guard.also_check(supplying.watch_training(own.shape[1]))
        self._guard.expect(Pruning(change, record, seam, call))
        if self._settings.seed is not None:
            seeding.seed_training(self._settings.seed)


def _is_importing_main() -> bool:
    import multiprocessing

    return getattr(multiprocessing.current_process(), "_inheriting", False)
