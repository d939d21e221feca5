from functools import partial

import numpy as np
import pytest
import scipy.sparse
import torch

from clsp_plugin import ClspError, PartialLabelDataset, evaluate, prune, prune_dataset

from ..helpers import allocates_under, clusters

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
        ({"candidates": [[0.5], [1, 2]]}, "Number the classes"),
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


def test_a_matrix_of_class_numbers_needs_its_layout():
    random = np.random.default_rng(0)
    votes = np.where(
        random.random((60, 4)) < 0.7, LABELS[:, None], random.integers(5, size=(60, 4))
    )
    gaps = np.where((random.random(votes.shape) < 0.2) | (np.arange(60) == 7)[:, None], -1, votes)
    with_nan = np.where(gaps < 0, np.nan, gaps)
    for matrix, first in [(gaps, None), (gaps * 1.0, None), (with_nan, None), (gaps + 1, 1)]:
        with pytest.raises(ClspError, match='layout="voters"'):
            pruned(candidates=matrix)
        result = prune(WHOLE, matrix, k=5, layout="voters", first_label=first)
        assert np.array_equal(result.original, (gaps[..., None] == np.arange(5)).any(axis=1))
    with pytest.raises(ClspError, match="first_label=1 if it is no vote"):
        prune(WHOLE, gaps + 1, layout="voters")
    assert np.array_equal(prune(WHOLE, votes + 1, k=5, layout="columns").original, votes >= 0)


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, scipy.sparse.coo_matrix])
@pytest.mark.parametrize("features", [FEATURES, np.abs(FEATURES)], ids=["signed", "rectified"])
@pytest.mark.parametrize("call", [prune, partial(prune_dataset, return_result=True)])
def test_swapped_arguments_are_named(call, features, form):
    assert "look swapped" in call(form(SETS * 1.0), form(features)).warnings[0]


@pytest.mark.parametrize(
    ("features", "candidates"),
    [
        (FEATURES, np.where(SETS, 0.7, -0.2)),
        (FEATURES > 0, SETS),
        (FEATURES > 0, SETS / SETS.sum(axis=1, keepdims=True)),
    ],
)
def test_arguments_in_order_are_not_called_swapped(features, candidates):
    assert "swapped" not in " ".join(prune(features, candidates).warnings)


def test_a_zero_that_stands_for_no_vote_is_pointed_out():
    random, shape = np.random.default_rng(0), (60, 4)
    votes = np.where(random.random(shape) < 0.7, LABELS[:, None], random.integers(5, size=shape))
    from_one = np.where(random.random(shape) < 0.2, 0, votes + 1)
    assert "behaves like no vote" in prune(WHOLE, annotations=from_one).warnings[0]
    for clear in (votes, from_one - 1):
        assert "no vote" not in " ".join(prune(WHOLE, annotations=clear).warnings)


@pytest.mark.parametrize("seed", range(20))
def test_counts_and_weights_are_not_taken_for_class_numbers(seed):
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.full(random.integers(2, 12), 0.3), 60)
    counts = np.array([random.multinomial(random.integers(1, 3 + 3 * seed), row) for row in shares])
    for matrix in (counts, counts * 1.0, 255 * (counts > 0), (100 * shares).round()):
        assert np.array_equal(PartialLabelDataset(matrix).candidates, matrix > 0)


def test_sets_per_annotator_are_joined():
    lists = [np.flatnonzero(row).tolist() for row in SETS]
    for form in (
        [[row[:1], row] for row in lists],
        {i: [r[1:], r[:1]] for i, r in enumerate(lists)},
    ):
        assert np.array_equal(pruned(candidates=form), pruned())


def test_huge_sparse_matrices_are_cheap_or_refused():
    def wide(matrix):
        entries = scipy.sparse.coo_matrix(matrix)
        return scipy.sparse.csr_matrix((entries.data, (entries.row, entries.col)), (60, 10**9))

    expected = pruned()
    with allocates_under(10**8):
        assert np.array_equal(pruned(wide(WHOLE)), expected)
    with allocates_under(10**8), pytest.raises(ClspError, match="1,000,000,000 classes"):
        pruned(candidates=wide(SETS))
    with pytest.raises(ClspError, match="TruncatedSVD"):
        prune(scipy.sparse.eye(9000), [[0, 2]] * 9000)
