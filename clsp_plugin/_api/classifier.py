"""The label model as a scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import validation
from sklearn.utils.multiclass import check_classification_targets

from .._builtin.pruning.model import base_learners, label_model
from .._builtin.pruning.model.predictor import Predictor
from .._builtin.pruning.result import label_array
from .._data.annotations import Annotations
from .._data.inputs import Floats, as_sets, require_length
from .._data.label_arrays import informative_annotations
from .._data.sets import Sets
from .._util.checks import whole_number
from .._util.errors import ClspError
from .labels import common_index, read_labels
from .named_labels import has_names


class PartialLabelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from candidate sets, and predicts one label for a new row.

    Args:
        n_neighbors: how many of the nearest training rows have a say, up to 50.
        kernel: whether class borders may curve. Without, it fits faster.

    Attributes:
        classes_: the labels, in the order of `predict_proba`'s columns.
    """

    def __init__(self, n_neighbors: int = label_model.NEIGHBORS, kernel: bool = True) -> None:
        self.n_neighbors = n_neighbors
        self.kernel = kernel

    def fit(self, X: Any, y: Any) -> "PartialLabelClassifier":
        """`y` has a set per row, in any form that `prune` takes, or simply a label per row."""
        most = whole_number(1, label_model.NEIGHBORS)("n_neighbors", self.n_neighbors)
        sets, classes, votes = _read(y, X)
        features = self._checked(X, reset=True)
        require_length("feature rows", len(features), len(sets))
        used = base_learners.default_learners(bool(self.kernel), most)
        self._predictor = Predictor(used).fit(features, sets, votes=votes)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        validation.check_is_fitted(self, "classes_")
        return self._predictor.predict_proba(self._checked(X, reset=False))

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of predictions that are in their row's set. On true labels, the accuracy."""
        (sets, classes, _), predicted = _read(y, X), self.predict(X)
        require_length("feature rows", len(predicted), len(sets))
        numbers = {label: number for number, label in enumerate(classes.tolist())}
        guesses = np.array([numbers.get(label, -1) for label in predicted.tolist()])
        hits, rows = sets.where(sets.are_true(guesses)).sizes, sets.labelled
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(hits[rows], weights=weights))

    def _checked(self, features: Any, reset: bool) -> Any:
        # It was a method before scikit-learn 1.6.
        validate = getattr(validation, "validate_data", None) or BaseEstimator._validate_data  # noqa: SLF001
        return validate(self, features, reset=reset, dtype=[np.float64, np.float32])


def _read(y: Any, features: Any) -> tuple[Sets, Any, Annotations | None]:
    if y is None:
        raise ClspError("This estimator requires y to be passed, but the target y is None.")
    common_index(common_index(None, y), features)
    if hasattr(y, "__array__") and not hasattr(y, "shape"):
        y = np.asarray(y)
    if getattr(y, "shape", ())[1:] == (1,) and not hasattr(y, "iloc"):
        y = validation.column_or_1d(y, warn=True)
    rows = y.tolist() if getattr(y, "ndim", 0) == 1 else y
    if isinstance(rows, list) and all(map(np.isscalar, rows)) and not has_names(rows):
        single = validation.check_array(rows, ensure_2d=False, dtype=None)
        check_classification_targets(single)
        classes, numbers = np.unique(single, return_inverse=True)
        return (
            Sets.of_pairs(np.arange(len(rows)), numbers, (len(rows), len(classes))),
            classes,
            None,
        )
    labels = read_labels(y, features)
    sets = as_sets(labels.candidates, allow_empty=labels.has_gaps)
    classes = label_array(labels.classes.classes if labels.classes else range(sets.shape[1]))
    return sets, classes, informative_annotations(labels.votes)
