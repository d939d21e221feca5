"""Take a cell of labels apart, so that it can be put together again without some of them."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._util.errors import ClspError
from . import doubts
from .doubts import UNSURE
from .nested import Nested, as_nested
from .options import ReadOptions
from .text import as_text, fold, unescape_formula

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
_SCORED = re.compile(
    r"(.*?\S)\s*(?:([:=(\[#@|])|\s|_(?=0?\.))\s*([-+]?\d*\.?\d+)(%?)\s*[)\]]?", re.S
)
# As in "Cat (lion, tiger)", whose comma parts no labels.
_ASIDE = re.compile(r"(?<=\w )\([^()]*\)")
# Stands in for the words that part labels, while a cell is split.
_CUT = "\x1f"


class Cell(NamedTuple):
    labels: list[str]
    """Empty for an item that is no label."""
    items: list[Any]
    """The labels as they were written."""
    frame: tuple[str, str, str] | None = None
    """What came before, between and after them. None for a real list."""
    nested: Nested | None = None

    def holding(self, items: list[Any]) -> Any:
        if self.nested:
            return self.nested.holding(items)
        if self.frame is None:
            return items
        opening, glue, closing = self.frame
        is_lone_tuple = len(items) == 1 and opening.startswith("(") and "," in glue
        return opening + glue.join(items) + "," * is_lone_tuple + closing


def split_cells(
    values: Sequence[Any], options: ReadOptions, phrases: Collection[str], *, single: bool
) -> list[Cell]:
    """`phrases` are known class names. With `single`, a cell is expected to hold one label."""
    texts = Counter(as_text(value) for value in values if not _is_whole(value))
    nested = {text: one for text in texts if (one := as_nested(text, options.layout))}
    known = {fold(phrase) for phrase in (*phrases, *UNSURE, *options.renamed_labels())}
    plain = Counter({text: count for text, count in texts.items() if text not in nested})
    # Beside {"choices": [...]}, a single label stands as it is.
    cells = _split_texts(plain, "none" if nested else options.separator, known, single)
    if nested:  # one that did not parse is no label
        _refuse_fragments(text for text in plain if fold(text) not in known)
    cells |= {text: _of_nested(one) for text, one in nested.items()}
    cells = _without_scores(cells, known)
    return [_of_whole(v, options.layout) if _is_whole(v) else cells[as_text(v)] for v in values]


def _split_texts(
    texts: Counter[str], separator: str | None, known: set[str], single: bool
) -> dict[str, Cell]:
    parts = {text: _peel(text) for text in texts}
    if separator is not None:
        chosen = {"space": SPACE, "none": "", "tab": "\t"}.get(separator, separator)
        return _split_at(chosen, parts, known, spares_asides=chosen != SPACE)
    chosen = _find_separator(parts.values(), known, single) or SPACE * (not single)
    cells = _split_at(chosen, parts, known)
    labels = {label for cell in cells.values() for label in cell.labels}
    doubts.refuse_cut_short(labels - known)
    if chosen == SPACE:
        unquoted = (text for text in texts if not re.search(_QUOTED, parts[text][1]))
        rows = [([x for x in cells[t].labels if fold(x) not in UNSURE], texts[t]) for t in unquoted]
        if pair := doubts.inseparable_words(rows, known):
            if len(labels) > len(texts):  # fewer phrases than words: they are never recombined
                return _split_at("", parts, known)
            raise ClspError(
                f"{pair!r} could be one class or two. List the classes in --classes. Or say "
                "--separator none if each cell is one label, or --separator space if each word is."
            )
        doubts.refuse_joining_words(rows, known)
    elif chosen == ",":
        bare = (text for text in texts if ", " in text or "," not in text)
        rows = [(cells[t].labels, texts[t]) for t in bare if not parts[t][0] and t[:1] not in "'\""]
        doubts.refuse_parted_names(rows, known)
    _refuse_fragments(label for label in labels if fold(label) not in known)
    doubts.refuse_joined_names(labels, known, chosen)
    return cells


def _split_at(
    separator: str,
    parts: dict[str, tuple[str, str, str]],
    known: set[str],
    *,
    spares_asides: bool = False,
) -> dict[str, Cell]:
    """Two or more letters in a row are a word. Any other character parts labels by itself."""
    words = re.findall(r"[^\W\d_]{2,}", separator)
    stops = re.escape(re.sub(r"[^\W\d_]{2,}", _CUT, separator)).replace(re.escape(SPACE), r"\s")
    bare = rf"[^\s{stops}](?:[^{stops}]*[^\s{stops}])?" if stops else r".+"
    pattern = re.compile(rf"{_QUOTED}|{bare}", re.S)
    joining = re.compile(rf"(?<=\s)(?:{'|'.join(words)})(?=\s)", re.I) if words else None
    longest = max(name.count(" ") + 1 for name in known)
    starts = {re.split(rf"[ {stops}]", name)[0] for name in known}

    def spans(inner: str) -> list[tuple[int, int]]:
        cut = joining.sub(lambda word: _CUT * len(word[0]), inner) if joining else inner
        if spares_asides:
            cut = _ASIDE.sub(lambda aside: "_" * len(aside[0]), cut)
        return [match.span() for match in pattern.finditer(cut)]

    return {
        text: _split(*part, spans(part[1]), known, starts, longest) for text, part in parts.items()
    }


def _without_scores(cells: dict[str, Cell], known: set[str]) -> dict[str, Cell]:
    """As in cat:0.8. A whole number could be part of the name, unless the classes are listed."""
    labels = {x for cell in cells.values() for x in cell.labels if fold(x) not in known}
    scored = {x: found for x in labels if len(x) < 200 and (found := _SCORED.fullmatch(x))}
    marked = [found for found in scored.values() if found[2] in (":", "=", "(")]
    stems = Counter(found[1] for found in marked if "." in found[3] or found[4])
    are_scores = sum(count > 1 for count in stems.values()) > 1
    names = {
        label: found[1] if float(found[3]) > 0 else ""
        for label, found in scored.items()
        if fold(found[1]) in known or (are_scores and found[2] in (":", "=", "("))
    }
    stripped = {label: doubts.without_remark(label) for label in labels}
    names = {x: stem for x, stem in stripped.items() if stem and fold(stem) in known} | names
    return {t: c._replace(labels=[names.get(x, x) for x in c.labels]) for t, c in cells.items()}


def _is_whole(value: Any) -> bool:
    """Not text, but a real list or object."""
    return isinstance(value, list | tuple | dict | np.ndarray)


def _of_whole(value: Any, layout: str | None) -> Cell:
    items = list(value.tolist()) if isinstance(value, np.ndarray) else value
    if nested := as_nested(items, layout):
        return _of_nested(nested)
    return Cell([as_text(item) for item in items], list(items))


def _of_nested(nested: Nested) -> Cell:
    items = nested.items()
    return Cell([as_text(item) for item in items], items, nested=nested)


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
    opening: str,
    inner: str,
    closing: str,
    words: list[tuple[int, int]],
    known: set[str],
    starts: set[str],
    longest: int,
) -> Cell:
    """Words that together spell a known name stay together."""
    spans: list[tuple[int, int]] = []
    for place, word in enumerate(words):
        if not spans or word[0] >= spans[-1][1]:
            # Only a name's first word starts a search, which keeps long sets quick.
            may_start = fold(inner[slice(*word)]).partition(" ")[0] in starts
            runs = ((word[0], end) for _, end in words[place + 1 : place + longest][::-1])
            joined = (run for run in runs if fold(inner[slice(*run)]) in known)
            spans.append(next(joined, word) if may_start else word)
    glue = inner[spans[0][1] : spans[1][0]] if len(spans) > 1 else ""
    items = [inner[slice(*span)] for span in spans if _label(inner[slice(*span)])]
    return Cell([_label(item) for item in items], items, (opening, glue, closing))


def _label(item: str) -> str:
    if scalar := _NUMPY_SCALAR.fullmatch(item):
        item = scalar[1]
    if re.fullmatch(_STRING, item):
        with suppress(ValueError, SyntaxError):
            return as_text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    return unescape_formula(as_text(item))


def _refuse_fragments(labels: Iterable[str]) -> None:
    for label in sorted(labels):
        is_open = any(label.count(left) != label.count(right) for left, right in ("()", "[]", "{}"))
        if is_open or re.search(rf"(^|\{{)({_STRING})\s*:", label):
            raise ClspError(
                f"{label[:60]!r} looks like a piece of something larger, not a label. Write each "
                "set as a plain list, list the classes in --classes, or say what parts the labels "
                "with --separator."
            )
