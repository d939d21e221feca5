"""Read a training's results from what the script printed. Folds are averaged."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...._core.adapter import Outputs
from ...._host.compared import MARK, UNMARK
from ...._util.errors import ClspError, say
from . import store

_MARKED = re.compile(rf"(?m)^{re.escape(MARK)}(.*)$")


def _trainings(console: str) -> list[tuple[Path, str]]:
    """Each one's record and output. What came before it began counts as its own."""
    early, *rest = _MARKED.split(console)
    found = []
    for record, text in zip(rest[::2], rest[1::2], strict=True):
        if f"\n{UNMARK}\n" in text:
            early += text
        else:
            found.append((Path(record), early + text))
            early = ""
    return found


def records_in(console: str) -> list[Path]:
    """That of each fold."""
    return [record for record, _ in _trainings(console)]


def read_curves(
    outputs: Outputs, console: str, files: Sequence[str], classes: int, folder: Path
) -> dict[str, list[float]]:
    folds = [text for _, text in _trainings(console)] or [console]
    folds[-1] = "\n".join([folds[-1], *files])
    curves, are_alike = {}, len(set(records_in(console))) < 2
    for name in store.CURVES:
        if pattern := getattr(outputs, name):
            found = [[*map(float, re.findall(pattern, text))] for text in folds]
            if curve := _mean_of(found, are_alike):
                curves[name] = curve
            elif name == "test_accuracy" and any(found):
                raise ClspError(
                    f"The script in {folder} pruned {len(folds)} training sets, and its test "
                    "accuracies do not follow each in turn, so we cannot tell which is whose. Let "
                    "the adapter's `outputs` match one line per fold, or only their mean."
                )
    if "test_accuracy" not in curves:
        raise ClspError(
            f"The training in {folder} reported no test accuracy. Let it run until it does, "
            f"in the form {outputs.test_accuracy!r}."
        )
    if not outputs.percent or store.are_fractions(curves, classes):
        return store.in_percent(curves)
    if max(curves["test_accuracy"]) <= 1:
        say("warning: No accuracy is above 1. For fractions, the adapter needs percent=False.")
    return curves


def _mean_of(folds: list[list[float]], are_alike: bool) -> list[float]:
    """Empty if the folds' figures cannot be told apart."""
    *earlier, last = folds
    if not any(earlier):  # it reports at the end
        if are_alike or len(last) == 1:
            return last
        return [float(np.mean(last))] if len(last) == len(folds) else []
    if are_alike:  # a script may load its sets twice for one training
        folds = [fold for fold in folds if fold]
    if not all(folds):
        return []
    *earlier, last = folds
    last = _without_summary(last, earlier)
    # Early stopping makes some folds shorter, and their last reports are what counts.
    shortest = min(map(len, [*earlier, last]))
    return np.mean([fold[-shortest:] for fold in (*earlier, last)], axis=0).tolist()


def _without_summary(last: list[float], earlier: list[list[float]]) -> list[float]:
    """Scripts end by listing their folds, or their mean, in the same words."""
    lengths = {*map(len, earlier)}
    if len(earlier) > 1 and len(lengths) == 1:
        return last[: lengths.pop()]
    for end in range(max(len(last) - len(earlier) - 2, 1), len(last)) if earlier else ():
        finals = [fold[-1] for fold in (*earlier, last[:end])]
        mean = float(np.mean(finals))
        for summary in ([mean], finals, [*finals, mean]):
            if len(summary) == len(last) - end and np.allclose(last[end:], summary, rtol=0.002):
                return last[:end]
    return last
