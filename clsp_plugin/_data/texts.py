"""What an extractor needs of its inputs, and texts as such inputs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

from .._util.cache import digest
from .extractor import Encoder


class Inputs(Protocol):
    @property
    def noun(self) -> str:
        """One of them, for messages and the progress bar."""

    @property
    def probe(self) -> Any:
        """A fixed example, whose features tell one set of weights from another. Caches hold those
        features, so it must never change."""

    @property
    def keys(self) -> list[bytes]:
        """A digest of each one's content."""

    @property
    def are_files(self) -> bool: ...

    def __len__(self) -> int: ...

    def check(self, rows: Iterable[int]) -> None:
        """Raise one error for all of `rows` that cannot be read, before a model is loaded."""

    def stream(
        self, rows: Sequence[int], encoder: Encoder, wanted: Callable[[], int]
    ) -> Iterator[Any]:
        """Those rows in order, as the encoder takes them. Up to `wanted()` may be read ahead."""

    def subset(self, rows: Iterable[int]) -> "Inputs": ...

    def source_row(self, row: int) -> int:
        """The number by which the user knows a row of a subset."""


class Texts(Sequence[str]):
    noun = "text"
    probe = "A quick look at seven words."
    are_files = False

    def __init__(self, texts: Iterable[Any], source_rows: Sequence[int] | None = None) -> None:
        # pandas has NaN for an empty cell.
        self._texts = [text.strip() if isinstance(text, str) else "" for text in texts]
        self._rows = source_rows or range(len(self._texts))

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, row: Any) -> Any:
        return self._texts[row]

    @cached_property
    def keys(self) -> list[bytes]:
        return [digest("text", text.encode(errors="replace")) for text in self._texts]

    def check(self, rows: Iterable[int]) -> None:
        """Any text can be read."""

    def stream(
        self, rows: Sequence[int], encoder: Encoder, wanted: Callable[[], int]
    ) -> Iterator[str]:
        return (self._texts[row].encode(errors="replace").decode() for row in rows)

    def subset(self, rows: Iterable[int]) -> "Texts":
        rows = list(rows)
        return Texts([self._texts[row] for row in rows], [self._rows[row] for row in rows])

    def source_row(self, row: int) -> int:
        return self._rows[row]
