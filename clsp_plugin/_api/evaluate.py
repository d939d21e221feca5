"""Score a pruning, whatever its labels are."""

from typing import Any

from .._builtin.pruning import metrics
from .labels import read_labels


def evaluate(candidates: Any, pruned: Any, true_labels: Any) -> metrics.Scores:
    """Score `pruned` against the `candidates` it came from.

    Both are (n, C) matrices or one list of labels per row. A row that never had its true label
    does not count towards alpha, and a label that `restore` added counts towards no score.
    """
    before = read_labels(candidates)
    after = read_labels(pruned, classes=before.classes.classes if before.classes else None)
    return metrics.evaluate(before.candidates, after.candidates, before.true_labels(true_labels))
