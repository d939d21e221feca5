"""Keep a repo's top-level names apart from installed packages of the same name."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


def _is_under(module: ModuleType, root: Path, name: str) -> bool:
    places = [*(vars(module).get("__path__") or ()), vars(module).get("__file__") or ""]
    return any(Path(place).resolve() in (root / name, root / f"{name}.py") for place in places)


class RepoNames:
    """An import finder for folders without __init__.py, which lose to any installed package."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders = {file.parent.name for file in root.glob("*/*.py")}
        self._names = self._folders | {file.stem for file in root.glob("*.py")}

    def _is_root(self, entry: str) -> bool:
        return Path(entry).resolve() == self._root

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        folder = self._root / name
        if name not in self._folders or name in sys.stdlib_module_names:
            return None
        if (folder / "__init__.py").exists() or (self._root / f"{name}.py").exists():
            return None
        if not any(map(self._is_root, sys.path)):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        return spec

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Let libraries import their `datasets` or `utils`, not the host's, for a while."""
        path, loaded = sys.path[:], set(sys.modules)
        hosts = {n for n in self._names & loaded if _is_under(sys.modules[n], self._root, n)}
        put_away = _take_modules(hosts)
        sys.path[:] = [entry for entry in path if not self._is_root(entry)]
        try:
            yield
        finally:
            sys.path[:] = path
            _take_modules(hosts | (self._names - loaded))
            sys.modules.update(put_away)


def _take_modules(top_names: set[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in top_names]
    return {name: sys.modules.pop(name) for name in names}
