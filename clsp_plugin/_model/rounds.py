"""One round of a fit: predict each row's class from the others, and reweight its set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from .._core.blocks import each, joined
from .._core.inputs import Floats, Ints, Mask
from .._core.sets import Sets
from . import constants
from .calibration import Calibration, calibrate
from .evidence import Evidence, Examples, Targets, Term, Training


def normalized(sets: Sets, weights: Floats) -> Floats:
    return weights / np.add.reduceat(weights, sets.starts[:-1], axis=0)[sets.rows]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Class probabilities from the evidence alone, without a row's own set."""

    evidence: Evidence
    calibration: Calibration
    prior: Floats

    def by_copy(self, examples: Examples) -> Floats:
        """(rows, copies, C)."""
        guesses = self.evidence.guesses(examples)
        shape = (len(examples.unit), *self.evidence.shape)
        return self.calibration.predict(
            self.evidence.logits(guesses, self.prior), self.prior, shape
        )

    def for_training_rows(self, training: Training, rows: Ints) -> Floats:
        """(rows, C)."""
        blocks = self.evidence.blocks(len(rows))
        return joined(lambda b: self.by_copy(training.examples(rows[b])).mean(axis=1), blocks)


class Rounds:
    """The state between rounds.

    Several copies of the procedure run side by side. A copy never sees the sets of its held-out
    rows: it trains on its own guess for them.
    """

    def __init__(
        self, sets: Sets, training: Training, terms: Sequence[Term], copy_cells: int
    ) -> None:
        rows, classes = sets.shape
        self._sets, self._training = sets, training
        copies = min(max(copy_cells // (rows * classes), 1), constants.FOLDS)
        self._evidence = Evidence(terms, copies, classes)
        most = max(constants.FEWEST_CALIBRATION_ROWS, constants.CALIBRATION_CELLS // classes)
        places = np.flatnonzero(np.arange(rows) % constants.FOLDS < copies)[:most]
        self.held, self._holder = training.shuffled_rows[places], places % constants.FOLDS
        self.soft = (1 / sets.sizes[sets.rows]).astype(np.float32)
        """Per candidate: its weight as the true label, averaged over the copies."""
        self.suspects: Mask = np.zeros(rows, bool)
        self._weights = np.repeat(self.soft[:, None], copies, axis=1)
        shares = (sets.per_class(self.soft) / rows).astype(np.float32)
        self._held_guesses = np.tile(shares, (len(places), 1))

    def fit_classifier(self, likelihood: Floats) -> Classifier:
        """Fit the terms to the current weights, and mix them on the held-out rows."""
        evidence, (rows, classes) = self._evidence, self._sets.shape
        prior = ((self._sets.per_class(self.soft) + 1) / (rows + classes)).astype(np.float32)
        targets = Targets(self._targets())
        for term in evidence.terms:
            term.fit(targets)

        def by_their_holders(block: slice) -> list[Floats]:
            cells = np.arange(block.stop - block.start), self._holder[block]
            examples = self._training.examples(self.held[block])
            return [table[cells] for table in evidence.guesses(examples)]

        parts = each(by_their_holders, evidence.blocks(len(self.held)))
        guesses = [np.concatenate(tables) for tables in zip(*parts, strict=True)]
        chances = self._sets.sparse(likelihood)[self.held].toarray()
        calibration = calibrate(evidence.logits(guesses, prior), chances, prior)
        return Classifier(evidence, calibration, prior)

    def reweight(self, classifier: Classifier, likelihood: Floats) -> None:
        sets, place_among_held = self._sets, np.full(len(self._sets), -1)
        place_among_held[self.held] = np.arange(len(self.held))
        expected = np.bincount(sets.rows, classifier.prior[sets.labels])

        def reweight_block(block: slice) -> None:
            predicted, span = classifier.by_copy(self._training.examples(block)), sets.span(block)
            lines, labels = sets.rows[span] - block.start, sets.labels[span]
            self._weights[span] = predicted[lines, :, labels] * likelihood[span, None]
            held = np.flatnonzero(place_among_held[block] >= 0)
            places = place_among_held[block][held]
            self._held_guesses[places] = predicted[held, self._holder[places]]
            mean = predicted.mean(axis=1)
            inside = np.bincount(lines, mean[lines, labels])
            mean[lines, labels] = 0
            favours_another = mean.max(axis=1) > 0.5
            self.suspects[block] = favours_another & (inside < constants.SUSPECT * expected[block])

        each(reweight_block, self._evidence.blocks(len(sets)))
        self._weights = normalized(sets, self._weights)
        self.soft = self._weights.mean(axis=1)

    def _targets(self) -> Any:
        """(n, copies * C)."""
        sets, rows, (copies, classes) = self._sets, len(self._sets), self._evidence.shape
        if copies > 1 or rows * classes <= constants.MOST_DENSE_CELLS:
            table = np.zeros((rows, copies, classes), np.float32)
            table[sets.rows, :, sets.labels] = self._weights
            table[self.held, self._holder] = self._held_guesses
            return table.reshape(rows, -1)
        seen = ~np.isin(sets.rows, self.held)
        lines = np.ones(len(self.held), np.float32), (self.held, np.arange(len(self.held)))
        placing = scipy.sparse.csr_matrix(lines, shape=(rows, len(self.held)))
        guessed = placing @ scipy.sparse.csr_matrix(self._held_guesses)
        return sets.where(seen).sparse(self._weights[seen, 0]) + guessed
