"""One round of the estimate: predict each row's class from the others, and reweight its set."""

from typing import Any

import numpy as np
import scipy.sparse

from .._core.blocks import each
from .._core.inputs import Floats, Ints, Mask
from .._core.sets import Sets, row_blocks
from .calibration import Calibration, calibrate, evidence
from .predictors import Guesses, Predictors, Rows

# Each fold is held out by one copy of the whole procedure. Copies run side by side, as many as
# fit in COPY_CELLS; large data needs only one to have enough held-out rows.
FOLDS = 10
COPY_CELLS = 5_000_000
CALIBRATION_CELLS = 500_000
FEWEST_CALIBRATION_ROWS = 5000
# Above this the targets are sparse, which is slower for few classes.
MOST_DENSE_CELLS = 20_000_000
# A row is suspect if the features clearly favour a class outside its set, and give the set less
# than this part of what the prior does.
SUSPECT = 0.5


def normalized(sets: Sets, weights: Floats) -> Floats:
    return weights / np.add.reduceat(weights, sets.starts[:-1], axis=0)[sets.rows]


class Rounds:
    """The state between rounds. A copy never sees the sets of its held-out rows: it trains on its
    own guess for them."""

    def __init__(self, sets: Sets, predictors: Predictors, order: Ints, copy_cells: int) -> None:
        rows, classes = sets.shape
        self._sets, self._predictors = sets, predictors
        self._copies = copies = min(max(copy_cells // (rows * classes), 1), FOLDS)
        most = max(FEWEST_CALIBRATION_ROWS, CALIBRATION_CELLS // classes)
        places = np.flatnonzero(np.arange(rows) % FOLDS < copies)[:most]
        self.held, self._holder = order[places], places % FOLDS
        self.soft = (1 / sets.sizes[sets.rows]).astype(np.float32)
        """Per candidate: its weight as the true label, averaged over the copies."""
        self.suspects: Mask = np.zeros(rows, bool)
        self._weights = np.repeat(self.soft[:, None], copies, axis=1)
        shares = (sets.per_class(self.soft) / rows).astype(np.float32)
        self._held_guesses = np.tile(shares, (len(places), 1))

    def calibrate(self, likelihood: Floats) -> Calibration:
        """Fit the predictors to the current weights, and mix them on the held-out rows."""
        rows, classes = self._sets.shape
        self.prior = ((self._sets.per_class(self.soft) + 1) / (rows + classes)).astype(np.float32)
        self._guess = self._predictors.fit(self._targets())

        def of_holders(block: slice) -> list[list[Floats]]:
            cells = np.arange(block.stop - block.start), self._holder[block]
            return [[table[cells] for table in kind] for kind in self._guesses(self.held[block])]

        parts = each(of_holders, self._blocks(len(self.held)))
        regressions, means = (
            [np.concatenate(tables) for tables in zip(*kind, strict=True)]
            for kind in zip(*parts, strict=True)
        )
        chances = self._sets.sparse(likelihood)[self.held].toarray()
        self._fit = calibrate(evidence((regressions, means), self.prior), chances, self.prior)
        return self._fit

    def reweight(self, likelihood: Floats) -> None:
        sets, place_among_held = self._sets, np.full(len(self._sets), -1)
        place_among_held[self.held] = np.arange(len(self.held))
        expected = np.bincount(sets.rows, self.prior[sets.labels])

        def reweight_block(block: slice) -> None:
            predicted, span = self._predict(block), sets.span(block)
            lines, labels = sets.rows[span] - block.start, sets.labels[span]
            self._weights[span] = predicted[lines, :, labels] * likelihood[span, None]
            held = np.flatnonzero(place_among_held[block] >= 0)
            places = place_among_held[block][held]
            self._held_guesses[places] = predicted[held, self._holder[places]]
            mean = predicted.mean(axis=1)
            unsupported = np.bincount(lines, mean[lines, labels]) < SUSPECT * expected[block]
            mean[lines, labels] = 0
            self.suspects[block] = unsupported & (mean.max(axis=1) > 0.5)

        each(reweight_block, self._blocks(len(sets)))
        self._weights = normalized(sets, self._weights)
        self.soft = self._weights.mean(axis=1)

    def predicted(self, rows: Ints) -> Floats:
        """(rows, C): the last round's class probabilities, from the features alone."""
        blocks = self._blocks(len(rows))
        return np.concatenate(each(lambda b: self._predict(rows[b]).mean(axis=1), blocks))

    def _blocks(self, rows: int) -> list[slice]:
        # Small enough for the processor's cache, yet with enough rows for a matrix product.
        return row_blocks(rows, min(16 * self._copies * self._sets.shape[1], 2**13))

    def _guesses(self, rows: Rows) -> Guesses:
        """Each as (rows, copies, C)."""
        shape = -1, self._copies, self._sets.shape[1]
        regressions, means = self._guess(rows)
        return [one.reshape(shape) for one in regressions], [one.reshape(shape) for one in means]

    def _predict(self, rows: Rows) -> Floats:
        return self._fit.predict(self._guesses(rows), self.prior)

    def _targets(self) -> Any:
        """(n, copies * C)."""
        sets, (rows, classes) = self._sets, self._sets.shape
        if self._copies > 1 or rows * classes <= MOST_DENSE_CELLS:
            table = np.zeros((rows, self._copies, classes), np.float32)
            table[sets.rows, :, sets.labels] = self._weights
            table[self.held, self._holder] = self._held_guesses
            return table.reshape(rows, -1)
        seen = ~np.isin(sets.rows, self.held)
        lines = np.ones(len(self.held), np.float32), (self.held, np.arange(len(self.held)))
        placing = scipy.sparse.csr_matrix(lines, shape=(rows, len(self.held)))
        guessed = placing @ scipy.sparse.csr_matrix(self._held_guesses)
        return sets.where(seen).sparse(self._weights[seen, 0]) + guessed
