"""How a plugin declares an option, and the settings of a run. Without numpy.

The keyword arguments, the flags, their checks, the warnings about options without effect, the
record's settings and the result cache's key all follow from these declarations.
"""

import enum
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from .._util import checks
from .._util.errors import ClspError, suggest

BUILT_IN_STEP = "clsp"
PRUNING_METHODS = ("auto", "vote")


class Door(enum.Enum):
    """The ways into a run."""

    PRUNE = "prune()"
    PRUNE_DATASET = "prune_dataset()"
    COMMAND = "`clsp prune`"
    FLAG = "a script run with --clsp"

    def spelled(self, option: str) -> str:
        """As a user types it here."""
        prefix = {Door.COMMAND: "--", Door.FLAG: "--clsp-"}.get(self)
        return checks.flag_of(option, prefix) if prefix else option


# prune() takes arrays, runs the built-in step and writes nothing.
ALL_BUT_PRUNE = (Door.PRUNE_DATASET, Door.COMMAND, Door.FLAG)


@dataclass(frozen=True)
class Option:
    """An option of a plugin: `my_depth=` in Python, and `--clsp-my-depth` on the flag.

    A step reads its value as `dataset.settings.my_depth`.
    """

    name: str
    default: Any = None
    help: str = ""
    _: KW_ONLY
    type: Callable[[str], Any] | None = None
    """From the text on a command line to a number, a string or a Path. By default it is the
    default's type, or else str. `bool` makes a switch, which takes no value."""
    metavar: str = "VALUE"
    check: checks.Check | None = None
    """From the name as it was typed and a value, to that value in its standard form. Raises if
    it is bad."""

    # The rest is for our own options, and may change between releases.
    doors: Collection[Door] = tuple(Door)
    affects_result: bool = True
    """If so, it is part of the result cache's key. Say False only if that key already covers its
    effect, through the features, the sets or the side information."""
    methods: Collection[str] | None = PRUNING_METHODS
    """Those with which it has an effect. None for all, and then it is no option of pruning."""
    needs: str | None = None
    """An option without which it has no effect."""
    replaced_by: str | None = None
    """An option beside which it has no effect."""
    repeats: bool = False
    """It may be given several times, and its value is then a list."""
    step: str | None = None
    """The plugin that must be named for it to have an effect."""

    @property
    def parse(self) -> Callable[[str], Any]:
        of_default = Path if isinstance(self.default, Path) else type(self.default)
        return self.type or (str if self.default is None else of_default)

    @property
    def is_switch(self) -> bool:
        return self.parse is bool

    def checked(self, value: Any, door: Door) -> Any:
        return (self.check or checks.of_type(self.parse))(door.spelled(self.name), value)

    def as_argument(self) -> dict[str, Any]:
        """For argparse's add_argument."""
        text = self.help.replace("%", "%%")
        if self.is_switch:
            return {"action": "store_const", "const": True, "help": text}
        action = "append" if self.repeats else "store"
        return {"action": action, "type": self.parse, "metavar": self.metavar, "help": text}


Settler = Callable[[dict[str, Any], Door], None]
"""A plugin's `settle_options`."""


class Settings:
    """A value for every option of every plugin, as read-only attributes."""

    def __init__(
        self,
        options: Mapping[str, Option],
        settlers: Sequence[Settler],
        given: Mapping[str, Any],
        door: Door,
    ) -> None:
        """In `given`, None stands for the default."""
        for name in given:
            if name not in options:
                known = [one.name for one in options.values() if door in one.doors]
                raise ClspError(f"Unknown option {name!r}. {suggest(name, known)}")
            if door not in (doors := options[name].doors):
                places = " or ".join(one.value for one in doors)
                raise ClspError(f"{door.spelled(name)} only applies to {places}.")
        given = {k: options[k].checked(v, door) for k, v in given.items() if v is not None}
        values = {name: one.default for name, one in options.items()} | given
        for settle in settlers:
            settle(values, door)
        vars(self).update(values, _options=options, _settlers=settlers, _given=given, _door=door)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"No plugin has an option called {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("The settings are read-only.")

    def replace(self, **changes: Any) -> "Settings":
        return Settings(self._options, self._settlers, self._given | changes, self._door)

    def spelled(self, name: str) -> str:
        """An option's name for a message: as the user of this run types it."""
        return self._door.spelled(name)

    def was_given(self, name: str) -> bool:
        return name in self._given

    @property
    def prunes(self) -> bool:
        return self.method in PRUNING_METHODS

    def without_effect(self) -> list[str]:
        """A warning for each option that was set and does nothing in this run."""
        defaults = Settings(self._options, self._settlers, {"method": self.method}, self._door)
        found = []
        for name, option in self._options.items():
            value, default = getattr(self, name), getattr(defaults, name)
            if value is None or (default is not None and value == default):
                continue
            if option.methods and self.method not in option.methods:
                when = f"with the method {self.method}"
            elif option.needs and getattr(self, option.needs) is None:
                when = f"without {self.spelled(option.needs)}"
            elif option.replaced_by and getattr(self, option.replaced_by) is not None:
                when = f"beside {self.spelled(option.replaced_by)}"
            elif option.step and option.step not in self.plugins:
                when = f"unless {self.spelled('plugins')} has {option.step}"
            else:
                continue
            found.append(f"The option {self.spelled(name)} has no effect {when}.")
        return found

    def files(self) -> list[tuple[str, Path]]:
        """Those to read, each with its option."""
        return [
            (name, one)
            for name, value in self._given.items()
            for one in (value if isinstance(value, tuple) else [value])
            if isinstance(one, Path) and name != "out"
        ]

    def affecting_the_result(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name, option in self._options.items()
            if option.affects_result and option.step in (None, *self.plugins)
        }

    def for_the_record(self) -> dict[str, Any]:
        """As JSON values. Data that was passed in Python stands as "given"."""
        return {name: _plain(getattr(self, name)) for name in self._options}


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple) and all(isinstance(one, str | Path) for one in value):
        return list(map(str, value))
    return str(value) if isinstance(value, Path) else "given"


CORE_OPTIONS = [
    Option(
        "plugins",
        (BUILT_IN_STEP,),
        "the pruning steps, in order, and any plugins that give scores (default clsp)",
        type=lambda text: checks.as_names("plugins", text),
        metavar="A,B",
        check=checks.as_plugins,
        doors=ALL_BUT_PRUNE,
        affects_result=False,
    ),
    Option(
        "device",
        None,
        "where extraction and search run: cpu, cuda:N or mps (default: a GPU if there is one)",
        metavar="NAME",
        check=checks.as_device,
    ),
]
