import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsp_plugin import evaluate, paper_setting, prune

from ..helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")


def naive(features, candidates, k, tau):
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    kept = candidates.copy()
    for i, row in enumerate(candidates):
        others = [j for j in range(len(unit)) if j != i]
        nearest = sorted(others, key=lambda j: np.sum((unit[i] - unit[j]) ** 2))[:k]
        votes = {c: sum(not candidates[j, c] for j in nearest) for c in np.flatnonzero(row)}
        cut = sorted(votes.values(), reverse=True)[math.ceil(tau * (len(votes) - 1))]
        kept[i, [c for c, count in votes.items() if count > cut]] = False
    return kept


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 8), st.integers(0, 20))
def test_equals_a_naive_loop_with_ties_and_duplicates(seed, rows, classes, twentieths):
    random = np.random.default_rng(seed)
    # Corners of a cube: lengths and distances are exact, so ties are real ties.
    features = random.choice([-1.0, 1.0], size=(rows, 4)) * random.choice([1, 4], size=(rows, 1))
    candidates = random.random((rows, classes)) < random.random()
    candidates[np.arange(rows), random.integers(classes, size=rows)] = True
    k = int(random.integers(1, rows))
    candidates = np.pad(candidates, ((0, 0), (0, 300 * (seed % 2))))  # many classes stay sparse
    result = prune(features, candidates, k=k, tau=twentieths / 20)
    assert np.array_equal(
        result.candidates, naive(features, candidates, k, Fraction(twentieths, 20))
    )


@pytest.mark.parametrize(("tau", "gamma"), [(0.6, 15), (0.28, 7), (np.float32(0.6), 15)])
def test_the_ceiling_is_exact(tau, gamma):
    staircase = np.tril(np.ones((26, 26), dtype=bool))
    result = prune(np.ones((26, 2)), staircase, k=25, tau=tau)
    assert 26 - result.candidates[-1].sum() == gamma


def test_a_duplicate_is_a_neighbor_and_the_row_itself_is_not():
    result = prune(np.ones((3, 2)), [[0, 1], [0], [1, 2]], k=1, tau=1)
    assert result.neighbors.tolist() == [[1], [0], [0]]


def test_the_result_explains_each_removal():
    features, candidates, _ = clusters()
    result = prune(features, candidates, k=20, tau=0.6)
    assert np.array_equal(result.votes, (~candidates[result.neighbors]).sum(axis=1) * candidates)
    assert (result.method, result.revision, result.k, result.tau) == ("vote", 1, 20, 0.6)


def test_only_a_given_k_can_be_too_large():
    assert prune(np.eye(3), np.ones((3, 2)), method="vote").k == 2
    assert prune(np.eye(1), np.ones((1, 2)), method="vote").candidates.all()
    result = prune(np.eye(9), np.ones((9, 2)), method="vote")
    assert (result.k, result.tau) == (5, 0.1)


def test_paper_settings():
    assert paper_setting("cifar10", "label-dependent") == (50, 0.6)
    assert paper_setting("tiny-imagenet", "uniform").tau == 0.4
    assert paper_setting("mnist", "uniform") == (5, 0.1)


def test_scores():
    before = [[0, 1, 2], [0, 1], [1, 2], [2]]
    after = [[0], [1], [1, 2], [2]]
    # Row 1 loses its label. Row 3 never had it.
    scores = evaluate(before, after, [0, 0, 1, 0])
    assert (scores.alpha, scores.beta) == (0.25, 0.75)
    assert scores.f_score == pytest.approx(0.75)
    assert evaluate([[0], [1]], [[0], [1]], [0, 1]).f_score == 0
    assert evaluate([[0, 2], [1]], [[0], [1]], [0, 1]).beta == 1
