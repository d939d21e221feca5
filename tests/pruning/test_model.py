"""The label model can be kept, fed and asked."""

import gc
import pickle
import weakref

import numpy as np
import pytest

from clsp_plugin import ClspError, prune
from clsp_plugin._builtin.pruning.model.base_learners import default_learners
from clsp_plugin._builtin.pruning.model.ensemble import BaseLearner
from clsp_plugin._builtin.pruning.model.label_model import LabelModel
from clsp_plugin._data.sets import Sets

from ..helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

ALL_FEATURES, ALL_SETS, ALL_LABELS = clusters(rows=900, classes=6, spread=1.2)
# A constant column, and a class in no set.
ALL_FEATURES = np.c_[ALL_FEATURES, np.ones(900)]
ALL_SETS, ALL_LABELS = np.pad(ALL_SETS, ((0, 0), (1, 0))), ALL_LABELS + 1
FEATURES, SETS, LABELS = ALL_FEATURES[:600], Sets.of(ALL_SETS[:600]), ALL_LABELS[:600]
NEW, NEW_LABELS = ALL_FEATURES[600:], ALL_LABELS[600:]


@pytest.fixture(scope="module")
def model():
    return LabelModel().fit(FEATURES, SETS)


def test_its_estimate_is_the_one_that_prune_uses(model):
    probabilities = prune(FEATURES, SETS.dense()).probabilities
    assert np.array_equal(SETS.dense(model.estimate.probabilities), probabilities)


def test_it_labels_new_rows_with_honest_probabilities(model):
    probabilities = model.predict_proba(NEW)
    accuracy = np.mean(probabilities.argmax(axis=1) == NEW_LABELS)
    assert accuracy > 0.85
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert not probabilities[:, 0].any()
    with pytest.raises(ClspError, match="fitted on 17 features"):
        model.predict_proba(NEW[:, :5])


def test_a_pickled_model_predicts_new_rows_alike_in_any_batch(model):
    whole, kept = model.predict_proba(NEW), pickle.loads(pickle.dumps(model))
    assert np.array_equal(kept.predict_proba(NEW), whole)
    order = np.random.default_rng(0).permutation(len(NEW))
    for parts in (7, len(NEW)):
        batches = [kept.predict_proba(NEW[rows]) for rows in np.array_split(order, parts)]
        assert np.abs(np.concatenate(batches) - whole[order]).max() < 1e-4
    assert kept.predict_proba(NEW[:0]).shape == (0, 7)


def test_a_column_that_was_constant_says_nothing_about_new_rows(model):
    assert np.array_equal(model.predict_proba(NEW + 9 * np.eye(17)[16]), model.predict_proba(NEW))


def test_it_names_the_likeliest_class_outside_a_set():
    sets = SETS.dense()
    robbed = np.flatnonzero(sets.sum(axis=1) > 1)[::15]
    sets[robbed, LABELS[robbed]] = False
    outside = LabelModel().fit(FEATURES, Sets.of(sets)).estimate.outside_labels
    assert np.mean(outside[robbed] == LABELS[robbed]) > 0.8


def test_it_learns_from_plain_labels_and_falls_back_on_frequencies():
    plain = Sets.of(np.eye(7)[LABELS])
    predicted = LabelModel().fit(FEATURES, plain).predict_proba(NEW)
    assert np.mean(predicted.argmax(axis=1) == NEW_LABELS) > 0.85
    uninformed = LabelModel().fit(np.random.default_rng(0).permutation(FEATURES), plain)
    assert np.allclose(uninformed.predict_proba(NEW[:2]), [0] + [1 / 6] * 6)


class Scores(BaseLearner):
    """Another model's logits for the training rows."""

    name = "scores"

    def __init__(self, table):
        self.table = table

    def prepare(self, training):
        self.table = self.table[:, training.classes]
        return True

    def predict(self, examples):
        if examples.rows is None:
            return np.zeros((len(examples.unit), self.table.shape[1]))
        return self.table[examples.rows]


def test_a_term_of_evidence_joins_without_an_edit_to_the_model(model):
    def fitted_with(table):
        joined = LabelModel([*default_learners(), Scores(table)]).fit(FEATURES, SETS)
        return joined, dict(joined.classifier.calibration.weights)["scores"]

    def chance_of_truth(model):
        return model.estimate.probabilities[SETS.are_true(LABELS)].mean()

    noise = np.random.default_rng(1).normal(size=SETS.shape)
    informed, trust = fitted_with(3 * np.eye(7)[LABELS] + noise)
    misled, distrust = fitted_with(noise)
    assert trust > 0.5 > 0.2 > distrust
    assert 1 - chance_of_truth(informed) < (1 - chance_of_truth(model)) / 2
    assert chance_of_truth(misled) == pytest.approx(chance_of_truth(model), abs=0.01)
    assert informed.predict_proba(NEW).shape == (300, 7)


def test_nothing_of_a_fit_outlives_the_callers_data():
    features = FEATURES.copy()
    result = prune(features, SETS.dense())
    held = [weakref.ref(one) for one in (result.estimate, result.neighbors.base)]
    del result, features
    gc.collect()
    assert [one() for one in held] == [None, None]
