"""Repairs that several old repos need, for an adapter's `repairs`. None of them prunes."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import wrapt

from ._core.adapter import Repair

__all__ = [
    "CPU_STAND_INS",
    "NUMPY_ALIASES",
    "TENSORBOARD_LOGGER",
    "output_folder",
    "pickled_file",
    "silent_module",
    "stand_in_module",
    "undefined_name",
    "undefined_option",
]


def _restore_aliases(numpy: ModuleType) -> bool:
    aliases = {"int": int, "float": float, "Inf": float("inf")}
    missing = {name: value for name, value in aliases.items() if name not in vars(numpy)}
    vars(numpy).update(missing)
    return bool(missing)


NUMPY_ALIASES = Repair("np.int, np.float and np.Inf", "numpy", _restore_aliases)


def undefined_name(module: str, name: str, value: Any) -> Repair:
    """Define a name that a module lacks. For a name in the script itself, use "builtins"."""

    def define(found: ModuleType) -> bool:
        missing = name not in vars(found)
        vars(found).setdefault(name, value)
        return missing

    return Repair(f"undefined {name}", module, define)


def undefined_option(name: str, value: Any) -> Repair:
    """Give a value to an attribute of `args` that the script's parser does not define."""
    return Repair(
        f"undefined args.{name}", "argparse", lambda module: setattr(module.Namespace, name, value)
    )


class _Fallback:
    """An import finder and loader that tries the real module, then a stand-in."""

    def __init__(self, name: str, contents: dict[str, Any]) -> None:
        self._name, self._contents = name, contents
        self.used = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name == self._name else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.meta_path.remove(self)
        del sys.modules[self._name]
        try:
            importlib.import_module(self._name)
        except Exception:  # not only ImportError: abandoned packages break in many ways
            vars(module).update(self._contents)
            sys.modules[self._name] = module
            self.used = True


def stand_in_module(name: str, **contents: Any) -> Repair:
    """Provide a module with these contents if importing the real one fails."""
    finder = _Fallback(name, contents)
    return Repair(
        f"stand-in for {name}",
        "sys",
        lambda _: sys.meta_path.insert(0, finder),
        lambda: finder.used,
    )


class _Silent:
    """Takes any call, and does nothing."""

    def __getattr__(self, name: str) -> "_Silent":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: Any, **__: Any) -> "_Silent":
        return self

    __getitem__ = __setitem__ = __enter__ = __call__

    def __exit__(self, *_: Any) -> None:
        return None

    def __iter__(self) -> Iterator[Any]:
        return iter(())


def silent_module(name: str) -> Repair:
    """Let a logging or debugging module do nothing if importing the real one fails."""
    return stand_in_module(name, __getattr__=_Silent().__getattr__)


def output_folder(path: str) -> Repair:
    """Create a folder that the script writes to and does not make, relative to where it runs."""

    def create(_: ModuleType) -> bool:
        is_missing = not Path(path).is_dir()
        Path(path).mkdir(parents=True, exist_ok=True)
        return is_missing

    return Repair(f"the folder {path} is created", "sys", create)


def pickled_file(path: str) -> Repair:
    """Let torch.load unpickle this file, as it did before torch 2.6. That can run code.

    The path is relative to where the script runs. Its last part may be a pattern, like `*.pt`.
    """

    def load(real: Any, _: Any, args: Any, kwargs: Any) -> Any:
        file = args[0] if args else kwargs.get("f")
        name = file if isinstance(file, str | Path) else getattr(file, "name", "")
        asked, allowed = Path(str(name)), Path(path)
        is_named = asked.name == allowed.name or fnmatch(asked.name, allowed.name)
        is_it = is_named and asked.parent.resolve() == allowed.parent.resolve()
        return real(*args, **({"weights_only": False} if is_it else {}) | kwargs)

    return Repair(
        f"{path} is loaded with weights_only=False",
        "torch",
        lambda torch: wrapt.wrap_function_wrapper(torch, "load", load),
    )


class _ScalarLogger:
    """Keeps what would go to TensorBoard, in scalars.csv."""

    def __init__(self, logdir: str, *_: Any, **__: Any) -> None:
        self._file = Path(logdir, "scalars.csv")
        self._file.parent.mkdir(parents=True, exist_ok=True)

    def log_value(self, name: str, value: Any, step: int | None = None) -> None:
        with self._file.open("a") as file:
            file.write(f"{name},{step},{float(value)!r}\n")


TENSORBOARD_LOGGER = stand_in_module("tensorboard_logger", Logger=_ScalarLogger)


class _CpuStandIns:
    """Let code written for CUDA run where there is no GPU.

    Whether there is one is asked only when the host asks for CUDA. Asking sooner would fix the
    visible devices before the script has set CUDA_VISIBLE_DEVICES.
    """

    def install(self, torch: ModuleType) -> None:
        count_devices = torch.cuda.device_count
        self.no_gpu = functools.cache(lambda: count_devices() == 0)

        @functools.wraps(count_devices)
        def device_count() -> int:
            # Hosts start a process per device. We and torch must go on seeing the truth.
            caller = inspect.currentframe().f_back.f_globals.get("__name__", "")  # type: ignore[union-attr]
            return count_devices() or int(caller.partition(".")[0] not in ("torch", "clsp_plugin"))

        torch.cuda.device_count = device_count
        self._replace(torch.Tensor, "cuda", lambda real, tensor, *_, **__: tensor)
        self._replace(torch.cuda, "set_device", lambda *_, **__: None)
        self._replace(torch, "load", _load_on_cpu)
        self._replace(torch.nn.parallel.DistributedDataParallel, "__init__", _ddp_on_cpu)
        if torch.distributed.is_available():
            self._replace(torch.distributed, "init_process_group", _gloo_for_nccl)
        self._replace_to(torch.Tensor)

    def _replace(self, owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
        real = getattr(owner, name)

        @functools.wraps(real)
        def either(*args: Any, **kwargs: Any) -> Any:
            return stand_in(real, *args, **kwargs) if self.no_gpu() else real(*args, **kwargs)

        setattr(owner, name, either)

    def _replace_to(self, tensor_type: Any) -> None:
        real = tensor_type.to

        def to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            target = args[0] if args else None
            kind = target if isinstance(target, str) else getattr(target, "type", None)
            if isinstance(kind, str) and kind.startswith("cuda"):
                if self.no_gpu():
                    args = ("cpu", *args[1:])
                else:
                    tensor_type.to = real  # too hot a call to stay wrapped for nothing
            return real(tensor, *args, **kwargs)

        tensor_type.to = to


def _load_on_cpu(real: Any, file: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    wants_cuda = map_location is None or str(map_location).startswith("cuda")
    return real(file, "cpu" if wants_cuda else map_location, *args, **kwargs)


def _ddp_on_cpu(real: Any, wrapper: Any, module: Any, *_devices: Any, **kwargs: Any) -> None:
    real(wrapper, module, **kwargs | {"device_ids": None, "output_device": None})


def _gloo_for_nccl(real: Any, backend: Any = None, *args: Any, **kwargs: Any) -> Any:
    return real("gloo" if backend == "nccl" else backend, *args, **kwargs)


_cpu = _CpuStandIns()
CPU_STAND_INS = Repair("CPU for CUDA and nccl", "torch", _cpu.install, lambda: _cpu.no_gpu())
