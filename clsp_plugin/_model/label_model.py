"""The label model: fitted to features and candidate sets, and then asked about any row."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.blocks import joined, own_threads
from .._core.errors import ClspError
from .._core.estimate import Estimate
from .._core.inputs import Floats, Ints
from .._core.sets import Sets
from .._search import exact
from .._search.ranking import nearest_to
from . import checks, constants
from .evidence import Examples, Term, Training
from .rounds import Classifier, Rounds, normalized
from .scaling import Scaling
from .set_model import SetModel
from .terms import default_terms

NEIGHBORS = max(constants.NEIGHBOR_COUNTS)


class LabelModel:
    """It alternates between predicting classes and explaining sets. It can be pickled."""

    estimate: Estimate
    """About the candidates that it was fitted on."""
    scaling: Scaling
    classifier: Classifier | None
    """None if the evidence says nothing. The class frequencies then answer."""
    set_model: SetModel | None

    def __init__(self, terms: Sequence[Term] | None = None, *, quick: bool = False) -> None:
        """`quick` gives up some accuracy on large data, for an estimate that decides nothing."""
        self._terms, self._quick = default_terms() if terms is None else terms, quick

    @own_threads()
    def fit(
        self, features: NDArray[Any], sets: Sets, neighbors: Ints | None = None
    ) -> "LabelModel":
        """Without `neighbors`, it searches the standardised features exactly."""
        self.scaling, self.classifier, self.set_model = Scaling(features), None, None
        self._training = training = self._gather(features, sets, neighbors)
        even = (1 / sets.sizes[sets.rows]).astype(np.float32)
        self._frequencies = (sets.per_class(even) / len(sets)).astype(np.float32)
        self.estimate = Estimate(even, np.arange(0), informative=False)
        if len(sets) >= constants.FEWEST_ROWS and training.unit.any():
            # Classes that no set holds would distort every rate.
            labels = np.searchsorted(training.classes, sets.labels).astype(np.int32)
            self._alternate(Sets(sets.rows, labels, (len(sets), len(training.classes))))
        return self

    def class_probabilities(self, rows: Ints) -> Floats:
        """(rows, C) for training rows, from the other rows alone. So it covers the classes outside
        a row's set too."""
        if self.classifier is None or not len(rows):
            return np.tile(self._frequencies, (len(rows), 1))
        return self._widened(self.classifier.for_training_rows(self._training, np.asarray(rows)))

    def predict_proba(self, features: NDArray[Any]) -> Floats:
        """(rows, C) for new rows. A row's answer does not depend on the others in its batch."""
        training, classifier = self._training, self.classifier
        if features.shape[1:] != training.unit.shape[1:]:
            raise ClspError(
                f"The model was fitted on {training.unit.shape[1]} features a row, and the new "
                f"rows have shape {features.shape}. Extract both in the same way."
            )
        if classifier is None or not len(features):
            return np.tile(self._frequencies, (len(features), 1))
        unit = self.scaling.apply(features)
        neighbors = nearest_to(training.unit, unit, training.neighbors.shape[1])

        def predict(block: slice) -> Floats:
            new = Examples(features[block], unit[block], neighbors[block], rows=None)
            return classifier.by_copy(new).mean(axis=1)

        return self._widened(joined(predict, classifier.evidence.blocks(len(features))))

    def _gather(self, features: NDArray[Any], sets: Sets, neighbors: Ints | None) -> Training:
        unit, rows = self.scaling.apply(features), len(sets)
        if neighbors is None:
            neighbors = exact.nearest(unit, min(NEIGHBORS, rows - 1))
        most = constants.MOST_KERNEL_ROWS_IF_QUICK if self._quick else constants.MOST_KERNEL_ROWS
        order = np.random.default_rng(constants.SEED).permutation(rows)
        used = np.flatnonzero(sets.per_class())
        return Training(features, unit, neighbors[:, :NEIGHBORS], used, order, rows > most)

    def _alternate(self, sets: Sets) -> None:
        training = self._training
        terms = [term for term in map(copy.copy, self._terms) if term.prepare(training)]
        copy_cells = 0 if self._quick and training.is_large else constants.COPY_CELLS
        rounds = Rounds(sets, training, terms, copy_cells)
        answer = np.zeros_like(rounds.soft)
        for number, (by_class, share) in enumerate(constants.ROUNDS):
            likelihood = np.ones_like(answer)
            if by_class:
                likelihood = SetModel(sets, rounds.soft).likelihood()
            classifier = rounds.fit_classifier(likelihood)
            if number == 0 and not checks.beats_the_prior(classifier, sets, rounds.held):
                return
            rounds.reweight(classifier, likelihood)
            answer += share * rounds.soft

        self.classifier, self.set_model = classifier, SetModel(sets, rounds.soft)
        misfit = checks.find_misfit(sets, rounds.soft, training, classifier, self.set_model)
        self.estimate = Estimate(
            probabilities=normalized(sets, answer ** (1 / misfit.temperature)),
            suspect_rows=np.flatnonzero(rounds.suspects),
            informative=True,
            dependent=misfit.dependent,
            popular=misfit.popular,
        )

    def _widened(self, probabilities: Floats) -> Floats:
        """With zeros for the classes that no set holds."""
        table = np.zeros((len(probabilities), len(self._frequencies)), np.float32)
        table[:, self._training.classes] = probabilities
        return table
