"""What a file turned out to hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NoReturn

from .._data.annotations import Annotations
from .._data.inputs import Ints
from .._data.sets import Sets
from .._util.errors import ClspError
from .classes import Classes


def _unwritable(*_: Any) -> NoReturn:
    raise ClspError("The file has no candidate sets to replace.")


@dataclass(kw_only=True, eq=False)
class Source:
    sets: Sets
    classes: Classes
    write: Callable[[BinaryIO, Sets], None] = _unwritable
    """Writes the file again, with these sets in place of its own."""
    names: list[str] | None = None
    features: Any = None
    feature_headings: list[str] | None = None
    """If they come from a table that has a header."""
    images: Any = None
    texts: list[str] | None = None
    true_labels: Ints | None = None
    """UNKNOWN for a row that has none."""
    votes: Annotations | None = None
    """Where the file has voters or counts."""
    keys: Callable[[], dict[str, list[str]]] = dict
    """By heading, the columns that could name the examples."""
    if_single: Callable[[], str] = str
    """Other readings, for the case that every set has one label."""
    found: list[str] = field(default_factory=list)
    """How the file was understood. It is printed, so that no guess is silent."""
    warnings: list[str] = field(default_factory=list)
