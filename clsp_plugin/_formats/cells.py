"""Take a cell of labels apart, so that it can be put together again without some of them."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import ClspError
from .text import as_number, as_text, fold, undefused

# The last three are the comma, semicolon and enumeration comma of Chinese and Japanese.
SEPARATORS = ",;|\uff0c\uff1b\u3001"
SPACE = " "

# As JSON, Python, numpy, torch and R print their lists.
_BRACKETS = re.compile(
    r"((?:[\w.]+\()?\[\s*)(.*?)(\s*\](?:, dtype=[^()]*)?\)?)"
    r"|((?:frozenset\()?\{\s*)(.*?)(\s*\}\)?)"
    r"|((?:c|list)?\(\s*)(.*?)(\s*\))",
    re.S,
)
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_QUOTED = rf"(?<![^\s{SEPARATORS}])(?:np\.str_\()?(?:{_STRING})\)?(?![^\s{SEPARATORS}])"
# As numpy 2 prints the items of a list.
_NUMPY_SCALAR = re.compile(r"np\.\w+\((.*)\)", re.S)
# From this many times on, two words that are never apart are taken for one name.
_FEWEST_COINCIDENCES = 4


class Cell(NamedTuple):
    labels: list[str]
    items: list[Any]
    """The labels as they were written."""
    frame: tuple[str, str, str] | None = None
    """What came before, between and after them. None for a real list."""

    def holding(self, items: list[Any]) -> Any:
        if self.frame is None:
            return items
        opening, glue, closing = self.frame
        is_lone_tuple = len(items) == 1 and opening.startswith("(") and "," in glue
        return opening + glue.join(items) + "," * is_lone_tuple + closing


def split_cells(
    values: Sequence[Any], separator: str | None, phrases: Collection[str], *, single: bool
) -> list[Cell]:
    """`phrases` are known class names. With `single`, a cell is expected to hold one label."""
    texts = Counter(as_text(value) for value in values if not _is_list(value))
    parts = {text: _peel(text) for text in texts}
    known = {fold(phrase) for phrase in phrases}
    if separator is None:
        chosen = _find_separator(parts.values(), known, single) or SPACE * (not single)
    else:
        chosen = {"space": SPACE, "none": "", "tab": "\t"}.get(separator, separator)
    stops = re.escape(chosen).replace(re.escape(SPACE), r"\s")
    bare = rf"[^\s{stops}](?:[^{stops}]*[^\s{stops}])?" if stops else r".+"
    pattern = re.compile(rf"{_QUOTED}|{bare}", re.S)
    longest = max((name.count(" ") + 1 for name in known), default=1)
    cells = {text: _split(*parts[text], pattern, known, longest) for text in texts}
    labels = {label for cell in cells.values() for label in cell.labels}
    if separator is None:
        _refuse_fragments(label for label in labels if fold(label) not in known)
        if chosen == SPACE:
            plain_cells = (
                (cells[text], n)
                for text, n in texts.items()
                if not re.search(_QUOTED, parts[text][1])
            )
            _refuse_split_names([(cell.labels, count) for cell, count in plain_cells], known)
        else:
            _refuse_joined_names(labels, known)
    return [_of_list(value) if _is_list(value) else cells[as_text(value)] for value in values]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _of_list(value: Any) -> Cell:
    items = [item for item in getattr(value, "tolist", lambda: value)() if as_text(item)]
    if nested := [item for item in items if isinstance(item, list | dict)]:
        raise ClspError(f"A label must be a name or a number, not {str(nested[0])[:60]}.")
    return Cell([as_text(item) for item in items], items)


def _peel(text: str) -> tuple[str, str, str]:
    if not (match := _BRACKETS.fullmatch(text)):
        return "", text, ""
    opening, inner, closing = (group for group in match.groups() if group is not None)
    return opening, inner, closing


def _find_separator(parts: Iterable[tuple[str, str, str]], known: set[str], single: bool) -> str:
    examples: dict[str, str] = {}
    for opening, text, _ in parts:
        possible = SEPARATORS if opening else f"{SEPARATORS}\n"  # a long list may wrap
        for found in (
            set(re.sub(_QUOTED, "", text)) & set(possible) if fold(text) not in known else ()
        ):
            if single and not opening:
                raise ClspError(
                    f"{text[:60]!r} could be one vote or several. Say --separator {found!r} or "
                    "--separator none."
                )
            examples.setdefault(found, text)
    if len(examples) > 1:
        examples.pop("\n", None)
    # One that is part of a known name does not count against the others.
    if len(examples) > 1:
        examples = {c: t for c, t in examples.items() if not any(c in name for name in known)}
    if len(examples) > 1:
        shown = " and ".join(f"{c!r} (as in {text[:60]!r})" for c, text in sorted(examples.items()))
        raise ClspError(
            f"The labels could be parted by {shown}. Say which with --separator, as in "
            f"--separator '{''.join(sorted(examples))}' for all of them."
        )
    return "".join(examples)


def _split(
    opening: str, inner: str, closing: str, pattern: re.Pattern[str], known: set[str], longest: int
) -> Cell:
    words, spans = [match.span() for match in pattern.finditer(inner)], []
    while words:
        runs = ((words[0][0], end) for _, end in reversed(words[1:longest]))
        spans.append(next((run for run in runs if fold(inner[slice(*run)]) in known), words[0]))
        words = [word for word in words if word[0] >= spans[-1][1]] if longest > 1 else words[1:]
    glue = inner[spans[0][1] : spans[1][0]] if len(spans) > 1 else ""
    items = [inner[slice(*span)] for span in spans if _label(inner[slice(*span)])]
    return Cell([_label(item) for item in items], items, (opening, glue, closing))


def _label(item: str) -> str:
    if scalar := _NUMPY_SCALAR.fullmatch(item):
        item = scalar[1]
    if re.fullmatch(_STRING, item):
        with suppress(ValueError, SyntaxError):
            return as_text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    return undefused(as_text(item))


def _refuse_fragments(labels: Iterable[str]) -> None:
    for label in sorted(labels):
        is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
        if is_open or re.match(rf"({_STRING})\s*:", label):
            raise ClspError(
                f"{label[:60]!r} looks like a piece of something larger, not a label. Write each "
                "set as a plain list, or say what parts the labels with --separator."
            )


def _refuse_split_names(rows: list[tuple[list[str], int]], known: set[str]) -> None:
    after: dict[str, Counter[str | None]] = defaultdict(Counter)
    before: dict[str, Counter[str | None]] = defaultdict(Counter)
    for labels, count in rows:
        words = [None, *map(fold, labels), None]
        for previous, word, following in zip(words, words[1:], words[2:], strict=False):
            after[str(word)][following] += count
            before[str(word)][previous] += count
    for word in sorted(after.keys() - known):
        for beside, form in ((after[word], "{0} {1}"), (before[word], "{1} {0}")):
            other, times = beside.most_common(1)[0]
            inseparable = other and len(beside) == 1 and times >= _FEWEST_COINCIDENCES
            if inseparable and as_number(word) is None:
                raise ClspError(
                    f"{word!r} only ever appears in {form.format(word, other)!r}, which could be "
                    "one class or two. List the classes in --classes, or say --separator space."
                )


def _refuse_joined_names(labels: set[str], known: set[str]) -> None:
    names = set(map(fold, labels))
    for name in sorted(names - known):
        if " " in name and names.issuperset(name.split()):
            raise ClspError(
                f"{name!r} could be one class or several. Say what parts the labels with "
                "--separator (', ' means commas and spaces), or list the classes in --classes."
            )
