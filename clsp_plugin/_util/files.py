"""Atomic writes, pickle-free reads and locks. Imported before a script starts: numpy comes late."""

from __future__ import annotations

import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import filelock
import platformdirs

from .errors import ClspError, say

if TYPE_CHECKING:
    from numpy.typing import NDArray


def cache_dir() -> Path:
    chosen = os.environ.get("CLSP_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("clsp-plugin")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the whole new one, even if we are killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    import numpy as np

    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, *names: str) -> dict[str, NDArray[Any]]:
    """Those of `names` that an .npz holds. The one array of an .npy gets the first name."""
    import numpy as np

    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {names[0]: loaded}
            return {name: loaded[name] for name in names if name in loaded}
    except OSError as error:
        raise ClspError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        ValueError,
        EOFError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ClspError(
            f"{path} is damaged, or is not an .npy or .npz file of plain arrays. "
            "Save it again with numpy.save or numpy.savez; pickled objects are never loaded."
        ) from error


def read_array(path: Path, name: str) -> NDArray[Any]:
    arrays = read_arrays(path, name)
    if name not in arrays:
        raise ClspError(f"{path} has no array called {name!r}. Save it under that name.")
    return arrays[name]


def _allowing_numpy_numbers(torch: Any) -> AbstractContextManager[Any]:
    """CIFAR-10N keeps numpy arrays in a .pt. Those of objects stay forbidden."""
    import numpy as np

    if torch.__version__ < "2.6":  # it compares as a version
        return nullcontext()
    rebuild = np.empty(0).__reduce__()[0]
    names = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    types = {type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}
    return torch.serialization.safe_globals([*names, np.ndarray, np.dtype, *types])


def read_torch(path: Path) -> Any:
    """Tensors and plain containers from torch.save. Anything that would run code is refused."""
    import torch

    try:
        with _allowing_numpy_numbers(torch):
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise ClspError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise ClspError(
            f"{path} is damaged, or holds more than tensors and plain containers. Save just the "
            "tensors with torch.save; pickled objects are never loaded."
        ) from error


@contextmanager
def file_lock(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Hold the lock `path`, which the system frees if we die. `waiting` is said if it is taken.

    Where there are no locks, as on some cluster filesystems, go on without: that only costs time.
    """
    lock = filelock.FileLock(path)
    if _can_lock(path.parent):
        with suppress(OSError):
            try:
                lock.acquire(timeout=1)
            except filelock.Timeout:
                if waiting:
                    say(waiting)
                lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _can_lock(folder: Path) -> bool:
    """Try a lock that nobody else has: some releases of filelock take any refusal for "busy"."""
    trial = folder / f".{uuid.uuid4().hex}.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(trial, timeout=0) as lock:
            # Newer releases fall back on a kind that a killed process would leave locked.
            return not isinstance(lock, filelock.SoftFileLock)
    except (OSError, NotImplementedError):
        return False
    finally:
        with suppress(OSError):
            trial.unlink()
