"""--clsp-data and --clsp-sets in a host: its readers, class counts and generators."""

from __future__ import annotations

import argparse
import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from ..._core.adapter import Adapter, TrainingSet
from ..._core.options import Settings
from ..._core.other_data import Detour, OtherData, Request
from ..._util.errors import ClspError
from .. import patching, reach
from ..detection import Repo
from ..names import RepoNames
from ..run_state import RunState
from . import readers
from .specs import SourceName

if TYPE_CHECKING:
    from .supply import Supplied, Supply
    from .vector_files import VectorFiles


class ModelOutputs:
    """The widths of all tables that modules return, until it is asked."""

    def __init__(self, torch: ModuleType) -> None:
        self._widths: list[int] = []
        self._hook = torch.nn.modules.module.register_module_forward_hook(self._note)

    def _note(self, _module: Any, _inputs: Any, output: Any) -> None:
        self._widths += [width for width in _widths(output) if width not in self._widths]

    def fault(self, classes: int) -> str | None:
        self._hook.remove()
        if classes in self._widths:
            return None
        widths = " or ".join(map(str, self._widths)) or "no"
        return (
            f"The data has {classes} classes, and the script's model has {widths} outputs. Add the "
            "place of its class count to the adapter's `other_data`."
        )


def _widths(output: Any) -> Iterator[int]:
    if isinstance(output, tuple | list | dict):
        for part in output.values() if isinstance(output, dict) else output:
            yield from _widths(part)
    elif getattr(output, "ndim", 0) == 2 and getattr(output, "requires_grad", False):
        yield output.shape[1]


def require_support(adapter: Adapter, settings: Settings) -> None:
    """Only reading a file tells whether it has feature vectors, which any adapter may take."""
    if settings.data and not SourceName.parse(settings.data).path.is_file():
        _require_other_data(adapter)


def _require_other_data(adapter: Adapter) -> None:
    if adapter.other_data is None:
        raise ClspError(
            f"The repo of the adapter {adapter.name} cannot take --clsp-data with images: the "
            "adapter has no `other_data` that says where its class count lives. Add one in a "
            "local adapter."
        )


