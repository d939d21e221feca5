"""Joined comparisons as text. In each format, a user's names stay text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from tabulate import tabulate

from ...._formats.text import escape_formula
from .figures import figures_of
from .joining import Entry
from .layout import LEGEND, Table

_COLUMNS = (
    "data sets method folder arm last_epochs seeds diverged accuracy deviation gain gain_low "
    "gain_high gap_closed published"
)
# What each file holds whatever its figures are, and a file of the user's does not.
SIGNS = {
    "table.md": LEGEND[-60:],
    "table.tex": LEGEND[-60:],
    "table.csv": _COLUMNS.replace(" ", ","),
}
_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=1cm]{geometry}
\usepackage{booktabs,longtable}
\setlength{\tabcolsep}{3pt}
\begin{document}
\scriptsize
"""
_IN_LATEX = {
    "±": r"$\pm$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{sign: f"${sign}$" for sign in "<>|*"},
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "[": "{[}",
}


def markdown(tables: Sequence[Table]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\|<*`&]|(?<!\w)_|\](?=[(\[]))", r"\\\1", " ".join(text.split()))

    parts = []
    for table in tables:
        rows = [[*map(plain, row)] for block in table.blocks for row in block]
        grid = tabulate(rows, [*map(plain, table.header)], "github", disable_numparse=True)
        parts.append(f"## {table.title}\n\n{grid}\n")
    return "\n".join([*parts, f"{LEGEND}\n"])


def latex(tables: Sequence[Table]) -> str:
    """A whole document, from which each table can be copied."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(_for_latex, cells)) + " \\\\\n"

    parts = [_PREAMBLE]
    for table in tables:
        body = "\\midrule\n".join("".join(map(line, block)) for block in table.blocks)
        parts.append(
            f"\\begin{{longtable}}{{lll{'c' * (len(table.header) - 3)}}}\n"
            f"\\caption{{{_for_latex(table.title)}}} \\\\\n\\toprule\n{line(table.header)}"
            f"\\midrule\n\\endhead\n{body}\\bottomrule\n\\end{{longtable}}\n"
        )
    return "\n".join([*parts, f"\\noindent {_for_latex(LEGEND)}\n\\end{{document}}\n"])


def _for_latex(text: str) -> str:
    """pdflatex's standard fonts end at Western Europe. Other letters become their numbers."""
    return "".join(
        _IN_LATEX.get(c) or (c if re.match("[ -~À-ÏÑ-Ýß-ïñ-ýÿ]", c) else f"U+{ord(c):04X}")
        for c in text
    )


def spreadsheet(entries: Sequence[Entry], last: int | None) -> str:
    """A row per arm, with a number in each cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS.split())
    for entry in entries:
        published = dict(zip(("none", "vote"), entry.published or (), strict=False))
        for count in dict.fromkeys([1, last or 1]):
            for arm in figures_of(entry.trials, count):
                numbers: list[Any] = [
                    np.mean(arm.accuracies) if arm.accuracies else None,
                    np.std(arm.accuracies, ddof=1) if len(arm.accuracies) > 1 else None,
                    np.mean(arm.gains) if arm.gains else None,
                    *(arm.interval or (None, None)),
                    arm.gap_closed,
                    published.get(arm.name),
                ]
                writer.writerow(
                    [
                        *map(escape_formula, (*entry.cell, entry.folder.name, arm.name)),
                        *(count, len(arm.trials), arm.diverged),
                        *("" if one is None else round(float(one), 4) for one in numbers),
                    ]
                )
    return text.getvalue()
