from types import SimpleNamespace

import numpy as np
import pytest

from clsp_plugin import ClspError, PartialLabelDataset, TrainingSet, hookimpl, prune
from clsp_plugin._core.options import Settings
from clsp_plugin._pipeline.run import prune_training_set
from clsp_plugin._pipeline.summary import summarize
from clsp_plugin._plugins.registry import installed

from .helpers import clusters

FEATURES, SETS, LABELS = clusters()


@pytest.fixture
def add_step():
    def add(name, function):
        step = hookimpl(lambda dataset: function(dataset))
        installed().add(name, type("Plugin", (), {"preprocess_candidates": staticmethod(step)}))

    yield add
    installed.cache_clear()


def prune_with(*plugins, labels=LABELS, **options):
    data = TrainingSet(candidates=SETS, features=FEATURES, true_labels=labels)
    return prune_training_set(data, Settings(plugins=plugins, **{"k": 20, "tau": 0.3} | options))


def without_class_zero(dataset):
    sets = dataset.candidates.copy()
    sets[sets[:, 1:].any(axis=1), 0] = False
    return sets


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
def test_each_step_sees_the_one_before(add_step):
    seen = []
    add_step("first", without_class_zero)
    add_step("last", lambda dataset: seen.append(dataset.candidates))
    run = prune_with("first", "clsp", "last")
    start = without_class_zero(SimpleNamespace(candidates=SETS))
    expected = prune(FEATURES, start, k=20, tau=0.3).candidates
    assert np.array_equal(seen[0], expected)
    assert np.array_equal(run.pruned, expected)


def test_a_step_runs_only_when_named_and_never_in_the_baseline(add_step):
    add_step("idle", lambda dataset: 1 / 0)
    assert [step.name for step in prune_with("clsp").steps] == ["clsp"]
    assert np.array_equal(prune_with("idle", "clsp", method="none").pruned, SETS)


def overwrite(dataset):
    dataset.candidates[0] = False


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda d: d.candidates[:-1], r"returned shape \(299, 5\)"),
        (lambda d: np.ones_like(d.candidates), "added labels to rows 0, "),
        (lambda d: d.candidates & (np.arange(300) != 7)[:, None], "emptied row 7"),
        (lambda d: "done", "failed"),
        (lambda d: d.true_labels, "failed: AttributeError"),
        (overwrite, "failed: ValueError.*read-only"),
    ],
)
def test_the_step_that_breaks_the_contract_is_named(add_step, step, message):
    add_step("rogue", step)
    with pytest.raises(ClspError, match=f"The plugin 'rogue' {message}"):
        prune_with("clsp", "rogue")


def test_a_misspelt_hook_is_refused():
    class Plugin:
        @hookimpl
        def preprocess_candidate(self, dataset):
            return None

    with pytest.raises(Exception, match="unknown hook 'preprocess_candidate'"):
        installed().add("typo", Plugin())


def test_features_are_computed_only_on_use():
    dataset = PartialLabelDataset(SETS, images=["missing.png"] * 300)
    assert len(dataset) == 300
    with pytest.raises(ClspError, match=r"missing\.png \(row 0\): no such file"):
        _ = dataset.features


def test_true_labels_change_the_report_and_not_the_pruning():
    right, wrong = prune_with("clsp"), prune_with("clsp", labels=(LABELS + 1) % 5)
    assert np.array_equal(right.pruned, wrong.pruned)
    assert summarize(right)["alpha"] == 0
    assert "removed the true label from" in " ".join(summarize(wrong)["warnings"])
    assert summarize(prune_with("clsp", labels=None))["alpha"] is None


def test_a_starved_class_is_named_with_or_without_true_labels(add_step):
    add_step("starve", lambda d: d.candidates & (np.arange(3) != 0))
    for labels, note in [(None, "left in 0 of 30 sets"), (LABELS[:30] % 3, "lost 12 of its 12")]:
        data = TrainingSet(
            candidates=np.ones((30, 3)), class_names=["cat", "dog", "emu"], true_labels=labels
        )
        summary = summarize(prune_training_set(data, Settings(plugins=("starve",))))
        assert summary["method"] == "custom"
        assert f"starved class cat ({note}" in summary["warnings"][-1]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [(300, {}, (150, 0.6)), (100, {}, (99, 0.6)), (300, {"tau": 0}, (150, 0))],
)
def test_vote_takes_the_paper_setting_of_a_known_dataset(rows, options, expected):
    data = TrainingSet(
        candidates=SETS[:rows], features=FEATURES[:rows], dataset="cifar10", generator="uniform"
    )
    result = prune_training_set(data, Settings(method="vote", **options)).result
    assert (result.k, result.tau) == expected
