from itertools import product

import numpy as np
import pytest
import torch

from clsp_plugin import ClspError, generators

LABELS = np.arange(40_000) % 10
GROUPS = np.arange(10) // 5
SOFTMAX = np.random.default_rng(0).dirichlet(np.ones(10), len(LABELS))
EACH = [
    lambda labels, **o: generators.uniform(labels, 0.3, **o),
    generators.label_dependent,
    lambda labels, **o: generators.hierarchical(labels, GROUPS, **o),
    lambda labels, **o: generators.instance_dependent(labels, SOFTMAX, **o),
]
STEPS = np.array([1, 0.5, 0.4, 0.3, 0.2, 0.1, 0, 0, 0, 0])


@pytest.mark.parametrize("generate", EACH)
def test_sets_hold_their_label_and_follow_their_seed(generate):
    sets = generate(LABELS, seed=3)
    assert (sets.dtype, sets.shape) == (bool, (len(LABELS), 10))
    assert sets[np.arange(len(LABELS)), LABELS].all()
    assert np.array_equal(generate(torch.tensor(LABELS).float(), seed=3), sets)
    assert not np.array_equal(generate(LABELS, seed=4), sets)


@pytest.mark.parametrize(
    ("generate", "rates"),
    [
        (EACH[0], np.maximum(np.eye(10), 0.3)),
        (EACH[1], [np.roll(STEPS, label) for label in range(10)]),
        (EACH[2], np.maximum(np.eye(10), 0.5 * (GROUPS[:, None] == GROUPS))),
    ],
)
def test_each_false_label_joins_at_its_rate(generate, rates):
    seen = generate(LABELS).reshape(-1, 10, 10).mean(axis=0)
    assert seen == pytest.approx(np.array(rates), abs=0.03)
    assert not seen[np.array(rates) == 0].any()


def test_instance_dependent_sets_are_independent_draws_given_one_false_label():
    softmax = np.tile([0.1, 0.4, 0.2, 0.3], (60_000, 1))
    sets = generators.instance_dependent(np.ones(60_000), softmax, 0.2)[:, [0, 2, 3]]
    rates = 0.2 * np.array([0.1, 0.2, 0.3]) / 0.15
    for pattern in product([False, True], repeat=3):
        chance = (
            any(pattern) * np.where(pattern, rates, 1 - rates).prod() / (1 - (1 - rates).prod())
        )
        assert (sets == pattern).all(axis=1).mean() == pytest.approx(
            chance, abs=0.008 * any(pattern)
        )


def test_a_certain_classifier_still_gives_a_false_label():
    assert generators.instance_dependent(LABELS, np.eye(10)[LABELS]).sum(axis=1).min() == 2


def test_a_long_tail_has_the_usual_class_sizes():
    labels = np.arange(50_000) % 10
    rows = generators.long_tailed(labels, 100)
    sizes = [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]
    assert np.bincount(labels[np.unique(rows)]).tolist() == sizes
    assert not np.array_equal(generators.long_tailed(labels, 100, seed=1), rows)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: generators.uniform([0, 1], 40), "rate must be"),
        (lambda: generators.uniform([0, -1], 0.4), "whole numbers"),
        (lambda: generators.uniform(["cat"], 0.4), "one class number per row"),
        (lambda: generators.uniform([], 0.4), "one class number per row"),
        (lambda: generators.label_dependent([0, 5], classes=3), "from 0 to 2"),
        (lambda: generators.hierarchical([0, 5], [0, 0, 1]), "from 0 to 2"),
        (lambda: generators.instance_dependent([0], [[2.0, -1.0]]), "not logits"),
        (lambda: generators.long_tailed([0, 1], 0.01), "at least 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ClspError, match=message):
        call()
