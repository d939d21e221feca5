"""The paper's ways of making candidate sets from true labels.

`labels` are class numbers from 0. Each function returns a bool (n, C) matrix whose every row holds
its true label, and gives the same matrix for the same `seed`. With an array of seeds, one per row,
a row's set does not depend on the other rows or their order.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ._data.annotations import MAX_CLASSES
from ._data.inputs import Floats, Ints, Mask, as_labels, to_numpy
from ._data.sets import row_blocks
from ._util.checks import require_range
from ._util.errors import ClspError

__all__ = ["hierarchical", "instance_dependent", "label_dependent", "long_tailed", "uniform"]

_NEXT_CLASS_RATES = (0.5, 0.4, 0.3, 0.2, 0.1)

Seed = int | Ints


def uniform(labels: Any, rate: float, *, classes: int | None = None, seed: Seed = 0) -> Mask:
    """Each false label joins with probability `rate`."""
    require_range("rate", rate, Real, 0, 1)
    labels, classes = _checked(labels, classes)
    return _draw(labels, classes, lambda _: rate, _Random(seed, len(labels)))


def label_dependent(labels: Any, *, classes: int | None = None, seed: Seed = 0) -> Mask:
    """The five classes after the true one, cyclically, join with 0.5, 0.4, 0.3, 0.2 and 0.1."""
    labels, classes = _checked(labels, classes)
    by_step = np.r_[0, _NEXT_CLASS_RATES, np.zeros(classes)][:classes]
    steps = np.arange(classes)
    return _draw(
        labels, classes, lambda b: by_step[steps - labels[b, None]], _Random(seed, len(labels))
    )


def hierarchical(labels: Any, superclasses: Any, rate: float = 0.5, *, seed: Seed = 0) -> Mask:
    """The other classes of the true one's superclass join with probability `rate`.

    `superclasses` has one entry per class, not per row.
    """
    require_range("rate", rate, Real, 0, 1)
    groups = to_numpy(superclasses).ravel()
    labels, classes = _checked(labels, len(groups))
    return _draw(
        labels,
        classes,
        lambda b: rate * (groups[labels[b], None] == groups),
        _Random(seed, len(labels)),
    )


def instance_dependent(
    labels: Any, probabilities: Any, rate: float | None = None, *, seed: Seed = 0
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
    random = _Random(seed, len(labels))
    by_now = 1 - np.cumprod(1 - rates, axis=1)
    first = (by_now > random.table(slice(None), 1, stream=1) * by_now[:, -1:]).argmax(axis=1)
    rates[np.arange(classes) < first[:, None]] = 0
    rates[truth[0], first] = 1
    return _draw(labels, classes, rates.__getitem__, random)


def long_tailed(labels: Any, imbalance: float, *, seed: Seed = 0) -> Ints:
    """The rows to keep, so that the classes shrink evenly from the first to the last.

    The last ends up `imbalance` times smaller. The paper then draws `uniform` sets for these rows.
    """
    require_range("imbalance", imbalance, Real, 1)
    labels, classes = _checked(labels, None)
    counts = np.bincount(labels)
    wanted = counts.max() * float(imbalance) ** -np.linspace(0, 1, classes)
    order = np.lexsort((_Random(seed, len(labels)).table(slice(None), 1)[:, 0], labels))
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


class _Random:
    def __init__(self, seed: Seed, rows: int) -> None:
        self._rows, self._seeds = range(rows), to_numpy(seed) if np.ndim(seed) else None
        if self._seeds is None:
            require_range("seed", seed, Integral, 0)
            self._shared = np.random.default_rng(seed)
        elif self._seeds.shape != (rows,) or self._seeds.dtype.kind not in "iu":
            raise ClspError(f"seed must be a whole number, or one for each of the {rows} rows.")

    def table(self, block: slice, width: int, stream: int = 0) -> Floats:
        """Uniform numbers for some rows. A second table for the same rows needs its own stream."""
        if self._seeds is None:
            return self._shared.random((len(self._rows[block]), width))
        seeds = self._seeds[block].astype(np.uint64).tolist()
        return np.array([np.random.default_rng([seed, stream]).random(width) for seed in seeds])


def _draw(labels: Ints, classes: int, rates_of: Any, random: _Random) -> Mask:
    sets = np.empty((len(labels), classes), dtype=bool)
    for block in row_blocks(*sets.shape):
        sets[block] = random.table(block, classes) < rates_of(block)
    sets[np.arange(len(labels)), labels] = True
    return sets
