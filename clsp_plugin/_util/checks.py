"""The checks that options and arguments share. Without numpy."""

import os
import re
from collections.abc import Callable
from fractions import Fraction
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from .errors import ClspError, suggest

Check = Callable[[str, Any], Any]
"""From an option's name and value to the value in its standard form. Raises if it is bad."""


def flag_of(name: str, prefix: str = "--") -> str:
    return prefix + name.replace("_", "-")


def require_range(name: str, value: Any, kind: type, low: float, high: float | None = None) -> None:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and low <= value and (high is None or value <= high)):
        number = "a whole number" if kind is Integral else "a number"
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ClspError(f"{name} must be {number} {span}, got {value!r}.")


def whole_number(low: int, high: int | None = None) -> Check:
    def check(name: str, value: Any) -> int:
        require_range(name, value, Integral, low, high)
        return int(value)

    return check


def one_of(*choices: str) -> Check:
    def check(name: str, value: Any) -> Any:
        if not (isinstance(value, str) and value in choices):
            raise ClspError(f"Unknown {name} {value!r}. {suggest(str(value), choices)}")
        return value

    return check


def as_share(name: str, value: Any) -> float:
    require_range(name, value, Real, 0, 1)
    return float(Fraction(str(value)))  # as it was written: a float32's 0.6 is a little more


def share_or_percent(text: str) -> float:
    """From 0.02 or 2%."""
    number = text.strip().removesuffix("%")
    return float(number) if number == text.strip() else float(Fraction(number.strip()) / 100)


def as_budget(name: str, value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"\d*\.?\d+ ?%", value):
        value = share_or_percent(value)
    try:
        require_range(name, value, Real, 0, 1)
    except ClspError as error:
        raise ClspError(f"{error} It is a fraction: for 1%, write 0.01 or 1%.") from None
    return float(value)


def as_confidence(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ClspError(f"{name} must be between 0 and 1, like 0.95; got {value!r}.")
    return float(value)


def as_switch(name: str, value: Any) -> bool:
    if getattr(value, "shape", ()) or value not in (True, False):
        raise ClspError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def as_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ClspError(f"{name} must be a name, got a {type(value).__name__}.")
    return value


def as_template(name: str, value: Any) -> str:
    if "{}" not in as_name(name, value):
        raise ClspError(f'{name} needs {{}} where the class name goes, as in "a photo of a {{}}".')
    return value


def as_names(name: str, value: Any) -> tuple[str, ...]:
    """From a list, or from one text with commas."""
    listed = value if isinstance(value, list | tuple) else as_name(name, value).split(",")
    return tuple(filter(None, (as_name(name, one).strip() for one in listed)))


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ClspError(f"{name} must be a path, got a {type(value).__name__}.")
    return Path(value)


def as_path_or_data(name: str, value: Any) -> Any:
    """Data is checked later, against the data set."""
    return Path(value) if isinstance(value, str | os.PathLike) else value


def as_paths_or_data(name: str, value: Any) -> Any:
    listed = value if isinstance(value, list | tuple) else [value]
    are_paths = all(isinstance(one, str | os.PathLike) for one in listed)
    return tuple(map(Path, listed)) if are_paths else value


def as_device(name: str, value: Any) -> str | None:
    """From a name, a torch.device, or the number of a CUDA GPU."""
    text = str(value).strip().lower().replace("mps:0", "mps")
    text = f"cuda:{text}" if text.isdecimal() else text
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", text):
        raise ClspError(f"Unknown {name} {value!r}. Write cpu, cuda, cuda:N or mps.")
    return None if text == "auto" else text


def as_plugins(name: str, value: Any) -> tuple[str, ...]:
    if not (names := as_names(name, value)):
        raise ClspError("The list of plugins is empty. For a baseline, use the method none.")
    return names


def of_type(kind: Any) -> Check:
    """For an option that has no check of its own."""

    def check(name: str, value: Any) -> Any:
        number = {int: Integral, float: Real}.get(kind)
        if number and (isinstance(value, bool) or not isinstance(value, number)):
            raise ClspError(f"{name} must be a {'whole ' * (kind is int)}number, got {value!r}.")
        return kind(value) if number else value

    return {bool: as_switch, str: as_name, Path: as_path}.get(kind, check)
