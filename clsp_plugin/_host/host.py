"""Our side of one host process: its repairs, its seams, and the guard on its training."""

import functools
import inspect
import shlex
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import wrapt

from .._core.errors import ClspError, say
from .._core.options import Settings
from .._plugins.adapter import Call, Repair, Seam, TrainingSet
from . import detection, seeding
from .detection import Repo
from .ledger import Ledger
from .names import RepoNames
from .weights import WeightsFinder

_ADVICE = "Go back to the verified commit, or prune in your own code (docs/plugins.md)."


class Host:
    def __init__(
        self, ledger: Ledger, settings: Settings, repo: Repo | None, must_prune: bool
    ) -> None:
        self._ledger = ledger
        self._settings = settings
        self._repo = repo
        self._must_prune = must_prune
        self._repairs: list[Repair] = []
        self._pruned = False
        self._still_pruned: Callable[[], bool] = lambda: True

    def attach(self, repo: Repo) -> None:
        names = RepoNames(repo.root)
        sys.meta_path.insert(0, names)
        for repair in repo.adapter.repairs:
            wrapt.register_post_import_hook(functools.partial(self._repair, repair), repair.module)
        if pattern := repo.adapter.weights:
            finder = WeightsFinder(pattern, repo.root, self._settings.weights, self._ledger.stop)
            wrapt.register_post_import_hook(finder.install, "torch")
        # These fire between a module's last line and the `from ... import` that asked for it.
        for seam in repo.adapter.seams:
            hook = functools.partial(self._wrap, repo, names, seam)
            wrapt.register_post_import_hook(hook, seam.module)

    def guard_training(self, torch: ModuleType) -> None:
        """Stop a run that starts to train unpruned, not hours later when it ends."""
        self._mark_loader_workers(torch)
        if self._repo and self._repo.adapter.trains_before_loading:
            return
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            # The parent may have pruned and handed its dataset down.
            self._pruned = self._pruned or self._ledger.job_has_pruned()
            if not self._pruned:
                self._ledger.stop(f"Training began without pruning. {self._why_unpruned()}")
            if not self._still_pruned():
                self._ledger.stop(
                    "The script changed its candidate sets after they were pruned. Pass your own "
                    "sets with --clsp-candidates, or call prune_dataset after making them."
                )
            self._still_pruned = lambda: True  # later on, some methods add labels back
            if torch.autograd.backward is guarded:
                torch.autograd.backward = backward
            return backward(*args, **kwargs)

        torch.autograd.backward = guarded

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
                self._after_call(repo, names, seam, Call(seam.target, bound.arguments, result))
            return result

        setattr(parent, name, wrapper)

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
            self._prune(repo, names, data, lambda: seam.read(call))
        except ClspError as error:
            self._ledger.stop(str(error))
        except Exception as error:
            sys.stderr.write(traceback.format_exc())
            self._ledger.stop(f"Pruning crashed with {error!r}.")
        except BaseException as error:
            self._ledger.note("failed", f"Pruning was interrupted by {error!r}.")
            raise

    def _prune(
        self, repo: Repo, names: RepoNames, data: TrainingSet, reread: Callable[[], Any]
    ) -> None:
        with names.hidden():
            from .._core.isolation import undisturbed
            from .._pipeline.run import run
            from .matrices import holds, overwrite, require_same_rows, stays_within
            from .publishing import publish

            with undisturbed():
                done = run(data, self._settings)
                require_same_rows(done.result.guarantee, done.true_labels)
                overwrite(data, pruned := done.result.candidates)
                if not holds(reread(), pruned):
                    raise ClspError(
                        f"The adapter {repo.adapter.name} hands over a copy of the host's "
                        "candidates, so training would not see the pruning. Its `read` must "
                        "return the host's own matrices."
                    )
                repairs = [repair.name for repair in self._repairs if repair.in_effect()]
                lines = publish(self._ledger, done, repo, repairs)
        for line in lines:
            say(line)
        self._pruned = True
        self._still_pruned = lambda: stays_within(reread(), pruned)
        if self._settings.seed is not None:
            seeding.seed_training(self._settings.seed)


def _is_importing_main() -> bool:
    import multiprocessing

    return getattr(multiprocessing.current_process(), "_inheriting", False)
