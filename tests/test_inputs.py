import warnings

import numpy as np
import pytest
import scipy.sparse
import torch

from clsp_plugin import ClspError, ClspWarning, evaluate, prune
from clsp_plugin._core.inputs import as_sets

from .helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

FEATURES, SETS, LABELS = clusters(rows=60)
WHOLE = np.rint(FEATURES * 20)


def pruned(features=WHOLE, candidates=SETS, **options):
    return prune(features, candidates, **{"k": 9, "tau": 0.5} | options).candidates


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m.astype(np.float16) / m.sum(axis=1, keepdims=True),
        lambda m: np.where(m, 1, -1),
        lambda m: torch.tensor(m).float().requires_grad_(),
        lambda m: torch.tensor(m).float().to_sparse(),
        scipy.sparse.csc_matrix,
        scipy.sparse.coo_array,
        lambda m: m.tolist(),
        lambda m: m.astype(int).tolist(),
        lambda m: [np.flatnonzero(row) for row in m],
        lambda m: [torch.tensor(np.flatnonzero(row)) for row in m],
        lambda m: [set(np.flatnonzero(row).tolist()) for row in m],
    ],
)
def test_every_form_of_candidates_gives_the_same(form):
    assert np.array_equal(pruned(candidates=form(SETS)), pruned())


@pytest.mark.parametrize(
    "form",
    [
        lambda f: f.astype(np.int8),
        lambda f: f.astype(np.float16),
        lambda f: f * 2.0**900,
        lambda f: f * 2.0**-900,
        lambda f: torch.tensor(f).bfloat16(),
        np.asfortranarray,
        scipy.sparse.csr_matrix,
        np.ndarray.tolist,
    ],
)
def test_every_form_of_features_gives_the_same(form):
    assert np.array_equal(pruned(form(WHOLE)), pruned())


def test_label_lists_of_equal_length_are_not_a_matrix():
    assert prune(np.eye(2), [[0, 3], [2, 1]], tau=0).candidates.tolist() == [
        [True, False, False, True],
        [False, True, True, False],
    ]


def test_inputs_are_neither_modified_nor_shared():
    features, sets = FEATURES.astype(np.float32), SETS.copy()
    result = prune(features, sets, k=9, tau=1)
    assert np.array_equal(features, FEATURES.astype(np.float32))
    assert np.array_equal(sets, SETS)
    assert not np.shares_memory(result.original, sets)


def test_singletons_and_unused_classes_are_ordinary():
    sets = np.eye(7, dtype=bool)[LABELS]
    assert np.array_equal(pruned(candidates=sets), sets)


def with_rows(array, value):
    changed = array.astype(float)
    changed[[3, 41]] = value
    return changed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": with_rows(WHOLE, np.nan)}, "NaN or infinity in rows 3, 41"),
        ({"features": with_rows(WHOLE, np.inf)}, "NaN or infinity in rows 3, 41"),
        ({"features": 0 * WHOLE}, "all zero"),
        ({"features": WHOLE[:-1]}, "59 feature rows but 60 candidate sets"),
        ({"features": WHOLE[:, 0]}, r"\(n, d\) array, got shape \(60,\)"),
        ({"features": WHOLE * 1j}, "real numbers"),
        ({"candidates": with_rows(SETS, 0)}, "empty in rows 3, 41"),
        ({"candidates": with_rows(SETS, np.nan)}, "NaN or infinity in rows 3, 41"),
        ({"candidates": SETS.T}, "transposing"),
        ({"candidates": LABELS.tolist()}, "list of labels"),
        ({"candidates": [[0], [1, -1]]}, "whole numbers.*row 1"),
        ({"candidates": [[0], [1, 10**10]]}, "whole numbers.*row 1"),
        ({"candidates": [["cat"], ["dog"]]}, "Number the classes"),
        ({"candidates": [[0, 1], [1, 0]]}, "could be 0/1 rows or lists"),
        ({"k": 60}, "k is 60.*Lower k"),
        ({"k": 0}, "k must be a whole number of at least 1"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"tau": 1.5}, "tau must be a number from 0 to 1"),
        ({"tau": float("nan")}, "tau must be"),
        ({"method": "votes"}, "Did you mean vote"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ClspError, match=message):
        pruned(**change)


def test_evaluate_refuses_swapped_arguments_and_labels_from_one():
    with pytest.raises(ClspError, match="The order is"):
        evaluate(pruned(), SETS, LABELS)
    with pytest.raises(ClspError, match="count from 1"):
        evaluate(SETS, pruned(), LABELS + 1)


def test_true_labels_may_be_floats_or_one_hot():
    after = pruned(np.roll(WHOLE, 1, axis=1) + np.arange(60)[:, None] * 50)
    expected = evaluate(SETS, after, LABELS)
    assert expected.alpha > 0
    for labels in (torch.tensor(LABELS).float(), np.eye(5)[LABELS]):
        assert evaluate(SETS, after, labels) == expected


def test_an_array_of_label_numbers_is_questioned_and_vote_counts_are_not():
    with pytest.warns(ClspWarning, match="look like class numbers"):
        as_sets(np.array([[3, 7, -1], [0, 5, 2]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert as_sets(np.array([[5, 0, 0], [1, 4, 0]])).sizes.sum() == 3
