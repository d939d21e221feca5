"""What extraction needs of the things that it turns into features. Images are one kind."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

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
