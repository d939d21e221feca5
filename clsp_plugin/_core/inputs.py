"""Turn what users pass into checked numpy arrays, without touching the originals."""

import warnings
from collections.abc import Collection, Set
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ClspError, ClspWarning, name_rows
from .sets import Sets

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]

MAX_CLASSES = 1_000_000


def to_numpy(value: Any) -> NDArray[Any]:
    """An array from a tensor on any device, a sparse matrix or a sequence. May share memory."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        # numpy has no bfloat16.
        return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _numeric_matrix(value: Any, what: str, shape: str) -> NDArray[Any]:
    try:
        array = to_numpy(value)
    except ValueError:
        raise ClspError(f"The rows of {what} differ in length. Pass an {shape} array.") from None
    if array.dtype == object:  # a DataFrame with columns of several types
        with suppress(TypeError, ValueError):
            array = array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise ClspError(f"The {what} must be real numbers, but their type is {array.dtype}.")
    if array.ndim != 2 or 0 in array.shape:
        raise ClspError(f"The {what} must be a non-empty {shape} array, got shape {array.shape}.")
    if array.dtype.kind == "f":
        _require_finite(what, np.flatnonzero(~np.isfinite(array).all(axis=1)))
    return array


def _require_finite(what: str, bad_rows: Ints) -> None:
    if len(bad_rows):
        raise ClspError(
            f"The {what} hold NaN or infinity in {name_rows(bad_rows)}. Fix or drop those rows."
        )


def as_features(features: Any, rows: int) -> NDArray[Any]:
    array = _numeric_matrix(features, "features", "(n, d)")
    require_length("feature rows", len(array), rows)
    if not array.any():
        raise ClspError("The features are all zero. Recompute them.")
    return array


def require_length(what: str, length: int, rows: int) -> None:
    if length != rows:
        raise ClspError(
            f"There are {length} {what} but {rows} candidate sets. Pass one of each per example, "
            "in the same order (a C x n matrix needs transposing)."
        )


def as_sets(candidates: Any, classes: int = 0, *, allow_empty: bool = False) -> Sets:
    """Label lists give at least `classes` columns. Sparse input is never made dense."""
    if isinstance(candidates, Sets):
        sets = candidates
    elif _is_label_lists(candidates):
        sets = _from_label_lists(candidates, classes)
    elif hasattr(candidates, "tocsr"):
        sets = _from_sparse(candidates)
    else:
        matrix = _numeric_matrix(candidates, "candidates", "(n, C)")
        if looks_like_label_numbers(matrix):
            warnings.warn(
                f"The candidates were read as a matrix of {matrix.shape[1]} classes, but look like "
                "class numbers. If they are, pass lists without padding, as from .tolist().",
                ClspWarning,
                stacklevel=3,
            )
        sets = Sets.of(matrix)
    if not allow_empty and len(empty := np.flatnonzero(sets.sizes == 0)):
        raise ClspError(
            f"The candidate set is empty in {name_rows(empty)}. Drop those rows, or give them "
            "every label if nothing is known about them."
        )
    return sets


def looks_like_label_numbers(matrix: NDArray[Any]) -> bool:
    """Labels do not repeat within a row, except as padding at its end. Counts of votes do."""
    if matrix.dtype.kind not in "iu" or matrix.max() < 2:
        return False
    some = matrix[:10_000].astype(np.int64)
    if len(some) > 1 and np.ptp(some.sum(axis=1)) == 0:
        return False
    rising = np.sort(some, axis=1)
    repeated = rising[:, 1:][rising[:, 1:] == rising[:, :-1]]
    return any(
        (repeated == pad).all() and ((some[:, :-1] == pad) <= (some[:, 1:] == pad)).all()
        for pad in {0, -1, int(some.min())}
    )


def _from_sparse(matrix: Any) -> Sets:
    entries = matrix.tocsr().tocoo()  # by way of CSR, which adds up repeated entries
    if entries.ndim != 2 or 0 in entries.shape or entries.dtype.kind not in "biuf":
        raise ClspError(
            "The candidates must be a non-empty (n, C) matrix of real numbers, got shape "
            f"{entries.shape} and type {entries.dtype}."
        )
    _require_finite("candidates", np.unique(entries.row[~np.isfinite(entries.data)]))
    positive = entries.data > 0
    return Sets.of_pairs(entries.row[positive], entries.col[positive], entries.shape)


def _is_label_lists(candidates: Any) -> bool:
    """Arrays are matrices. Nested lists could be either, and only their values can tell."""
    if hasattr(candidates, "shape"):
        return getattr(candidates, "dtype", None) == np.dtype(object) and candidates.ndim == 1
    if not isinstance(candidates, list | tuple) or not candidates:
        return False
    if not all(isinstance(row, Collection) or hasattr(row, "shape") for row in candidates):
        raise ClspError("Each row of the candidates must be a list of labels, like [[0, 2], [1]].")
    if any(isinstance(row, Set) for row in candidates) or len({len(r) for r in candidates}) > 1:
        return True
    table = np.array([to_numpy(row) for row in candidates])
    if table.dtype.kind in "bf" and table.size:
        return False
    if table.dtype.kind not in "iu" or table.shape[1] == 1 or table.max() > 1:
        return True
    if table.shape[1] == 2 and (table.sum(axis=1) == 1).all():
        raise ClspError(
            "The candidates could be 0/1 rows or lists of the labels 0 and 1. Pass a numpy array "
            "for a matrix, or one set() per row for labels."
        )
    return False


def _from_label_lists(lists: Any, classes: int) -> Sets:
    lists = [row.tolist() if hasattr(row, "tolist") else row for row in lists]
    bad = [i for i, row in enumerate(lists) if not _holds_class_numbers(row)]
    if bad:
        raise ClspError(
            f"Labels must be whole numbers from 0 to {MAX_CLASSES - 1}, but see {name_rows(bad)}: "
            f"{lists[bad[0]]!r}. Number the classes first."
        )
    labels = np.array([label for row in lists for label in row], dtype=np.int64)
    rows = np.repeat(np.arange(len(lists)), [len(row) for row in lists])
    return Sets.of_pairs(rows, labels, (len(lists), max(classes, int(labels.max(initial=0)) + 1)))


def _holds_class_numbers(row: Any) -> bool:
    return isinstance(row, Collection) and all(
        isinstance(label, Integral) and 0 <= int(label) < MAX_CLASSES for label in row
    )


def as_labels(labels: Any, shape: tuple[int, ...]) -> Ints:
    """Class numbers, from numbers of any type or from a one-hot matrix."""
    rows, classes = shape
    array = to_numpy(labels)
    if array.shape == shape and ((array > 0).sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    elif array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise ClspError(
            "True labels must be one class number per row, or a one-hot matrix; got shape "
            f"{array.shape} and type {array.dtype}."
        )
    require_length("true labels", len(array), rows)
    if len(bad := np.flatnonzero(~((array >= 0) & (array < classes) & (array == array.round())))):
        raise ClspError(
            f"True labels must be whole numbers from 0 to {classes - 1}, but see "
            f"{name_rows(bad)}: {array[bad[0]]}. Subtract 1 if they count from 1."
        )
    return array.astype(np.int64)
