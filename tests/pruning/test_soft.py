"""The weights of the labels that auto keeps, and its care for rare classes."""

import numpy as np
import pytest

from clsp_plugin import evaluate, generators, prune

from ..helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

FEATURES, SETS, LABELS = clusters(rows=600, spread=2, rate=0.5)
ROWS = np.arange(len(SETS))


def assert_weighs_its_candidates(result):
    soft = result.soft_candidates
    assert soft.dtype == np.float32 and np.array_equal(soft > 0, result.candidates)
    assert (soft.max(axis=1) == result.candidates.any(axis=1)).all()
    assert np.array_equal(soft.astype(np.float16) > 0, result.candidates)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_likeliest_label_gets_one(seed):
    result = prune(*clusters(rows=400, spread=2, seed=seed)[:2])
    assert_weighs_its_candidates(result)
    assert np.array_equal(result.soft_candidates == 1, np.eye(5)[result.probabilities.argmax(1)])
    assert (result.candidates.sum(axis=1) > 1).sum() > 100


def test_true_labels_keep_their_weight_and_false_ones_do_not():
    soft, is_true = prune(FEATURES, SETS).soft_candidates, np.eye(5, dtype=bool)[LABELS]
    assert soft[is_true].mean() > 0.93
    assert soft[~is_true & (soft > 0)].mean() < 0.75


def test_weaker_features_give_flatter_weights():
    def exponent(spread):
        result = prune(*clusters(rows=1000, spread=spread, rate=0.5)[:2])
        odds = result.probabilities / result.probabilities.max(axis=1, keepdims=True)
        lower = result.candidates & (odds < 0.3)
        return np.median(np.log(result.soft_candidates[lower]) / np.log(odds[lower]))

    assert 0 < 2 * exponent(4) < exponent(1.7) <= 1.1


def test_vote_and_useless_features_give_the_mask():
    noise = np.random.default_rng(0).normal(size=FEATURES.shape)
    for result in (prune(FEATURES, SETS, k=10, tau=0.5), prune(noise, SETS)):
        assert np.array_equal(result.soft_candidates, result.candidates)
        assert result.candidates.sum() > len(SETS)


def test_a_row_whose_extraction_failed_keeps_even_weights():
    features = FEATURES.copy()
    features[:5] = 0
    assert np.array_equal(prune(features, SETS).soft_candidates[:5], SETS[:5])


def test_weights_follow_corrected_checked_and_restored_labels():
    outside = {int(row): int(np.argmin(SETS[row])) for row in ROWS[~SETS.all(axis=1)][:20]}
    corrected = prune(FEATURES, SETS, corrections=outside)
    assert np.array_equal(corrected.soft_candidates[[*outside]], np.eye(5)[[*outside.values()]])
    checked = prune(FEATURES, SETS, max_error=0.05, verified=dict(enumerate(LABELS[:300])))

    features, sets, labels = clusters(rows=2000, spread=1.3)
    robbed = np.flatnonzero(sets.sum(axis=1) > 1)[:400]
    sets[robbed, labels[robbed]] = False
    restored = prune(features, sets, restore=True)
    assert (added := restored.candidates & ~sets).sum() > 100
    assert (restored.soft_candidates[added] == 1).all()
    for result in (corrected, checked, restored):
        assert_weighs_its_candidates(result)
        assert 0 < result.soft_candidates[result.candidates].min() < 0.9


def test_a_cached_result_has_the_same_weights():
    first, second = (prune(FEATURES, SETS).soft_candidates for _ in range(2))
    assert np.array_equal(first, second) and len(np.unique(first)) > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "most", "imbalance"), [("cifar10", 500, 100), ("fashion", 250, 10)]
)
def test_small_long_tailed_sets_stay_within_twice_the_budget(shared_data, name, most, imbalance):
    whole = dict(np.load(shared_data / f"{name}.npz"))
    for seed in range(5):
        rows = np.concatenate([np.flatnonzero(whole["labels"] == c)[:most] for c in range(10)])
        rows = rows[generators.long_tailed(whole["labels"][rows], imbalance, seed=seed)]
        labels = whole["labels"][rows]
        sets = generators.uniform(labels, 0.5, seed=seed)
        kept = prune(whole["features"][rows], sets).candidates
        scores, is_lost = evaluate(sets, kept, labels), ~kept[np.arange(len(rows)), labels]
        assert scores.alpha <= 0.01 and scores.beta > 0.25
        assert (np.bincount(labels, is_lost) / np.bincount(labels)).max() < 0.1
