"""The arms of a comparison: each a method, perhaps with settings of its own."""

import re
from dataclasses import dataclass, field
from typing import Any

from ...._builtin.pruning.options import METHODS
from ...._core.registry import installed
from ...._host.flags import split_flags
from ...._util.checks import flag_of, one_of
from ...._util.errors import ClspError

BASELINE, CEILING = "none", "truth"
RECORD = "record"
"""Trains on the pruned sets of the record that `candidates` names."""


@dataclass(frozen=True)
class Arm:
    name: str
    """As in "vote:k=50:tau=0.2"."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return BASELINE if self.name == RECORD else self.name.partition(":")[0]

    def with_shared(self, shared: dict[str, Any]) -> dict[str, Any]:
        """All of its options. Of those that the arms share, it takes what its method can use."""
        usable = {
            k: v
            for k, v in shared.items()
            if self.method in (installed().options[k].methods or METHODS)
        }
        return usable | self.options | {"method": self.method}


def parse_arms(text: str) -> list[Arm]:
    """The baseline comes first, named or not."""
    specs: list[str] = []
    for piece in map(str.strip, text.split(",")):
        is_setting = re.match(r"[\w-]+=", piece)
        is_plugin = piece.partition(":")[0] not in METHODS and "plugins=" in "".join(specs[-1:])
        if specs and (is_setting or is_plugin):
            specs[-1] += (":" if is_setting else ",") + piece
        else:
            specs.append(piece)
    return list({arm.name: arm for arm in map(_parse, [BASELINE, *specs])}.values())


def _parse(spec: str) -> Arm:
    # A value may hold a colon itself, as timm:resnet18 does.
    method, *settings = re.split(r":(?=[\w-]+=|restore\b)", spec)
    if method == RECORD and not settings:
        return Arm(RECORD)
    one_of(*METHODS)("method", method)
    options, words = {}, {}
    for name, equals, typed in (setting.partition("=") for setting in settings):
        given = split_flags([f"{flag_of(name, '--clsp-')}{equals}{typed}"])[0] or {}
        for key, value in given.items():
            if method not in (installed().options[key].methods or ()):
                raise ClspError(
                    f"The arm {spec} cannot have {name}: an arm's own settings are those of how "
                    "its method prunes. Give options for all arms outside --methods."
                )
            shown = value if isinstance(value, int | float) else typed
            options[key], words[key] = value, flag_of(key, "") + (equals and f"={shown}")
    return Arm(":".join([method, *(words[key] for key in sorted(words))]), options)
