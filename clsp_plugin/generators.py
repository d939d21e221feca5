"""The paper's ways of making candidate sets from true labels.

`labels` are class numbers from 0. Each function returns a bool (n, C) matrix whose every row holds
its true label, and gives the same matrix for the same `seed`.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ._core.declaration import require_range
from ._core.errors import ClspError
from ._core.inputs import Ints, Mask, as_labels, to_numpy
from ._core.sets import row_blocks
from ._core.voters import MAX_CLASSES

__all__ = ["hierarchical", "instance_dependent", "label_dependent", "long_tailed", "uniform"]

_NEXT_CLASS_RATES = (0.5, 0.4, 0.3, 0.2, 0.1)


def uniform(labels: Any, rate: float, *, classes: int | None = None, seed: int = 0) -> Mask:
    """Each false label joins with probability `rate`."""
    require_range("rate", rate, Real, 0, 1)
    labels, classes = _checked(labels, classes)
    return _draw(labels, classes, lambda _: rate, _random(seed))


def label_dependent(labels: Any, *, classes: int | None = None, seed: int = 0) -> Mask:
    """The five classes after the true one, cyclically, join with 0.5, 0.4, 0.3, 0.2 and 0.1."""
    labels, classes = _checked(labels, classes)
    by_step = np.r_[0, _NEXT_CLASS_RATES, np.zeros(classes)][:classes]
    steps = np.arange(classes)
    return _draw(labels, classes, lambda b: by_step[steps - labels[b, None]], _random(seed))


def hierarchical(labels: Any, superclasses: Any, rate: float = 0.5, *, seed: int = 0) -> Mask:
    """The other classes of the true one's superclass join with probability `rate`.

    `superclasses` has one entry per class, not per row.
    """
    require_range("rate", rate, Real, 0, 1)
    groups = to_numpy(superclasses).ravel()
    labels, classes = _checked(labels, len(groups))
    return _draw(
        labels, classes, lambda b: rate * (groups[labels[b], None] == groups), _random(seed)
    )


def instance_dependent(
    labels: Any, probabilities: Any, rate: float | None = None, *, seed: int = 0
) -> Mask:
    """False labels join as a classifier mistakes them for the true one; at least one always does.

    `probabilities` is its (n, C) softmax. With the true entry zeroed, label j joins with
    `rate * p[j] / mean(p)`. The paper's rate is the default: 0.4 up to 10 classes, else 0.04.
    """
    weights = to_numpy(probabilities).astype(np.float64)
    if (
        weights.ndim != 2
        or weights.shape[1] < 2
        or not (np.isfinite(weights) & (weights >= 0)).all()
    ):
        raise ClspError(
            "probabilities must be an (n, C) softmax over two or more classes, not logits."
        )
    labels, classes = as_labels(labels, weights.shape), weights.shape[1]
    rate = (0.4 if classes <= 10 else 0.04) if rate is None else rate
    require_range("rate", rate, Real, 1e-6, 1)
    truth = np.arange(len(labels)), labels
    weights[truth] = 0
    weights[~weights.any(axis=1)] = 1  # a softmax that rounded all its doubt away
    weights[truth] = 0
    rates = np.minimum(rate * weights / weights.mean(axis=1, keepdims=True), 1)

    # Given that one joins: draw which is the first to, and then the later ones as usual.
    random = _random(seed)
    by_now = 1 - np.cumprod(1 - rates, axis=1)
    first = (by_now > random.random((len(labels), 1)) * by_now[:, -1:]).argmax(axis=1)
    rates[np.arange(classes) < first[:, None]] = 0
    rates[truth[0], first] = 1
    return _draw(labels, classes, rates.__getitem__, random)


def long_tailed(labels: Any, imbalance: float, *, seed: int = 0) -> Ints:
    """The rows to keep, so that the classes shrink evenly from the first to the last.

    The last ends up `imbalance` times smaller. The paper then draws `uniform` sets for these rows.
    """
    require_range("imbalance", imbalance, Real, 1)
    labels, classes = _checked(labels, None)
    counts = np.bincount(labels)
    wanted = counts.max() * float(imbalance) ** -np.linspace(0, 1, classes)
    order = np.lexsort((_random(seed).random(len(labels)), labels))
    places = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels[order]]
    return np.sort(order[places < np.maximum(np.floor(wanted + 1e-9), 1)[labels[order]]])


def _checked(labels: Any, classes: int | None) -> tuple[Ints, int]:
    labels = to_numpy(labels)
    if not labels.size or labels.ndim == 0:
        raise ClspError("labels must hold one class number per row.")
    if classes is None:
        is_numbers = labels.dtype.kind in "iuf" and np.isfinite(labels).all()
        classes = max(int(labels.max()), 0) + 1 if is_numbers else 1
        classes = labels.shape[1] if labels.ndim == 2 and labels.shape[1] > 1 else classes
    require_range("classes", classes, Integral, 1, MAX_CLASSES)
    return as_labels(labels, (len(labels), classes)), classes


def _random(seed: int) -> np.random.Generator:
    require_range("seed", seed, Integral, 0)
    return np.random.default_rng(seed)


def _draw(labels: Ints, classes: int, rates_of: Any, random: np.random.Generator) -> Mask:
    sets = np.empty((len(labels), classes), dtype=bool)
    for block in row_blocks(*sets.shape):
        sets[block] = random.random(sets[block].shape) < rates_of(block)
    sets[np.arange(len(labels)), labels] = True
    return sets
