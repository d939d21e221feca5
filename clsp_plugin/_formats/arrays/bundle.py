"""Named arrays, whatever file they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ..._core.errors import ClspError, listing, suggest
from ..text import as_text

# The name of the one array in a file that has no names.
ONLY = "array"

CANDIDATES = ("candidates", "partial_target", "p_target", "partial_targets", "partial_labels")
FEATURES = ("features", "data", "x", "embeddings")
IMAGES = ("images",)
TRUE_LABELS = ("labels", "target", "true_labels", "targets", "y")
CLASSES = ("classes", "class_names")
NAMES = ("names", "filenames", "paths")


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    names: Sequence[str]
    load: Callable[[str], Any]
    """Gives a numpy array or a scipy sparse matrix."""
    write: Callable[[BinaryIO, str, Any], None]
    """Writes the file again, with one array replaced."""

    def find(self, given: str | None, known: Sequence[str]) -> str | None:
        """The array that the user named, or else the best known one."""
        if given is not None and given not in ("none", *self.names):
            raise ClspError(f"{self.path} has no array {given!r}. {suggest(given, self.names)}")
        if given is not None:
            return None if given == "none" else given
        return next((n for name in known for n in self.names if n.lower() == name), None)

    def texts(self, name: str | None) -> list[str] | None:
        try:
            return None if name is None else [as_text(v) for v in self.load(name).ravel().tolist()]
        except ClspError as error:
            raise ClspError(
                f"Cannot read the names {name!r} in {self.path}. Save them as plain text, with "
                ".astype(str): pickled objects are never loaded."
            ) from error

    def require(self, given: str | None, known: Sequence[str], fix: str) -> str:
        """The same, for what the file is meant to hold: a lone array may have any name."""
        found = self.find(given, known) or (self.names[0] if len(self.names) == 1 else None)
        if found is None:
            raise ClspError(
                f"{self.path} has no array called {' or '.join(known[:3])}, only: "
                f"{listing(self.names) or 'nothing'}. {fix}"
            )
        return found
