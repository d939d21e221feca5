"""The option `sets`: one of the paper's generators, as users spell it. Without numpy."""

import re
from dataclasses import dataclass
from typing import Any

from .declaration import as_name
from .errors import ClspError, suggest

LONG_TAILED = "long-tailed"
_GENERATORS = ("uniform", "label-dependent", "hierarchical", "instance-dependent")
_EXAMPLE = f"as in uniform:0.4 or uniform:0.5,{LONG_TAILED}:50"


@dataclass(frozen=True)
class SetsSpec:
    generator: str
    rate: float | None = None
    imbalance: float | None = None
    """The largest class over the smallest, if the classes are cut to a long tail."""

    @classmethod
    def parse(cls, text: str) -> "SetsSpec":
        parts = [part.strip().partition(":") for part in re.split("[,+]", text.lower())]
        numbers = {name.strip(): _number(value, text) for name, _, value in parts}
        for name in numbers:
            if name not in (known := (*_GENERATORS, LONG_TAILED)):
                raise ClspError(f"Unknown generator {name!r} in sets. {suggest(name, known)}")
        generators = [name for name in numbers if name != LONG_TAILED]
        if len(generators) != 1 or len(numbers) != len(parts):
            raise ClspError(f"sets must name one generator, {_EXAMPLE}; got {text!r}.")
        if not 1 <= (numbers.get(LONG_TAILED, 1) or 0) < float("inf"):
            raise ClspError(
                f"{LONG_TAILED} needs the ratio of the largest class to the smallest, {_EXAMPLE}."
            )
        name, rate = generators[0], numbers[generators[0]]
        if name == "label-dependent" and rate is not None:
            raise ClspError("The generator label-dependent has fixed rates. Leave out the number.")
        if (name == "uniform" and rate is None) or not 0 <= (rate or 0) <= 1:
            raise ClspError(f"The generator {name} needs a rate from 0 to 1, {_EXAMPLE}.")
        rate = 0.5 if name == "hierarchical" and rate is None else rate
        return cls(name, rate, numbers.get(LONG_TAILED))

    @property
    def kind(self) -> str:
        """As `paper_setting` knows it."""
        return LONG_TAILED if self.imbalance else self.generator

    def __str__(self) -> str:
        rate = "" if self.rate is None else f":{self.rate:.12g}"
        tail = f",{LONG_TAILED}:{self.imbalance:.12g}" if self.imbalance else ""
        return self.generator + rate + tail


def _number(value: str, text: str) -> float | None:
    try:
        return float(value) if value.strip() else None
    except ValueError:
        raise ClspError(f"{value!r} in sets {text!r} is no number. Write it {_EXAMPLE}.") from None


def as_sets_spec(name: str, value: Any) -> str:
    return str(SetsSpec.parse(as_name(name, value)))
