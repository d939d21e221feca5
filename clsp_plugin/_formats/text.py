"""Bytes to text, and cell values to the text or number that a person meant."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from .._core.errors import ClspError
from .limits import MOST_TEXT_BYTES, check_unpacked, opening

BOM = "\ufeff"
_INVISIBLE = dict.fromkeys(map(ord, f"{BOM}\u200b\u200e\u200f\0"))
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)
_FORMULA = ("=", "+", "-", "@")


class Decoded(NamedTuple):
    text: str
    encoding: str
    bom: str

    def encode(self, text: str) -> bytes:
        return (self.bom + text).encode(self.encoding)


def read_text(path: Path, encoding: str | None) -> Decoded:
    with opening(path, "text"):
        check_unpacked(path, path.stat().st_size, MOST_TEXT_BYTES)
        data = path.read_bytes()
    encoding = encoding or _encoding_of(data)
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ClspError(
            f"Cannot read {path} as {encoding} ({error}). Save it as UTF-8, or give --encoding."
        ) from error
    return Decoded(text.removeprefix(BOM), encoding, BOM if text.startswith(BOM) else "")


def _encoding_of(data: bytes) -> str:
    # A mark or valid UTF-8 is no accident, but guessing by letter frequency can pass them over.
    for marked in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if data.startswith(BOM.encode(marked)):
            return marked
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode()[:8]:
            return "utf-8"
    fitting = charset_normalizer.from_bytes(data, preemptive_behaviour=False)
    if (best := fitting.best()) is None:
        return "utf-8"
    # Western code pages are hard to tell apart, and Excel writes this one.
    is_western = any(
        "cp1252" in one.could_be_from_charset and one.chaos <= best.chaos for one in fitting
    )
    return (
        "cp1252" if is_western and best.multi_byte_usage == 0 else best.encoding.replace("_", "-")
    )


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return (value if value.isprintable() else value.translate(_INVISIBLE)).strip()
    if value is None or (isinstance(value, float) and value != value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def plain(text: str) -> str:
    """The same for texts that differ only in spacing, width or how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def fold(text: str) -> str:
    """`plain`, and the same in any letter case."""
    return plain(text).casefold()


def as_number(text: str) -> float | None:
    text = fold(text).replace("\u2212", "-")
    return float(text) if _NUMBER.fullmatch(text) else None


def defused(text: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""
    return f"'{text}" if text.startswith(_FORMULA) and as_number(text) is None else text


def undefused(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA) else text
