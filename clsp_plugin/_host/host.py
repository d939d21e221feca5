"""Our side of one host process: its repairs, its seams, and the guard on its training."""

import functools
import inspect
import os
import shlex
import sys
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import wrapt

from .._core.adapter import Call, Repair, Seam
from .._core.options import Settings
from .._util.errors import ClspError, say
from . import compared, detection, patching, reach, seeding
from .detection import Repo
from .guard import Guard
from .names import RepoNames
from .other_data.patches import Supplying
from .run_state import RunState
from .set_caches import SetCaches
from .steps import Step, before_each_step
from .weights import WeightsFinder

if TYPE_CHECKING:
    from .handover import Handover

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_ADVICE = "Go back to the verified commit, or let `clsp adapt` write an adapter for this code."


class Host:
    def __init__(
        self, state: RunState, settings: Settings, repo: Repo | None, must_prune: bool
    ) -> None:
        self._state = state
        self._settings = settings
        self._repo = repo
        self._must_prune = must_prune
        self._repairs: list[Repair] = []
        self._guard = Guard(state, repo, self._why_unpruned, settings.method == "none")
        self._caches = SetCaches()
        self._handover: Handover | None = None
        self._supplying: Supplying | None = None
        self._visible_gpus: str | None = None
        """Those that were visible when pruning started CUDA, until the first training step."""

    def attach(self, repo: Repo) -> None:
        names = RepoNames(repo.root)
        sys.meta_path.insert(0, names)
        self._caches.watch()
        for repair in repo.adapter.repairs:
            wrapt.register_post_import_hook(functools.partial(self._repair, repair), repair.module)
        if self._settings.data or self._settings.sets:
            self._supplying = Supplying(self._state, self._settings, repo, names)
            self._supplying.attach()
        if pattern := repo.adapter.weights:
            is_needed = not (self._supplying and repo.adapter.other_data)
            given, stop = self._settings.weights, self._state.stop
            finder = WeightsFinder(pattern, repo.root, given, stop, is_needed)
            wrapt.register_post_import_hook(finder.install, "torch")
        script, in_the_script = Path(self._state.script or ""), []
        for seam in repo.adapter.seams:
            hook: Callable[[Any], None] = functools.partial(self._wrap, repo, names, seam)
            file = repo.root / f"{seam.module.replace('.', '/')}.py"
            if seam.module == "__main__" or file == script:
                in_the_script.append((seam.target.partition(":")[2].partition(".")[0], hook))
            if seam.module != "__main__":
                patching.when_imported(seam.module, repo.root, hook)
        if in_the_script and script.is_relative_to(repo.root):
            patching.when_defined(script, in_the_script)

    def guard_training(self, torch: ModuleType) -> None:
        self._mark_loader_workers(torch)
        before_each_step(torch, self._before_step)

    def _before_step(self, step: Step) -> None:
        self._caches.move_aside()
        self._guard.check(step)
        visible, self._visible_gpus = self._visible_gpus, None
        if visible is not None and visible != _visible_gpus():
            say(
                f"warning: the script changed {_VISIBLE} after pruning had started CUDA, which is "
                "too late to choose its GPUs. Set the variable in the shell, or pass "
                "--clsp-device cpu."
            )

    def _why_unpruned(self) -> str:
        if self._repo is None:
            return detection.unknown_repo(Path(sys.path[0]).resolve(), self._settings.adapter)
        targets = ", ".join(seam.target for seam in self._repo.adapter.seams)
        return f"The script never got its training data from any of {targets}. {_ADVICE}"

    def _mark_loader_workers(self, torch: ModuleType) -> None:
        """A spawned loader worker runs the script's top level again, then uses the parent's
        dataset. Tell it so, or it would prune a set that nobody reads, every epoch."""

        def marked(start: Callable[..., None], _: Any, args: Any, kwargs: Any) -> None:
            self._state.loader_worker = True
            self._state.export()
            try:
                start(*args, **kwargs)
            finally:
                self._state.loader_worker = False
                self._state.export()

        module = torch.utils.data.dataloader
        wrapt.wrap_function_wrapper(module, "_MultiProcessingDataLoaderIter.__init__", marked)

    def _repair(self, repair: Repair, module: ModuleType) -> None:
        if repair.apply(module) is not False:
            self._repairs.append(repair)

    def _wrap(self, repo: Repo, names: RepoNames, seam: Seam, module: ModuleType) -> None:
        if self._must_prune:
            self._state.note("started", shlex.join(self._state.command[1:]))
        try:
            found = wrapt.resolve_path(module, seam.target.partition(":")[2])
        except AttributeError:
            self._misfit(repo, seam, "it does not exist")
        patching.wrap(*found, functools.partial(self._wrapper, repo, names, seam))

    def _wrapper(
        self, repo: Repo, names: RepoNames, seam: Seam, function: Callable[..., Any]
    ) -> Callable[..., Any]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            found = ", ".join(signature.parameters)
            if seam.parameters and found.replace(" ", "") != seam.parameters.replace(" ", ""):
                self._misfit(repo, seam, f"its signature is ({found}), not ({seam.parameters})")
            caller = patching.caller_of(inspect.currentframe())
            if self._is_idle(repo, seam, caller):
                return function(*args, **kwargs)
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            with self._handover.loans.returned() if self._handover else nullcontext():
                result = function(*args, **kwargs) if seam.when == "after" else None
                variables, line = patching.variables_of(caller), patching.line_of(caller)
                call = Call(seam.target, dict(bound.arguments), result, variables, line)
                bound.arguments.update(self._at_seam(repo, names, seam, call).arguments)
            del caller, variables, call  # training may free what they hold
            return result if seam.when == "after" else function(*bound.args, **bound.kwargs)

        return wrapper

    def _is_idle(self, repo: Repo, seam: Seam, caller: FrameType | None) -> bool:
        if self._state.loader_worker and _is_importing_main():
            return True
        is_in_library = seam.module.partition(".")[0] in patching.LIBRARIES
        return is_in_library and not (
            caller and reach.is_repo_file(reach.file_of(caller), repo.root)
        )

    def _misfit(self, repo: Repo, seam: Seam, reason: str) -> NoReturn:
        expected = f"what the adapter {repo.adapter.name} expects"
        self._state.stop(f"{seam.target} is not {expected}: {reason}. {_ADVICE}")

    def _at_seam(self, repo: Repo, names: RepoNames, seam: Seam, call: Call) -> Call:
        """Prune, and give the call with the arguments that the function is to get."""
        with names.hidden():
            from .handover import Handover

        self._handover = handover = self._handover or Handover(
            self._state, self._settings, repo, names, self._supplying
        )
        try:
            data, call = handover.take(seam, call)
        except Exception as error:
            reason = str(error) if isinstance(error, ClspError) else f"reading it gave {error!r}"
            self._misfit(repo, seam, reason)
        if data is None:
            return call
        had_cuda = _has_started_cuda()
        try:
            repairs = [repair.name for repair in self._repairs if repair.in_effect()]
            pruning = handover.prune(data, seam, call, repairs)
        except ClspError as error:
            self._state.stop(str(error))
        except Exception as error:
            sys.stderr.write(traceback.format_exc())
            self._state.stop(f"Pruning crashed with {error!r}.")
        except BaseException as error:
            self._state.note("failed", f"Pruning was interrupted by {error!r}.")
            raise
        if self._supplying and self._settings.data and "torch" in sys.modules:
            self._guard.also_check(self._supplying.watch_training(pruning.change.after.shape[1]))
        if _has_started_cuda() and not had_cuda:
            self._visible_gpus = _visible_gpus()
        self._guard.expect(pruning)
        self._caches.expect(pruning)
        compared.on_pruning(pruning.record, pruning.change.before)
        if self._settings.seed is not None:
            seeding.seed_training(self._settings.seed, len(handover.changes) - 1)
        return call


def _visible_gpus() -> str:
    return os.environ.get(_VISIBLE, "all")


def _has_started_cuda() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def _is_importing_main() -> bool:
    import multiprocessing

    return getattr(multiprocessing.current_process(), "_inheriting", False)
