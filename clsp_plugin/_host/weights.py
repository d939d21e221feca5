"""Find the weights that a repo loads and does not ship."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn


@dataclass(frozen=True)
class WeightsFinder:
    pattern: str
    root: Path
    given: Path | None
    stop: Callable[[str], NoReturn]
    is_needed: bool
    """False if the repo's generator is skipped."""

    def install(self, torch: ModuleType) -> None:
        load = torch.load

        @functools.wraps(load)
        def redirected(f: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(f, str | os.PathLike) and Path(f).match(self.pattern):
                if not self.is_needed:
                    return {}
                f = self._find(Path(f))
            return load(f, *args, **kwargs)

        vars(torch)["load"] = redirected

    def _find(self, asked: Path) -> Path:
        # One repo asks for a path in its author's home folder.
        in_repo = self.root.joinpath(*asked.parts[-len(Path(self.pattern).parts) :])
        if self.given is None:
            places = [asked, in_repo]
            fix = f"Put it at {in_repo}, or name the file or its folder with --clsp-weights."
        else:
            places = [
                self.given,
                self.given / asked.parent.name / asked.name,
                self.given / asked.name,
            ]
            fix = f"It is not in {self.given}, which --clsp-weights names."
        for place in places:
            if os.path.isfile(place):  # noqa: PTH113 - Path.is_file raises in a forbidden folder
                return place
        self.stop(f"The repo draws its candidates with {asked.name}, which it does not ship. {fix}")
