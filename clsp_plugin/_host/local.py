"""A plugin that is not installed: the file that --clsp-adapter names, or a clsp_adapter.py."""

import hashlib
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from .._core.registry import Registry, installed
from .._util.errors import ClspError

FILE_NAME = "clsp_adapter.py"


def is_file_name(adapter: str | None) -> bool:
    return adapter is not None and adapter.endswith(".py")


def find(folders: Sequence[Path], adapter: str | None) -> Path | None:
    """`adapter` is the option's value."""
    if adapter and is_file_name(adapter):
        if not Path(adapter).is_file():
            raise ClspError(f"{adapter} does not exist. Correct the path given for adapter.")
        return Path(adapter).resolve()
    return next((f.resolve() for folder in folders if (f := folder / FILE_NAME).is_file()), None)


def read(file: Path) -> Registry:
    """What the file offers. Its step, if it has one, is named like the file."""
    source, registry = file.read_bytes(), Registry()
    module = ModuleType(Path(FILE_NAME).stem)
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    try:
        # Not an import, so that the hash is that of what ran, and no bytecode lands in the repo.
        exec(compile(source, file, "exec"), vars(module))
        registry.add(file.stem, module)
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        place = f", line {lines[-1]}" if lines else ""
        raise ClspError(
            f"{file}{place} failed to load ({type(error).__name__}: {error}). Fix or remove it."
        ) from error
    registry.local_file = str(file), hashlib.sha256(source).hexdigest()
    registry.local_adapters = list(registry.adapters.values())
    return registry


def load(folders: Sequence[Path], adapter: str | None, inherited: str | None = None) -> None:
    """Add a run's local plugin to the installed ones, whose names it may take over."""
    if file := find(folders, adapter) or (inherited and Path(inherited)):
        installed().override(read(file))


def for_the_record() -> dict[str, str] | None:
    file = installed().local_file
    return {"path": file[0], "sha256": file[1]} if file else None
