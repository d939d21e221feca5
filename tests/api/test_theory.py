import numpy as np
import pytest

from clsp_plugin import ClspError, evaluate, prune
from clsp_plugin.theory import (
    distinguishability,
    error_bound,
    extra_error_bound,
    suggest_vote_setting,
)

from ..helpers import clusters

TRIALS = 200_000


def simulate(k, delta, rho, size):
    """For each gamma, in which trials the paper's rule removes the true label."""
    random = np.random.default_rng(0)
    votes = random.binomial(k, [delta] + [1 - rho] * (size - 1), (TRIALS, size))
    return (votes[:, :1] > -np.sort(-votes, axis=1)).T


@pytest.mark.parametrize(
    ("k", "delta", "rho", "size"),
    [(20, 0.4, 0.5, 6), (5, 0.2, 0.8, 3), (50, 0.8, 0.2, 6), (2000, 0.5, 0.49, 4)],
)
def test_both_theorems_agree_with_simulation(k, delta, rho, size):
    lost = simulate(k, delta, rho, size)
    tolerance = 4 * 0.5 / TRIALS**0.5
    for gamma in range(size):
        bound = error_bound(k=k, delta=delta, rho=rho, size=size, gamma=gamma)
        assert bound == pytest.approx(lost[gamma].mean(), abs=tolerance)
        for smaller in range(gamma + 1):
            extra = extra_error_bound(k, delta, rho, size, smaller, gamma)
            assert extra == pytest.approx((lost[gamma] & ~lost[smaller]).mean(), abs=tolerance)


def test_a_known_value():
    assert error_bound(20, 0.4, 0.5, 6, 3) == pytest.approx(0.15957, abs=5e-6)


@pytest.mark.parametrize(("delta", "rho"), [(0.5, 0.5), (0.3, 0.5), (0.9, 0.6), (0, 1), (1, 0)])
def test_large_arguments_are_stable(delta, rho):
    low, high = (error_bound(2000, delta, rho, 1000, gamma) for gamma in (200, 900))
    assert 0 <= low <= high <= 1
    extra = extra_error_bound(2000, delta, rho, 1000, 200, 900)
    assert low + extra == pytest.approx(high, rel=1e-8, abs=0)


def test_delta_and_rho_by_hand():
    features = [[1, 0], [1, 0.1], [1, 0.3], [0, 1]]
    sets = [[0, 1], [0], [1, 2], [2]]
    # Row 0's neighbors are rows 1, then 2.
    assert distinguishability(features, sets, {0: 0}, [1, 2]) == [(1, 0, 0), (2, 0.5, 0.5)]


def test_delta_and_rho_of_separate_classes():
    features, sets, labels = clusters(rows=1000, spread=0.1, rate=0.3)
    for _, delta, rho in distinguishability(features, sets, labels, [100]):
        assert delta == 0
        assert 0.2 < rho < 0.35


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
def test_the_suggested_setting_keeps_its_budget():
    features, sets, labels = clusters(rows=1500, classes=8, spread=1.0)
    k, tau = suggest_vote_setting(features, sets, dict(enumerate(labels[:500])), max_error=0.01)
    scores = evaluate(sets, prune(features, sets, k=k, tau=tau).candidates, labels)
    assert scores.alpha <= 0.015
    assert scores.beta > 0.3
    assert (
        suggest_vote_setting(np.random.default_rng(0).permutation(features), sets, labels).tau == 0
    )


def test_bad_arguments():
    with pytest.raises(ClspError, match="gamma must be a whole number from 0 to 5"):
        error_bound(20, 0.4, 0.5, 6, 6)
    with pytest.raises(ClspError, match="Swap them"):
        extra_error_bound(20, 0.4, 0.5, 6, 3, 2)
