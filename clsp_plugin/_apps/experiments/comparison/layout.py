"""The paper's layout: a table per kind of data, a column per method, some rows per setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from . import paper
from .figures import CONFIDENCE, Figures, arm_order, figures_of, mean_and_spread
from .joining import Entry

LEGEND = (
    "Test accuracy in percent, as the mean ± standard deviation over seeds. A gain is paired by "
    f"seed, with its {CONFIDENCE:.0%} interval. The gap is that between none and truth, the true "
    "labels. Published figures are the paper's, before and after its rule on BLIP-2 features."
)

# What a row shows, after the arm that it is about.
Key = tuple[tuple[object, ...], str]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    blocks: list[list[list[str]]]


def lay_out(entries: Sequence[Entry], last: int | None, *, with_every_cell: bool) -> list[Table]:
    """With `last`, each table is followed by one for the mean of that many reports."""
    settings: dict[tuple[str, str, str], dict[str, Entry | None]] = defaultdict(dict)
    for cell in paper.published():
        settings[cell.data, cell.sets, ""] |= {cell.method: None} if with_every_cell else {}
    for entry in entries:
        settings[entry.cell.data, entry.cell.sets, entry.remark][entry.cell.method] = entry
    by_title = defaultdict(list)
    for setting in (setting for setting, methods in settings.items() if methods):
        by_title[paper.table_of(*setting[:2])].append(setting)

    tables = []
    for title, some in by_title.items():
        present = {method for setting in some for method in settings[setting]}
        methods = [m for m in paper.RECIPES if m in present] + sorted(present - {*paper.RECIPES})
        for count in dict.fromkeys([1, last or 1]):
            blocks = [_block(setting, settings[setting], methods, count) for setting in some]
            which = "the last epoch" if count == 1 else f"the mean of the last {count} epochs"
            tables.append(Table(f"{title}: {which}", ["Data", "Sets", "Arm", *methods], blocks))
    return tables


def _block(
    setting: tuple[str, str, str], entries: dict[str, Entry | None], methods: list[str], last: int
) -> list[list[str]]:
    data, sets, remark = setting
    texts: dict[Key, dict[str, str]] = defaultdict(dict)
    for method, entry in entries.items():
        figures = entry.published if entry else paper.published()[paper.Cell(data, sets, method)]
        for key, text in _column(entry, figures, last):
            texts[key][method] = text
    rows = [["", "", key[1], *(texts[key].get(m, "") for m in methods)] for key in sorted(texts)]
    rows[0][:2] = data, f"{sets} ({remark})" if remark else sets
    return rows


def _column(
    entry: Entry | None, published: tuple[float, float] | None, last: int
) -> Iterator[tuple[Key, str]]:
    arms = figures_of(entry.trials, last) if entry else []
    for arm in arms:
        place = (0, *arm_order(arm.name))
        diverged = f" ({arm.diverged} diverged)" * bool(arm.diverged)
        yield ((*place, 0), arm.name), mean_and_spread(arm.accuracies) + diverged
        if arm.is_pruned:
            yield ((*place, 1), f"{arm.name}, gain"), _gain(arm)
        if arm.gap_closed is not None:
            yield ((*place, 2), f"{arm.name}, gap closed"), f"{arm.gap_closed:.0%}"
    if published:
        yield ((1, 0), "published, none"), f"{published[0]:.2f}"
        yield ((1, 1), "published, vote"), f"{published[1]:.2f}"
    counts = sorted({len(arm.trials) + arm.diverged for arm in arms})
    seeds = " to ".join(dict.fromkeys(map(str, counts[:1] + counts[-1:])))
    yield ((2,), "seeds"), "to do" if not entry else seeds + ", unfinished" * (not entry.is_done)


def _gain(arm: Figures) -> str:
    interval = " [{:+.2f}, {:+.2f}]".format(*arm.interval) if arm.interval else ""
    return f"{np.mean(arm.gains):+.2f}{interval}" if arm.gains else "n/a"
