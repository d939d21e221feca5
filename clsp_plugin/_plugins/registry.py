"""Load the installed plugins once, and keep a broken one from harming the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

import pluggy

from .._core.errors import ClspError, suggest
from .._core.options import BUILT_IN_STEP
from .._features.extractor import Extractor
from . import hookspecs
from .adapter import Adapter

T = TypeVar("T")
Step = Callable[[Any], Any]
"""From a PartialLabelDataset to what a hook returned for it."""


@dataclass
class Registry:
    steps: dict[str, Step] = field(default_factory=dict)
    scorers: dict[str, Step] = field(default_factory=dict)
    adapters: dict[str, Adapter] = field(default_factory=dict)
    extractors: dict[str, Callable[[str], Extractor]] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each plugin that failed to load did."""
    local_file: tuple[str, str] | None = None
    """The path and SHA-256 of a plugin that is not installed."""
    local_adapters: list[Adapter] = field(default_factory=list)

    def add(self, name: str, plugin: object) -> None:
        """Take all that a plugin offers, or raise and take nothing."""
        # A manager each: steps are called one by one, and a fault has a single owner.
        manager = pluggy.PluginManager(hookspecs.GROUP)
        manager.add_hookspecs(hookspecs)
        manager.register(plugin, name)
        manager.check_pending()
        hooks = manager.hook
        if not manager.get_hookcallers(plugin):
            raise ClspError("it implements no hook; mark its functions with @hookimpl")

        def offered(hook: Any) -> dict[str, Step]:
            def call(dataset: Any) -> Any:
                return next(iter(hook(dataset=dataset)), None)

            return {name: call} if hook.get_hookimpls() else {}

        steps, scorers = offered(hooks.preprocess_candidates), offered(hooks.score_candidates)
        adapters = {one.name: one for group in hooks.register_adapters() for one in group}
        extractors = {k: v for group in hooks.register_extractors() for k, v in group.items()}
        if taken := (
            steps.keys() & self.steps
            or scorers.keys() & self.scorers
            or adapters.keys() & self.adapters
            or extractors.keys() & self.extractors
        ):
            raise ClspError(f"another plugin already provides {', '.join(sorted(taken))}")
        self.steps |= steps
        self.scorers |= scorers
        self.adapters |= adapters
        self.extractors |= extractors

    def override(self, local: "Registry") -> None:
        self.steps |= local.steps
        self.scorers |= local.scorers
        self.adapters |= local.adapters
        self.extractors |= local.extractors
        self.local_file, self.local_adapters = local.local_file, local.local_adapters

    def step(self, name: str) -> Step:
        return self._find("pruning step", name, self.steps)

    def steps_of(self, plugins: Sequence[str]) -> list[tuple[str, Step]]:
        """Plugins that only give scores need the built-in step, named or not."""
        only_score = self.scorers.keys() - self.steps.keys()
        names = [name for name in plugins if name not in only_score]
        if BUILT_IN_STEP not in names and (not names or len(names) < len(plugins)):
            names.append(BUILT_IN_STEP)
        return [(name, self.step(name)) for name in names]

    def adapter(self, name: str) -> Adapter:
        return self._find("adapter", name, self.adapters)

    def extractor(self, name: str) -> Extractor:
        family = re.split("[:@]", name)[0]
        factory = self._find("extractor", family, self.extractors)
        return factory(name.removeprefix(family).removeprefix(":"))

    def _find(self, kind: str, name: str, known: Mapping[str, T]) -> T:
        if name in known:
            return known[name]
        if name in self.broken:
            raise ClspError(f"{self.describe_broken(name)} Fix or reinstall it.")
        raise ClspError(f"No installed {kind} is called {name!r}. {suggest(name, known)}")

    def describe_broken(self, name: str) -> str:
        return f"The plugin {name!r} failed to load ({self.broken[name]})."


@cache
def installed() -> Registry:
    registry = Registry()
    points = entry_points(group=hookspecs.GROUP)
    # The built-in plugin first, and the rest by name, so that a clash always ends the same way.
    for point in sorted(points, key=lambda point: (point.name != BUILT_IN_STEP, point.name)):
        try:
            registry.add(point.name, point.load())
        except (Exception, SystemExit) as error:
            registry.broken[point.name] = f"{type(error).__name__}: {error}"
    return registry
