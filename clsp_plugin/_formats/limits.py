"""Refuse early what would exhaust the machine, and name the file that a library chokes on."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .._core.errors import ClspError

GB = 10**9
MOST_BYTES = 32 * GB
# Past a gigabyte, a file may unpack to this many times its own size. Sparse sets reach about 200.
MOST_EXPANSION = 500
# Of text, or a workbook's XML, which becomes Python objects many times that size.
MOST_TEXT_BYTES = 2 * GB
MOST_TABLE_CELLS = 200_000_000
# Rows times classes: the record holds the sets as dense arrays.
MOST_SET_CELLS = 10 * GB


def check_unpacked(path: Path, size: int, most: int = MOST_BYTES, least: int = GB) -> None:
    allowed = min(most, max(least, MOST_EXPANSION * path.stat().st_size))
    if size > allowed:
        raise ClspError(
            f"{path} would unpack to {size / GB:,.1f} GB or more, past the limit of "
            f"{allowed / GB:.1f} GB for this file. If it is sound, split it or save it unpacked."
        )


def check_count(path: Path, count: int, what: str, least: int, per_byte: int) -> None:
    """Beyond `least`, a file of real data takes some space for each thing that it holds."""
    if count > (allowed := max(least, per_byte * path.stat().st_size)):
        raise ClspError(
            f"{path} holds {count:,} {what}, past the limit of {allowed:,} for a file of its size. "
            "Check that it is the right file. If it is, save it uncompressed."
        )


def check_archive(path: Path, most: int = MOST_BYTES) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(path, sum(member.file_size for member in archive.infolist()), most)


def check_cells(path: Path, shape: Sequence[int], most: int) -> None:
    if math.prod(shape) > most:
        raise ClspError(
            f"{path} describes {' x '.join(f'{side:,}' for side in shape)} cells, past the limit "
            f"of {most:,}. Look for a stray cell or label far from the others, or split the file."
        )


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except ClspError:
        raise
    except Exception as error:  # parsers of damaged files raise anything
        if isinstance(error, OSError) and error.filename:
            raise ClspError(f"Cannot read {path}: {error.strerror}.") from error
        raise ClspError(
            f"{path} is damaged, or is not {kind} ({type(error).__name__}: {str(error)[:200]}). "
            "Save it again, and check that its extension fits its format."
        ) from error