class Supplying:
    def __init__(self, state: RunState, settings: Settings, repo: Repo, names: RepoNames) -> None:
        self._state, self._settings, self._repo, self._names = state, settings, repo, names
        self._declared = repo.adapter.other_data or OtherData()
        self._is_busy = False
        self._has_served_test_data = False
        self.notes: dict[str, None] = {}

    def attach(self) -> None:
        """Before the seams, so that those wrap what is made here."""
        declared = self._declared
        if self._settings.data:
            self._set_counts()
            wrapt.register_post_import_hook(self._forbid_downloads, "torchvision.datasets.utils")
            wrapt.register_post_import_hook(self._serve_vectors("loadmat"), "scipy.io")
            wrapt.register_post_import_hook(self._serve_vectors("load"), "numpy")
        for reader in (*readers.TORCHVISION, *declared.readers):
            self._once_defined(f"{reader}.__init__", self._feed)
        for detour in declared.detours:
            self._once_defined(detour.target, functools.partial(self._divert, detour))

    def at_the_seam(self, data: TrainingSet) -> Supplied:
        with self._own_work():
            return (self._vector_files or self._supply).at_the_seam(data)

    def watch_training(self, classes: int) -> Callable[[], str | None]:
        """Gives the check for the first backward pass, which says what is wrong."""
        outputs = ModelOutputs(sys.modules["torch"])
        own_test_set = (
            "The script did not load its test data through a reader that we know, so it would "
            "score on its own. Add that class to the `readers` of the adapter's `other_data`."
        )
        splits_itself = bool(self._vector_files)
        return lambda: (
            outputs.fault(classes)
            or (None if splits_itself or self._has_served_test_data else own_test_set)
        )

    @functools.cached_property
    def _supply(self) -> Supply:
        with self._own_work():
            from .supply import Supply

            if self._settings.data:
                _require_other_data(self._repo.adapter)
            supply = Supply(self._settings)
            if (supply.classes or sys.maxsize) < (least := self._declared.least_classes):
                raise ClspError(
                    f"The data has {supply.classes} classes, and this repo needs at least {least}"
                    f"{', for its top-5 accuracy' * (least == 5)}. Choose another repo."
                )
            return supply

    @functools.cached_property
    def _vector_files(self) -> VectorFiles | None:
        """None unless --clsp-data has feature vectors and no images."""
        if not self._settings.data or "_supply" in vars(self):
            return None
        with self._own_work():
            from .vector_files import VectorFiles
            from .vectors import read_vectors

            if data := read_vectors(self._settings):
                return VectorFiles(data)
            _require_other_data(self._repo.adapter)
            return None

    def _serve_vectors(self, function: str) -> Callable[[ModuleType], Any]:
        def load(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
            caller, name = patching.caller_of(inspect.currentframe()), next(iter(args), None)
            file = reach.file_of(caller) if caller and not self._is_busy else None
            is_data = isinstance(name, str | Path) and (
                function == "loadmat" or (Path(name).suffix == ".npz" and Path(name).exists())
            )
            if is_data and reach.is_repo_file(file, self._repo.root) and self._vector_files:
                return self._vector_files.instead_of(name, lambda: real(*args, **kwargs))
            return real(*args, **kwargs)

        return lambda module: wrapt.wrap_function_wrapper(module, function, load)

    @contextmanager
    def _own_work(self) -> Iterator[None]:
        """Here torchvision's readers are its own, and an error ends the run."""
        with self._names.hidden():
            from ..._util.isolation import preserve_global_state

            was_busy, self._is_busy = self._is_busy, True
            try:
                with preserve_global_state():
                    yield
            except ClspError as error:
                self._state.stop(str(error))
            finally:
                self._is_busy = was_busy

    def _once_defined(self, target: str, change: Callable[[Any, str, Any], None]) -> None:
        """Call `change` with the target's owner, name and value. A repo need not have them all."""
        name, _, path = target.partition(":")

        def hook(module: ModuleType) -> None:
            with suppress(AttributeError):
                change(*wrapt.resolve_path(module, path))

        patching.when_imported(name, self._repo.root, hook)

    def _set_counts(self) -> None:
        variables = defaultdict(list)
        for place in self._declared.class_count:
            owner, _, name = place.rpartition(".")
            if owner == "args":
                self._set_option(name)
            elif not place.startswith("__main__:"):
                variables[owner].append(name)
        rows = self._declared.row_counts

        def rewrite(target: str, _owner: Any, _name: str, function: Any) -> None:
            counts = rows.get(target, ())
            readers.rewrite(function, variables[target], counts, lambda: self._supply.classes)

        for target in [*variables, *rows]:
            self._once_defined(target, functools.partial(rewrite, target))

    def _set_option(self, name: str) -> None:
        def parse(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
            options, rest = real(*args, **kwargs)
            if hasattr(options, name) and not self._is_busy:
                setattr(options, name, self._supply.classes)
            return options, rest

        wrapt.wrap_function_wrapper(argparse.ArgumentParser, "parse_known_args", parse)

    def _forbid_downloads(self, module: ModuleType) -> None:
        def download(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
            if not self._is_busy:
                self._state.stop(
                    "The script wants to download a data set that --clsp-data cannot stand in "
                    "for. With its own arguments, choose CIFAR or one of the MNIST family."
                )
            return real(*args, **kwargs)

        wrapt.wrap_function_wrapper(module, "download_url", download)

    def _feed(self, owner: Any, name: str, real: Callable[..., None]) -> None:
        @functools.wraps(real)
        def init(reader: Any, *args: Any, **kwargs: Any) -> None:
            construct = functools.partial(real, reader, *args, **kwargs)
            if self._is_busy:
                construct()
            elif self._settings.data:
                self._give_other_data(reader, construct)
            else:
                self._watch_own_data(reader, construct)

        setattr(owner, name, init)

    def _give_other_data(self, reader: Any, construct: Callable[[], None]) -> None:
        supply, shape = self._supply, readers.shape_of(reader)
        with self._own_work():
            train, test = (supply.arrays(shape, train=train) for train in (True, False))
        readers.construct_from(reader, construct, train, test)
        vars(reader)["classes"] = supply.splits.train.classes.names
        self._has_served_test_data |= not reader.train
        for place in self._declared.class_count:
            if place.startswith("__main__:"):
                setattr(sys.modules["__main__"], place.partition(":")[2], supply.classes)

    def _watch_own_data(self, reader: Any, construct: Callable[[], None]) -> None:
        construct()
        if reader.train:
            supply = self._supply
            with self._own_work():
                cut = supply.adopt(*readers.held_by(reader))
            if cut:
                readers.construct_from(reader, construct, cut, cut)

    def _divert(self, detour: Detour, owner: Any, name: str, real: Callable[..., Any]) -> None:
        signature = inspect.signature(real)

        @functools.wraps(real, updated=())
        def diverted(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()

            def proceed(**changed: Any) -> Any:
                bound.arguments.update(changed)
                return real(*bound.args, **bound.kwargs)

            request = Request(
                arguments=bound.arguments,
                proceed=proceed,
                classes=self._supply.classes,
                labels=self._supply.host_labels,
                has_sets=self._supply.has_sets,
            )
            if detour.note:
                self.notes[detour.note] = None
            try:
                return detour.instead(request)
            except ClspError as error:
                self._state.stop(str(error))

        setattr(owner, name, diverted)
