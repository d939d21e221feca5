"""Named arrays, whatever file they came from."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ..._util.errors import ClspError, listing, suggest
from ..text import as_text

# The name of the one array in a file that has no names.
ONLY = "array"

CANDIDATES = ("candidates", "partial_target", "p_target", "partial_targets", "partial_labels")
# These stand for the candidates in a file that has none.
ANNOTATIONS, COUNTS = "annotations", "counts"
SETS_OR_VOTES = (*CANDIDATES, ANNOTATIONS, COUNTS)
TEXTS = ("texts", "text")
FEATURES = ("features", "data", "x", "embeddings")
IMAGES = ("images",)
TRUE_LABELS = ("labels", "target", "true_labels", "targets", "y")
CLASSES = ("classes", "class_names")
NAMES = ("names", "filenames", "paths", "ids")


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    names: Sequence[str]
    load: Callable[[str], Any]
    """Gives a numpy array or a scipy sparse matrix."""
    write: Callable[[BinaryIO, dict[str, Any]], None]
    """Writes the file again, with some arrays replaced or added."""

    def find(self, given: str | None, known: Sequence[str]) -> str | None:
        """The array that the user named, or else the best known one."""
        if given == "none" or given in self.names:
            return None if given == "none" else given
        for wanted in known if given is None else [given.lower()]:
            # A struct's fields are called STRUCT.FIELD.
            found = [name for name in self.names if name.lower() == wanted][:1]
            found = found or [n for n in self.names if n.lower().rpartition(".")[2] == wanted]
            if len(found) > 1:
                raise ClspError(
                    f"{self.path} has several arrays called {wanted}: {listing(found)}. Name the "
                    "right ones with --candidates-in, --features-in and --truth-in."
                )
            if found:
                return found[0]
        if given is not None:
            raise ClspError(f"{self.path} has no array {given!r}. {suggest(given, self.names)}")
        return None

    def texts(self, name: str | None) -> list[str] | None:
        try:
            return None if name is None else [as_text(v) for v in self.load(name).ravel().tolist()]
        except ClspError as error:
            raise ClspError(
                f"Cannot read the names {name!r} in {self.path}. Save them as plain text, with "
                ".astype(str): pickled objects are never loaded."
            ) from error

    def vectors(self, length: int, but: Sequence[str | None]) -> dict[str, list[str]]:
        """As text, the arrays that have one value per example, and so could name them."""
        found = {}
        for name in self.names:
            is_large = name.lower().rpartition(".")[2] in (*FEATURES, *IMAGES, *CANDIDATES)
            with suppress(ClspError):  # it holds something else
                if not (is_large or name in but) and math.prod(self.load(name).shape) == length:
                    found[name] = self.texts(name) or []
        return found

    def require(self, given: str | None, known: Sequence[str], fix: str) -> str:
        """The same, for what the file is meant to hold: a lone array may have any name."""
        found = self.find(given, known) or (self.names[0] if len(self.names) == 1 else None)
        if found is None:
            raise ClspError(
                f"{self.path} has no array called {' or '.join(known[:3])}, only: "
                f"{listing(self.names, 100) or 'nothing'}. {fix}"
            )
        return found
