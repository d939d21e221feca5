"""Find the candidates or votes, and what goes with them, among a file's arrays."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import groupby
from string import digits
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from .._data.annotations import (
    MAX_CLASSES,
    MOST_EMPTY_ROWS,
    NO_VOTE,
    Annotations,
    as_annotations,
    large_no_vote,
    looks_like_class_numbers,
    zero_may_be_no_vote,
)
from .._data.inputs import dense_features, of_class_columns, to_numpy
from .._data.sets import Sets, row_blocks
from .._util.errors import ClspError, listing
from .additions import RESTORED
from .arrays import bundle as known
from .arrays.bundle import ONLY, Bundle
from .classes import Classes, distinct, first_label
from .label_cells import ZERO_QUESTION
from .layouts import counted
from .options import MOST_SET_CELLS, ReadOptions, check_cells, check_count, check_unpacked
from .source import Source
from .tables import read_table
from .text import as_text
from .truth import add_truth


class VoterMatrix:
    def __init__(self, matrix: NDArray[Any], options: ReadOptions, classes: int | None) -> None:
        """`matrix` is (n, voters). `classes` is their number, if they have names."""
        self._given, first = matrix, options.first_label
        numbers = matrix.astype(np.float64)
        for old, new in options.renamed_labels().items():
            try:
                numbers[matrix == int(old)] = int(new or NO_VOTE)
            except ValueError:
                raise ClspError(f"The labels are numbers, so {old!r} cannot be one.") from None
        if not classes and (number := large_no_vote(numbers)):
            raise ClspError(
                f"{number} is far above the other class numbers. If it stands for no vote, say "
                f"--ignore-label {number}. If it is a class, list all classes in --classes."
            )
        if first is None and zero_may_be_no_vote(numbers):
            raise ClspError(ZERO_QUESTION)
        if first is None and classes and (numbers >= 0).any():
            first = first_label(np.unique(numbers[numbers >= 0]).tolist(), classes)
        self.first = first or 0
        self.votes: Annotations = as_annotations(numbers, self.first)
        highest = int(self.votes.labels.max())
        if classes and highest >= classes:
            raise ClspError(
                f"A vote is for {highest + self.first}, but only {classes} classes are named."
            )
        self.sets = self.votes.as_sets((len(matrix), classes or highest + 1))

    def holding(self, after: Sets) -> NDArray[Any]:
        """Removed votes become none. Added labels get a further voter."""
        given, votes = self._given, self.votes
        is_float = given.dtype.kind == "f"
        no_vote: float = np.nan if is_float and np.isnan(given).any() else NO_VOTE
        if self.first == 1 and not (given == NO_VOTE).any() and no_vote == NO_VOTE:
            no_vote = 0
        new = given.astype(np.result_type(given.dtype, np.int8) if no_vote else given.dtype)
        gone = ~Sets(votes.rows, votes.labels, after.shape).among(after)
        assert votes.voters is not None
        new[votes.rows[gone], votes.voters[gone]] = no_vote
        if len((added := after.without(self.sets)).rows):
            new = np.c_[new, np.full(len(new), no_vote, new.dtype)]
            new[added.rows, -1] = added.labels + self.first
        return new


def from_arrays(
    bundle: Bundle, options: ReadOptions, listed: list[str] | None, features: Any, images: Any
) -> Source:
    """`features` and `images` are those of other files, if any."""
    parts, found = _candidate_arrays(bundle, options), []
    name, has_vectors = parts[0], len(parts) > 1
    by_name = {known.ANNOTATIONS: "voters", known.COUNTS: "columns"}.get(name)
    options = replace(options, layout=options.layout or by_name)
    if texts := bundle.texts(key := bundle.find(options.text_in, known.TEXTS)):
        found.append(f"texts in {key!r}")
    stored = _voter_vectors(bundle, parts) if has_vectors else _matrix(bundle, name)
    key = bundle.find(options.features_in, known.FEATURES)
    if options.features is None and key and key != name:
        features = load_features(bundle, key)
        found.append(f"features in {key!r}")
    if images is None and (key := bundle.find(None, known.IMAGES)):
        images = bundle.load(key)
        found.append(f"images in {key!r}")
    names = bundle.texts(bundle.find(options.names_in, known.NAMES))
    examples = next((len(rows) for rows in (images, names, texts) if rows is not None), None)
    examples_in = "rows" if has_vectors else options.examples_in
    if examples is None and features is None and options.features:  # a table, which is read later
        examples = len(read_table(options.features, ReadOptions()).lines)
    flipped = _is_class_by_example(stored.shape, examples, features, examples_in)
    matrix = stored.T if flipped else stored
    if matrix.shape[1] > MAX_CLASSES:
        raise ClspError(
            f"{bundle.path} has {matrix.shape[1]:,} classes; the most is {MAX_CLASSES:,}."
        )
    if features is not None and features.shape[0] != matrix.shape[0] == features.shape[1]:
        features = features.T
    truth_name = bundle.find(options.truth_in, known.TRUE_LABELS)
    truth = None if truth_name in (None, *parts) else bundle.load(str(truth_name))
    class_names = listed or bundle.texts(bundle.find(None, known.CLASSES))

    holding: Callable[[Sets], Any]
    votes: Annotations | None
    first: int | None
    if options.layout == "voters" or has_vectors:
        voters = VoterMatrix(to_numpy(matrix), options, len(class_names or ()))
        check_cells(bundle.path, voters.sets.shape, MOST_SET_CELLS)
        sets, votes, holding, first = voters.sets, voters.votes, voters.holding, voters.first
        shape = f"{matrix.shape[1]} voters"
    else:
        sets, first = _of_class_columns(bundle, matrix, options), options.first_label
        votes = counted(sets, matrix.tocsr() if scipy.sparse.issparse(matrix) else matrix)
        holding, shape = (
            partial(_holding, matrix=matrix, before=sets),
            "C x n" if flipped else "n x C",
        )

    def write(file: BinaryIO, after: Sets) -> None:
        new = holding(after)
        if has_vectors:
            like = bundle.load(name).shape
            names = [*parts, RESTORED]
            bundle.write(
                file, {k: v.reshape(like).copy() for k, v in zip(names, new.T, strict=False)}
            )
            return
        new = new.T if flipped else new
        bundle.write(file, {name: type(stored)(new) if scipy.sparse.issparse(stored) else new})

    classes = _classes(sets.shape[1], class_names, truth, first)
    where = "" if name == ONLY else f" in {listing([repr(part) for part in parts])}"
    found.insert(0, f"candidates{where} as {shape}")
    source = Source(
        sets=sets,
        classes=classes,
        write=write,
        votes=votes,
        keys=lambda: bundle.vectors(len(sets), [*parts, truth_name]),
        names=names,
        features=features,
        images=images,
        texts=texts,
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
    if scipy.sparse.issparse(features):
        return dense_features(features)
    check_unpacked(bundle.path, 4 * features.size)  # as floats
    return features


def _candidate_arrays(bundle: Bundle, options: ReadOptions) -> list[str]:
    """One matrix, or a vector per voter."""
    given = options.candidates_in
    if given is not None and given not in bundle.names and "," in given:
        return [bundle.require(name.strip(), (), "") for name in given.split(",")]
    fix = "Give --candidates-in."
    numbered = [list(run) for _, run in groupby(sorted(bundle.names), lambda n: n.rstrip(digits))]
    if len(voters := max(numbered, key=len, default=[])) > 1:
        fix = f"If each is a voter's, say --candidates-in {shlex.quote(','.join(voters))}."
    return [bundle.require(given, known.SETS_OR_VOTES, fix)]


def _voter_vectors(bundle: Bundle, names: list[str]) -> Any:
    vectors = [to_numpy(bundle.load(name)).squeeze() for name in names]
    if any(
        v.ndim != 1 or v.shape != vectors[0].shape or v.dtype.kind not in "iuf" for v in vectors
    ):
        shapes = listing([f"{n} {v.shape} {v.dtype}" for n, v in zip(names, vectors, strict=True)])
        raise ClspError(f"Each voter's array must hold a class number per example. See: {shapes}.")
    return np.stack(vectors, axis=1)


def _of_class_columns(bundle: Bundle, matrix: Any, options: ReadOptions) -> Sets:
    if options.layout not in (None, "columns") or options.renamed_labels():
        raise ClspError(
            f"{bundle.path} holds a matrix, whose layout is columns or voters. --ignore-label and "
            "--merge-label need --layout voters."
        )
    if options.layout is None and looks_like_class_numbers(matrix):
        raise ClspError(
            f"The candidates in {bundle.path} look like label numbers. Say --layout voters if each "
            "column is a voter or a place in a list, with -1 or NaN for none. Say --layout columns "
            "if each is a class, with counts or weights."
        )
    if not scipy.sparse.issparse(matrix):
        count = sum(np.count_nonzero(matrix[block] > 0) for block in row_blocks(*matrix.shape))
        check_count(bundle.path, int(count), "candidates", least=5_000_000, per_byte=50)
    sets = of_class_columns(matrix, allow_nan=options.layout == "columns")
    if (
        options.layout is None
        and np.mean(sets.sizes == 0) > MOST_EMPTY_ROWS
        and matrix.max() == 1
        and matrix.dtype != bool
    ):
        raise ClspError(
            f"Many rows of the candidates in {bundle.path} hold no 1. Say --layout columns if they "
            "have no label, or --layout voters if each column is a voter and 0 is a class."
        )
    return sets


def _matrix(bundle: Bundle, name: str) -> Any:
    matrix = bundle.load(name)
    advice = "Save a 0/1 matrix with a column per class, or the label lists in a table."
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or min(matrix.shape) < 2:
        raise ClspError(
            f"The candidates in {bundle.path} have shape {matrix.shape} and type {matrix.dtype}. "
            + advice
        )
    check_cells(bundle.path, matrix.shape, MOST_SET_CELLS)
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
    # An added label gets the fewest votes, or else the least weight of its row.
    least = np.ones(len(before), old.dtype)
    least[before.labelled] = np.minimum.reduceat(old, before.starts[before.labelled])
    values = (least if (old * 1.0 % 1).any() else np.full_like(least, old.min()))[after.rows]
    values[was_there] = old[kept]
    if old.dtype.kind == "f" and np.allclose(
        np.bincount(before.rows, old)[before.labelled], 1, atol=1e-2
    ):
        changed = (before.where(~kept).sizes + after.where(~was_there).sizes) > 0
        shares = values / np.bincount(after.rows, values)[after.rows]
        values = np.where(changed[after.rows], shares, values).astype(old.dtype)
    if is_sparse:
        return after.sparse(values)
    new = matrix.copy()
    # Much of the field writes -1 or NaN for a label that is no candidate.
    others = matrix[~(matrix > 0)]
    absent = others[0] if len(others) and not (others == 0).any() else 0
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
        first = first_label(np.unique(truth[truth >= 0]).tolist() or [0], count)
    return Classes.numbered(count, first or 0)


def _true_labels(truth: Any, source: Source, flipped: bool) -> list[str]:
    shape = source.sets.shape
    if sorted(truth.shape) != sorted(shape):
        values = truth.data if scipy.sparse.issparse(truth) else truth.ravel()
        return [as_text(value) for value in values.tolist()]
    flipped = flipped if shape[0] == shape[1] else truth.shape != shape
    marked = of_class_columns(truth.T if flipped else truth)
    labels = [""] * len(marked)
    for row, label in zip(marked.rows.tolist(), marked.labels.tolist(), strict=True):
        labels[row] = source.classes.names[label] if marked.sizes[row] == 1 else ""
    return labels
