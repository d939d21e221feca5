"""Where extraction and search run, and what happens when a GPU fails."""

import gc
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any, TypeVar

from .errors import ClspError, first_line, say

T = TypeVar("T")

CPU = "cpu"


class Device:
    """The device of one run. It is chosen on first use, since even asking CUDA breaks forks."""

    def __init__(self, asked: str | None = None, hint: Any = None) -> None:
        """`asked` is the user's option, and `hint` the device that a host will train on."""
        self.asked = asked
        self._hint = (
            None if hint is None else f"cuda:{hint}" if isinstance(hint, int) else str(hint)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Another rank chooses for itself.
        return Device, (self.asked, self._hint)

    @cached_property
    def name(self) -> str:
        """As torch spells it: cpu, cuda:N or mps."""
        wanted = self.asked or self._hint
        if wanted == CPU or not (wanted or _may_have_gpu()):
            return CPU
        import torch

        if self.asked != "mps" and torch.cuda.is_available():
            return f"cuda:{self._cuda_index(torch)}"
        if self.asked in (None, "mps") and torch.backends.mps.is_available():
            return "mps"
        if self.asked:
            raise self._absent(torch)
        return CPU

    def require_present(self) -> None:
        """Refuse a device that the user named and that does not exist, without starting CUDA."""
        if self.asked in (None, CPU):
            return
        import torch

        if self.asked == "mps":
            present = torch.backends.mps.is_available()
        else:
            present = (_index_of(self.asked) or 0) < torch.cuda.device_count()
        if not present:
            raise self._absent(torch)

    def run(self, work: Callable[[str], T]) -> T:
        """Call `work(name)`. If a GPU that we chose fails, warn and call `work("cpu")`.

        Any exception counts, as GPUs fail in too many ways to list. A fault that was not the
        GPU's comes again on the CPU.
        """
        if (name := self.name) == CPU:
            return work(CPU)
        import torch

        try:
            with torch.cuda.device(name) if name.startswith("cuda") else nullcontext():
                return work(name)
        except ClspError:
            raise
        except Exception as error:
            if self.asked:
                raise ClspError(
                    f"The device {name} failed ({first_line(error)}). Choose another device, or "
                    "leave that option out, so that the CPU can take over."
                ) from error
            say(f"warning: {name} failed ({first_line(error)}), so the CPU takes over.")
            self.name = CPU
        finally:
            _free(torch, name)
        return work(CPU)

    def made_current(self) -> AbstractContextManager[Any]:
        """For a plugin that says just "cuda". CUDA starts only if its current GPU is another."""
        wanted = self.asked or self._hint or ""
        if wanted.startswith("cuda") or (not wanted and "torch" in sys.modules):
            import torch

            current = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
            if torch.cuda.device_count() > 1 and (index := self._cuda_index(torch)) != current:
                return torch.cuda.device(index)
        return nullcontext()

    def _cuda_index(self, torch: Any) -> int:
        choices = _index_of(self.asked), _index_of(self._hint), _used_by_host(torch)
        by_rank = int(os.environ.get("LOCAL_RANK") or 0) % max(torch.cuda.device_count(), 1)
        return next((index for index in choices if index is not None), by_rank)

    def _absent(self, torch: Any) -> ClspError:
        names = [CPU, *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        names += ["mps"] * torch.backends.mps.is_available()
        return ClspError(
            f"torch {torch.__version__} cannot use the device {self.asked} here. It finds "
            f"{', '.join(names)}. Choose another device, or leave that option out."
        )


def _may_have_gpu() -> bool:
    """Importing torch takes seconds, and is no use without a driver."""
    has_driver = any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
    return "torch" in sys.modules or has_driver or sys.platform == "darwin"


def _index_of(name: str | None) -> int | None:
    return int(name[len("cuda:") :]) if name and name.startswith("cuda:") else None


def _used_by_host(torch: Any) -> int | None:
    """Some scripts call set_device, and others only put their tensors on "cuda:N"."""
    if not torch.cuda.is_initialized():
        return None
    if current := torch.cuda.current_device():
        return current
    held = [torch.cuda.memory_allocated(index) for index in range(torch.cuda.device_count())]
    return held.index(max(held)) if any(held) else None


def _free(torch: Any, name: str) -> None:
    """Training comes next, perhaps in other processes."""
    gc.collect()
    with suppress(Exception):  # a GPU that has just failed may refuse this too
        if name == "mps":
            torch.mps.empty_cache()
        elif torch.cuda.is_initialized():
            with torch.cuda.device(name):
                torch.cuda.empty_cache()
