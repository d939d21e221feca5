"""Load the plugins once, ours like anyone's, and keep a broken one from harming the rest."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from .._util.errors import ClspError, suggest
from . import hookspecs
from .adapter import Adapter
from .options import BUILT_IN_STEP, CORE_OPTIONS, Door, Option, Settings, Settler

if TYPE_CHECKING:
    from .._data.extractor import Extractor


T = TypeVar("T")
Step = Callable[[Any], Any]
"""From a PartialLabelDataset to what a hook returned for it."""

# By module, so that the core imports none of them.
BUILT_IN = {
    BUILT_IN_STEP: "clsp_plugin._builtin.pruning.plugin",
    "zero_shot": "clsp_plugin._builtin.extractors.plugin",
    "_record": "clsp_plugin._record.options",
    "_host": "clsp_plugin._host.options",
}


@dataclass
class Registry:
    steps: dict[str, Step] = field(default_factory=dict)
    scorers: dict[str, Step] = field(default_factory=dict)
    feature_sources: dict[str, Step] = field(default_factory=dict)
    adapters: dict[str, Adapter] = field(default_factory=dict)
    extractors: dict[str, Callable[[str], Extractor]] = field(default_factory=dict)
    options: dict[str, Option] = field(default_factory=dict)
    settlers: dict[str, Settler] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each plugin that failed to load did."""
    local_file: tuple[str, str] | None = None
    """The path and SHA-256 of a plugin that is not installed."""
    local_adapters: list[Adapter] = field(default_factory=list)

    def add(self, name: str, plugin: object) -> None:
        """Take all that a plugin offers, or raise and take nothing."""
        offers = _offers_of(name, plugin)
        if taken := [
            key for kind, some in offers.items() for key in some.keys() & vars(self)[kind]
        ]:
            raise ClspError(f"another plugin already provides {', '.join(sorted(taken))}")
        for kind, some in offers.items():
            vars(self)[kind] |= some

    def override(self, local: Registry) -> None:
        """A local plugin may take the names of installed ones, but not those of our options."""
        if taken := local.options.keys() & built_in().options:
            raise ClspError(f"The option {min(taken)} of a local plugin is ours. Rename it.")
        for kind, some in vars(local).items():
            vars(self)[kind] = vars(self)[kind] | some if isinstance(some, dict) else some

    def settings(self, given: Mapping[str, Any], door: Door = Door.FLAG) -> Settings:
        """From keyword arguments, parsed flags or JSON."""
        return Settings(dict(self.options), [*self.settlers.values()], given, door)

    def flags(self, door: Door) -> dict[str, Option]:
        return {door.spelled(k): one for k, one in self.options.items() if door in one.doors}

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


def _offers_of(name: str, plugin: object) -> dict[str, dict[str, Any]]:
    """By the field of the Registry that they go into."""
    # A manager each: steps are called one by one, and a fault has a single owner.
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, name)
    manager.check_pending()
    hooks = manager.hook
    if not manager.get_hookcallers(plugin):
        raise ClspError("it implements no hook; mark its functions with @hookimpl")

    def offered(hook: Any, *parameters: str) -> dict[str, Callable[..., Any]]:
        def call(*values: Any) -> Any:
            return next(iter(hook(**dict(zip(parameters, values, strict=True)))), None)

        return {name: call} if hook.get_hookimpls() else {}

    steps = offered(hooks.preprocess_candidates, "dataset")
    scorers = offered(hooks.score_candidates, "dataset")
    options = [_usable(one) for group in hooks.register_options() for one in group]
    if name not in BUILT_IN and (steps or scorers):
        options = [replace(one, step=name) for one in options]
    return {
        "steps": steps,
        "scorers": scorers,
        "feature_sources": offered(hooks.compute_features, "dataset"),
        "adapters": {one.name: one for group in hooks.register_adapters() for one in group},
        "extractors": {k: v for group in hooks.register_extractors() for k, v in group.items()},
        "options": {one.name: one for one in options},
        "settlers": offered(hooks.settle_options, "values", "door"),
    }


def _usable(option: Any) -> Option:
    if not isinstance(option, Option):
        raise ClspError(f"register_options must return a list of Option, not of {type(option)}")
    is_taken = option.name == "help" or hasattr(Settings, option.name)
    if is_taken or not re.fullmatch("[a-z][a-z0-9_]*", option.name):
        raise ClspError(f"{option.name!r} cannot name an option; write it like mystep_depth")
    if option.is_switch and option.default:
        raise ClspError(f"no flag could turn {option.name} off; name the option for its opposite")
    return option


def with_our_plugins() -> Registry:
    registry = Registry(options={one.name: one for one in CORE_OPTIONS})
    for name, module in BUILT_IN.items():
        registry.add(name, importlib.import_module(module))
    return registry


@cache
def built_in() -> Registry:
    """Ours alone. `prune` uses these, so that no broken plugin can harm it."""
    return with_our_plugins()


@cache
def installed() -> Registry:
    registry = with_our_plugins()
    # By name, so that a clash always ends the same way.
    for point in sorted(entry_points(group=hookspecs.GROUP), key=lambda point: point.name):
        try:
            registry.add(point.name, point.load())
        except (Exception, SystemExit) as error:
            registry.broken[point.name] = f"{type(error).__name__}: {error}"
    return registry
