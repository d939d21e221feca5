"""Images in whatever form a host keeps them, seen as 8-bit pixels."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from .._util.cache import digest
from .._util.errors import ClspError
from .._util.files import atomic_write, cache_dir
from .._util.threads import WORKERS, map_ahead
from .extractor import Encoder
from .inputs import read_only, to_numpy
from .photos import (
    File,
    Pixels,
    channels_last,
    check_photo,
    file_bytes,
    from_pil,
    read_photo,
    to_uint8,
)

T = TypeVar("T")

_FILE = (str, os.PathLike)
_FILES_PER_TASK = 16
_BLOCK_VALUES = 2**17
_MOST_LISTED = 100
# Of the decoded pixels that wait for the encoder.
_BYTES_AHEAD = 256 * 2**20
# No JPEG is decoded smaller than this, so those of ordinary data sets are never reduced.
_LEAST_SIDE = 448


class Images(Sequence[Pixels]):
    """A read-only sequence of uint8 arrays, (H, W) for grey and (H, W, 3) for colour."""

    noun = "image"
    probe = (np.arange(32 * 32 * 3) * 7 % 251).astype(np.uint8).reshape(32, 32, 3)

    def __init__(self, source: Any) -> None:
        if isinstance(source, _FILE):
            raise ClspError(f"Images must be an array or a list, got the single path {source}.")
        self._source = to_numpy(source) if hasattr(source, "detach") else source
        self._rows: Sequence[int] = range(len(self._source))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self.decode(i) for i in range(len(self))[row]]
        return self.decode(row)

    def subset(self, rows: Iterable[int]) -> "Images":
        """Those rows, without a copy. Errors still give the row numbers of the whole."""
        rows = list(rows)
        # Before the copy, so that every subset shares the result.
        _ = self._brightest
        part: Images = copy.copy(self)
        part._rows = [self._rows[row] for row in rows]
        for name in vars(self).keys() & {"keys", "_contents"}:
            vars(part)[name] = [vars(self)[name][row] for row in rows]
        return part

    def source_row(self, row: int) -> int:
        """The number by which the user knows a row of a subset."""
        return self._rows[row]

    @property
    def are_files(self) -> bool:
        return not any(isinstance(content, bytes) for content in self._contents)

    @property
    def files(self) -> list[str] | None:
        return [os.path.abspath(str(file)) for file in self._contents] if self.are_files else None  # noqa: PTH100

    def decode(self, row: int, side: int | None = None) -> Pixels:
        """One image. With `side`, a big JPEG may come smaller, but with no side below that."""
        return self._decode(self._source[self._rows[row]], row, side)

    def stream(
        self, rows: Sequence[int], encoder: Encoder, wanted: Callable[[], int]
    ) -> Iterator[Pixels]:
        in_turns = encoder.needs_every_core
        return self.decode_all(rows, encoder.side, wanted, encoder.shrink, in_turns=in_turns)

    def decode_all(
        self,
        rows: Sequence[int],
        side: int | None,
        wanted: Callable[[], int],
        finish: Callable[[Pixels], Pixels],
        *,
        in_turns: bool = False,
    ) -> Iterator[Pixels]:
        """For use at about `side` pixels. Files are decoded and finished in threads."""
        least, largest = max(_LEAST_SIDE, 2 * side) if side else None, 0

        def decode(row: int) -> Pixels:
            return finish(self.decode(row, least))

        def ahead() -> int:
            return max(WORKERS, min(wanted(), _BYTES_AHEAD // largest) if largest else 0)

        # Arrays need no decoding, and a script's own data set may not be safe in threads.
        threaded = map_ahead(decode, rows, ahead, in_turns=in_turns)
        for image in threaded if self.are_files else map(decode, rows):
            largest = max(largest, image.nbytes)
            yield image

    def thumbnail(self, row: int, side: int) -> Image.Image:
        """Upright and RGB, with no side longer than `side`. Small images are not enlarged."""
        image = Image.fromarray(self.decode(row, side))
        image.thumbnail((side, side))
        return image.convert("RGB")

    @cached_property
    def keys(self) -> list[bytes]:
        """A digest of each image's content, the same for every layout and number type."""
        keys, faults = self._each_file(range(len(self)), lambda file: digest(file_bytes(file)))
        if faults:
            # Name the damaged files along with the missing ones, so that one repair is enough.
            self._refuse(faults | self._each_file(keys, check_photo)[1])
        return [c if isinstance(c, bytes) else keys[row] for row, c in enumerate(self._contents)]

    def check(self, rows: Iterable[int]) -> None:
        """Raise one error that lists every file among `rows` that does not decode."""
        if faults := self._each_file(rows, check_photo)[1]:
            self._refuse(faults)

    def _decode(self, item: Any, row: int, side: int | None = None) -> Pixels:
        try:
            if isinstance(item, np.ndarray):
                return read_only(to_uint8(channels_last(item), self._brightest))
            if isinstance(item, _FILE):
                return read_photo(item, side)
            if isinstance(item, Image.Image):
                return from_pil(item)
            return read_only(to_uint8(channels_last(to_numpy(item))))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            name = f" ({item})" if isinstance(item, _FILE) else ""
            raise ClspError(
                f"Cannot use the image in row {self._rows[row]}{name}: {error}"
            ) from error

    @cached_property
    def _contents(self) -> list[bytes | File]:
        """Each row's file, or else its key. One pass, since a data set may load as it is read."""
        if isinstance(self._source, np.ndarray) and self._source.dtype.kind in "biuf":
            # A bad image is then named by the slow way.
            with suppress(ValueError):
                return [digest(image) for image in self._in_blocks()]
        items = (self._source[row] for row in self._rows)
        return [
            item if isinstance(item, _FILE) else digest(self._decode(item, row))
            for row, item in enumerate(items)
        ]

    def _in_blocks(self) -> Iterator[Pixels]:
        """The images of one array, converted many at a time: small ones cost less that way."""
        step = max(1, _BLOCK_VALUES // max(1, self._source[:1].size))
        for start in range(0, len(self), step):
            block = self._source[list(self._rows[start : start + step])]
            block = to_uint8(channels_last(block, stacked=True), self._brightest)
            if block.ndim == 4 and not block.flags.c_contiguous:
                # Several times as fast as numpy's own copy, which moves three bytes at a time.
                planes, block = block, np.empty(block.shape, np.uint8)
                for channel in range(3):
                    block[..., channel] = planes[..., channel]
            yield from block

    @cached_property
    def _brightest(self) -> float | None:
        """One scale serves a whole array, or a dark image in 0..255 would pass for 0..1."""
        whole = isinstance(self._source, np.ndarray) and self._source.dtype.kind == "f"
        return float(np.nanmax(self._source)) if whole and self._source.size else None

    def _each_file(
        self, rows: Iterable[int], job: Callable[[File], T]
    ) -> tuple[dict[int, T], dict[int, str]]:
        """What `job` gave for the files among `rows`, and why it failed for the others."""
        results: dict[int, T] = {}
        faults: dict[int, str] = {}
        files = [(row, c) for row in rows if not isinstance(c := self._contents[row], bytes)]

        def work(start: int) -> None:
            for row, file in files[start : start + _FILES_PER_TASK]:
                try:
                    results[row] = job(file)
                except ValueError as error:
                    faults[row] = str(error)

        for _ in map_ahead(work, range(0, len(files), _FILES_PER_TASK)):
            pass
        return results, faults

    def _refuse(self, faults: dict[int, str]) -> None:
        lines = [
            f"{self._contents[r]!s} (row {self._rows[r]}): {faults[r]}" for r in sorted(faults)
        ]
        if len(lines) > _MOST_LISTED:
            text = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
            file = cache_dir() / "unusable-images" / f"{digest(text).hex()}.txt"
            with suppress(OSError):
                with atomic_write(file) as stream:
                    stream.write(text)
                lines[20:] = [f"and {len(lines) - 20} more, all listed in {file}"]
        raise ClspError(
            f"Cannot use {len(faults)} of the images. Restore them or drop their rows:\n  "
            + "\n  ".join(lines)
        )
