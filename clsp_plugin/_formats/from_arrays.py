"""Find the candidates and what goes with them among a file's arrays, and their orientation."""

from typing import Any, BinaryIO

import numpy as np
import scipy.sparse

from .._core.errors import ClspError
from .._core.inputs import MAX_CLASSES, as_sets, looks_like_label_numbers, to_numpy
from .._core.sets import Sets
from .arrays import bundle as known
from .arrays.bundle import ONLY, Bundle
from .classes import Classes, distinct, first_label
from .limits import MOST_SET_CELLS, check_cells, check_unpacked
from .options import ReadOptions
from .source import Source
from .text import as_text
from .truth import add_truth


def from_arrays(
    bundle: Bundle, options: ReadOptions, listed: list[str] | None, features: Any, images: Any
) -> Source:
    """`features` and `images` are those of other files, if any."""
    name = bundle.require(options.candidates_in, known.CANDIDATES, "Give --candidates-in.")
    stored, found = _matrix(bundle, name), []
    key = bundle.find(options.features_in, known.FEATURES)
    if features is None and key and key != name:
        features = load_features(bundle, key)
        found.append(f"features in {key!r}")
    if images is None and (key := bundle.find(None, known.IMAGES)):
        images = bundle.load(key)
        found.append(f"images in {key!r}")
    names = bundle.texts(bundle.find(options.names_in, known.NAMES))
    examples = next((len(rows) for rows in (images, names) if rows is not None), None)
    flipped = _is_class_by_example(stored.shape, examples, features, options.examples_in)
    matrix = stored.T if flipped else stored
    if matrix.shape[1] > MAX_CLASSES:
        raise ClspError(
            f"{bundle.path} has {matrix.shape[1]:,} classes; the most is {MAX_CLASSES:,}."
        )
    sets = as_sets(matrix)
    if features is not None and len(features) != len(sets) == features.shape[1]:
        features = features.T

    def write(file: BinaryIO, after: Sets) -> None:
        pruned = _holding(after, matrix, sets)
        pruned = pruned.T if flipped else pruned
        is_sparse = scipy.sparse.issparse(stored)
        bundle.write(file, name, pruned.asformat(stored.format) if is_sparse else pruned)

    truth_name = bundle.find(options.truth_in, known.TRUE_LABELS)
    truth = None if truth_name in (None, name) else bundle.load(str(truth_name))
    class_names = listed or bundle.texts(bundle.find(None, known.CLASSES))
    classes = _classes(sets.shape[1], class_names, truth, options.first_label)
    where = "" if name == ONLY else f" in {name!r}"
    found.insert(0, f"candidates{where} as {'C x n' if flipped else 'n x C'}")
    source = Source(
        sets=sets,
        classes=classes,
        write=write,
        names=names,
        features=features,
        images=images,
        found=found,
    )
    if truth is not None:
        labels = _true_labels(truth, source, flipped)
        add_truth(source, labels, repr(truth_name), options, lambda row: f"row {row}")
    return source


def load_features(bundle: Bundle, name: str) -> Any:
    features = bundle.load(name)
    if features.ndim != 2:
        raise ClspError(
            f"The features {name!r} in {bundle.path} have shape {features.shape}, not (n, d). "
            "If they are images, call them 'images'."
        )
    check_unpacked(bundle.path, features.shape[0] * features.shape[1])
    return to_numpy(features)


def _matrix(bundle: Bundle, name: str) -> Any:
    matrix = bundle.load(name)
    advice = "Save a 0/1 matrix with a column per class, or the label lists in a table."
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or min(matrix.shape) < 2:
        raise ClspError(
            f"The candidates in {bundle.path} have shape {matrix.shape} and type {matrix.dtype}. "
            + advice
        )
    check_cells(bundle.path, matrix.shape, MOST_SET_CELLS)
    if isinstance(matrix, np.ndarray) and np.nanmax(matrix) > 1:
        # MATLAB keeps whole numbers as floats.
        whole = np.nan_to_num(matrix if len(matrix) >= matrix.shape[1] else matrix.T, nan=-1)
        if (whole % 1 == 0).all() and looks_like_label_numbers(whole.astype(np.int64)):
            raise ClspError(f"The candidates in {bundle.path} look like label numbers. {advice}")
    return matrix


def _is_class_by_example(
    shape: tuple[int, int], examples: int | None, features: Any, examples_in: str | None
) -> bool:
    if examples_in is not None:
        return examples_in == "columns"
    counts = [examples] if examples else [] if features is None else list(features.shape)
    fitting = [count for count in counts if count in shape]
    if counts and not fitting:
        raise ClspError(
            f"The candidates are {shape[0]} x {shape[1]}, which does not fit {counts[0]} examples. "
            "Give one feature row or image per candidate set, in the same order."
        )
    if shape[0] == shape[1] or (not counts and shape[0] < shape[1]):
        raise ClspError(
            f"The candidates are {shape[0]} x {shape[1]}, so the examples could be its rows or its "
            "columns. Say which with --examples-in rows or --examples-in columns."
        )
    # If both sides fit, there are as many features as classes, and more examples than either.
    return bool(counts) and max(fitting) == shape[1]


def _holding(after: Sets, matrix: Any, before: Sets) -> Any:
    """In the matrix's own type and conventions."""
    is_sparse = scipy.sparse.issparse(matrix)
    old = np.ravel((matrix.tocsr() if is_sparse else matrix)[before.rows, before.labels])
    kept, was_there = before.among(after), after.among(before)
    # An added label counts as much as the least of its row did.
    values = np.minimum.reduceat(old, before.starts[:-1])[after.rows]
    values[was_there] = old[kept]
    if old.dtype.kind == "f" and np.allclose(np.bincount(before.rows, old), 1, atol=1e-2):
        changed = np.bincount(before.rows, ~kept) + np.bincount(after.rows, ~was_there) > 0
        shares = values / np.bincount(after.rows, values)[after.rows]
        values = np.where(changed[after.rows], shares, values).astype(old.dtype)
    if is_sparse:
        return after.sparse(values)
    new = matrix.copy()
    # Much of the field writes -1 for a label that is no candidate.
    absent = matrix.min() if (matrix != 0).all() and matrix.min() < 0 else 0
    new[before.rows, before.labels] = absent
    new[after.rows, after.labels] = values
    return new


def _classes(count: int, names: list[str] | None, truth: Any, first: int | None) -> Classes:
    if names and len(names) != count:
        raise ClspError(f"There are {len(names)} names for {count} classes.")
    if names:
        return Classes(distinct(names, "The list of classes"), first)
    # Unnamed columns are counted as the true labels count them.
    is_numbers = isinstance(truth, np.ndarray) and truth.dtype.kind in "iuf"
    if first is None and is_numbers and truth.squeeze().ndim == 1:
        first = first_label(np.unique(truth).tolist(), count)
    return Classes.numbered(count, first or 0)


def _true_labels(truth: Any, source: Source, flipped: bool) -> list[str]:
    shape = source.sets.shape
    if sorted(truth.shape) != sorted(shape):
        values = truth.data if scipy.sparse.issparse(truth) else truth.ravel()
        return [as_text(value) for value in values.tolist()]
    flipped = flipped if shape[0] == shape[1] else truth.shape != shape
    marked = as_sets(truth.T if flipped else truth, allow_empty=True)
    labels = [""] * len(marked)
    for row, label in zip(marked.rows.tolist(), marked.labels.tolist(), strict=True):
        labels[row] = source.classes.names[label] if marked.sizes[row] == 1 else ""
    return labels
