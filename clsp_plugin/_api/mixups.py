"""Stop a run whose inputs do not belong together, before it destroys true labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._builtin.pruning.result import PruneResult
from .._builtin.pruning.supervision import supervision_of
from .._core.dataset import PartialLabelDataset
from .._data.inputs import UNKNOWN, Ints
from .._data.label_arrays import as_logits
from .._data.sets import Sets
from .._util.errors import ClspError

# In standard deviations: how far from chance a figure must be to count.
_CLEARLY = 4
# People who name a class that an image is not are sometimes wrong, at about half of chance.
_MOST_OF_CHANCE = 0.7
_SHUFFLES, _MOST_ROWS, _NEIGHBORS = 40, 10_000, 10


def avoid_the_labels(sets: Sets, rows: Ints, labels: Ints) -> bool:
    """Whether the sets of these rows hold their labels far less often than by chance."""
    some = sets.take(rows)[0]
    chances = (some.per_class() / max(len(rows), 1))[labels]
    held, expected = np.count_nonzero(some.are_true(labels)), chances.sum()
    spread = np.sqrt((chances * (1 - chances)).sum())
    return bool(held < min(_MOST_OF_CHANCE * expected, expected - _CLEARLY * spread))


def require_candidates(dataset: PartialLabelDataset, true_labels: Ints | None) -> None:
    """Complementary labels come in the same matrix as candidates, and mean the opposite."""
    known = (
        [(verified.rows, verified.labels)] if (verified := supervision_of(dataset).verified) else []
    )
    known += [] if true_labels is None else [(np.arange(len(dataset)), true_labels)]
    for rows, labels in known:
        scored = (labels != UNKNOWN) & (dataset.sets.sizes[rows] > 0)
        if avoid_the_labels(dataset.sets, rows[scored], labels[scored]):
            share = dataset.sets.take(rows[scored])[0].are_true(labels[scored]).sum() / scored.sum()
            raise ClspError(
                f"Only {share:.0%} of the sets hold their true label, far fewer than by chance. "
                'So they look like complementary labels ("not this class"), and not like '
                "candidates. Prune the classes that they leave, 1 - Y, with prune_dataset. If they "
                "are candidates, number their classes as the true labels do."
            )


def require_same_order(dataset: PartialLabelDataset, result: PruneResult) -> None:
    """For a script's run. Many shuffle or split their rows, and a user's file then misses them."""
    sets, settings = dataset.sets, dataset.settings
    rows = np.arange(0, len(sets), len(sets) // _MOST_ROWS + 1)
    table = sets.sparse(1 / np.sqrt(sets.sizes[sets.rows]))
    agreements: dict[str, Callable[[Ints], Any]] = {}

    def with_neighbors(order: Ints) -> Any:
        near = result.neighbors[rows, :_NEIGHBORS]
        return table[order[rows.repeat(near.shape[1])]].multiply(table[order[near.ravel()]]).sum()

    def with_guesses(some: Ints, guesses: Ints) -> Callable[[Ints], Any]:
        return lambda order: table[order[some], guesses].sum()

    if result.k and (settings.features is not None or settings.neighbors is not None):
        agreements["features" if settings.neighbors is None else "neighbors"] = with_neighbors
    if settings.method == "auto" and settings.scores is not None:
        scores = as_logits("scores", supervision_of(dataset).table_of("scores"), *sets.shape)
        agreements["scores"] = with_guesses(rows, scores[rows].argmax(axis=1))
    given_votes = [name for name in ("annotations", "counts") if getattr(settings, name)]
    if settings.method == "auto" and given_votes and (votes := supervision_of(dataset).votes):
        step = len(votes.rows) // _MOST_ROWS + 1
        agreements[given_votes[0]] = with_guesses(votes.rows[::step], votes.labels[::step])

    for option, agreement in agreements.items():
        if sets.sizes.max() > 1 and _is_as_if_shuffled(agreement, len(sets)):
            raise ClspError(
                f"The {option} in {getattr(settings, option)} say nothing about the sets, so their "
                "rows are probably in another order than the script's. Many scripts shuffle or "
                "split their data first. Save the file in the order of the training rows and fix "
                f"the script's seed, or leave out --clsp-{option}."
            )


def _is_as_if_shuffled(agreement: Callable[[Ints], Any], rows: int) -> bool:
    """A permutation test. Sets that are all alike agree in any order, and cannot tell."""
    random = np.random.default_rng(0)
    shuffled = np.array([agreement(random.permutation(rows)) for _ in range(_SHUFFLES)])
    if np.allclose(shuffled, shuffled[0]):
        return False
    return bool(agreement(np.arange(rows)) < shuffled.mean() + _CLEARLY * shuffled.std())
