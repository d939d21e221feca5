"""Pruning steps of other packages, alone and beside the built-in one."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from clsp_plugin import (
    ClspError,
    PartialLabelDataset,
    TrainingSet,
    evaluate,
    hookimpl,
    prune,
    prune_dataset,
)
from clsp_plugin._api.run import run
from clsp_plugin._builtin.pruning import plugin

from ..helpers import clusters, read_record, settings_of

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

FEATURES, SETS, LABELS = clusters()
VOTE = {"k": 20, "tau": 0.3}
CHECKED = {"max_error": 0.05, "verified": dict(enumerate(LABELS[:100]))}


@pytest.fixture
def prune_with(tmp_path):
    def prune_with(*plugins, labels=LABELS, **options):
        out = tmp_path / "out"
        prune_dataset(FEATURES, SETS, true_labels=labels, plugins=plugins, out=out, **options)
        summary, _, pruned = read_record(out)
        return summary, pruned

    return prune_with


def without_class_zero(dataset):
    sets = dataset.candidates.copy()
    sets[sets[:, 1:].any(axis=1), 0] = False
    return sets


def test_each_step_sees_the_one_before(add_step, prune_with):
    seen = []
    add_step("first", without_class_zero)
    add_step("last", lambda dataset: seen.append(dataset.candidates))
    _, pruned = prune_with("first", "clsp", "last", **VOTE)
    start = without_class_zero(SimpleNamespace(candidates=SETS))
    expected = prune(FEATURES, start, **VOTE).candidates
    assert np.array_equal(seen[0], expected)
    assert np.array_equal(pruned, expected)


def test_a_step_runs_only_when_named_and_never_in_the_baseline(add_step, prune_with):
    add_step("idle", lambda dataset: 1 / 0)
    assert [step["name"] for step in prune_with("clsp")[0]["steps"]] == ["clsp"]
    assert np.array_equal(prune_with("idle", "clsp", method="none")[1], SETS)


@pytest.mark.parametrize("options", [{}, VOTE, CHECKED], ids=["auto", "vote", "verified"])
def test_the_built_in_step_under_another_name_writes_the_same_record(
    add_step, tmp_path, monkeypatch, options
):
    add_step("other", plugin.preprocess_candidates)
    records = []
    for name in ("clsp", "other"):
        monkeypatch.setenv("CLSP_CACHE_DIR", str(tmp_path / f"cache of {name}"))
        prune_dataset(FEATURES, SETS, plugins=name, out=(out := tmp_path / name), **options)
        summary = json.loads((out / "summary.json").read_text())
        assert summary["steps"][0].pop("name") == summary["settings"].pop("plugins")[0] == name
        del summary["seconds"], summary["settings"]["out"]
        arrays = [dict(np.load(out / file)) for file in ("candidates.npz", "evidence.npz")]
        records.append([summary, arrays, (out / "report.html").read_bytes()])
    np.testing.assert_equal(*records)
    assert "probabilities" in arrays[1]


def by_chance(dataset):
    scores = np.random.default_rng(0).random(dataset.candidates.shape) * dataset.candidates
    return scores == scores.max(axis=1, keepdims=True)


def in_place(dataset):
    result = prune(dataset.features, dataset.candidates, **VOTE)
    result.candidates[:] = by_chance(result)
    return result


@pytest.mark.parametrize("steps", ["clsp,reckless", "reckless,clsp", "in place"])
def test_the_estimate_describes_the_final_sets(add_step, prune_with, steps):
    add_step("reckless", by_chance)
    add_step("in place", in_place)
    summary, pruned = prune_with(*steps.split(","), labels=None, **VOTE)
    alpha = evaluate(SETS, pruned, LABELS).alpha
    assert alpha > 0.2
    assert summary["estimated_error"] == pytest.approx(alpha, abs=0.02)
    assert any("Together, the steps seem to remove" in text for text in summary["warnings"])


def test_no_guarantee_is_claimed_for_what_another_step_removed(add_step, prune_with):
    def tampering(dataset):
        result = plugin.preprocess_candidates(dataset)
        result.candidates[:] = by_chance(dataset)
        return result

    add_step("reckless", by_chance)
    add_step("tampering", tampering)
    with pytest.raises(ClspError, match="cannot cover other steps"):
        prune_with("clsp", "reckless", **CHECKED)
    for name in ("reckless", "tampering"):
        summary, _ = prune_with(name, **CHECKED)
        assert summary["guarantee"] is None
        assert any("There is no guarantee" in text for text in summary["warnings"])


def test_a_step_with_features_of_its_own_is_recorded_truly(add_step, tmp_path):
    add_step("own", lambda dataset: prune(FEATURES, dataset.candidates, **VOTE))
    add_step("partly", lambda dataset: prune(FEATURES, without_class_zero(dataset), **VOTE))
    unreadable = ["no such file.png"] * 300
    own = prune_dataset(unreadable, SETS, plugins="own", return_result=True)
    assert (own.method, own.estimated_error) == (
        "vote",
        prune(FEATURES, SETS, **VOTE).estimated_error,
    )
    partly = prune_dataset(unreadable, SETS, plugins="partly", return_result=True)
    assert np.isnan(partly.estimated_error)
    assert any("The error is unknown" in text for text in partly.warnings)
    for plugins, expected in [("own", ("vote", None)), ("own,clsp", ("auto", "given"))]:
        prune_dataset(FEATURES, SETS, plugins=plugins, out=tmp_path)
        summary = read_record(tmp_path)[0]
        assert (summary["method"], summary["features"]) == expected


def test_a_result_without_an_estimate_says_so(add_step):
    add_step("reckless", by_chance)
    result = prune_dataset(FEATURES, SETS, plugins="reckless", return_result=True)
    assert (result.method, result.reliable, result.candidates.sum()) == ("custom", False, 300)
    assert np.isnan(result.estimated_error) and "unknown" in repr(result)
    with pytest.raises(ClspError, match="gave no probabilities"):
        _ = result.probabilities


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
        (lambda d: prune(d.features, d.candidates, k=999), "failed: ClspError.*Lower k"),
        (overwrite, "failed: ValueError.*read-only"),
    ],
)
def test_the_step_that_breaks_the_contract_is_named(add_step, prune_with, step, message):
    add_step("rogue", step)
    with pytest.raises(ClspError, match=f"The plugin 'rogue' {message}"):
        prune_with("clsp", "rogue", **VOTE)


def test_a_misspelt_hook_is_refused(add_plugin):
    class Plugin:
        @hookimpl
        def preprocess_candidate(self, dataset):
            return None

    with pytest.raises(Exception, match="unknown hook 'preprocess_candidate'"):
        add_plugin("typo", Plugin())


def test_features_are_computed_only_on_use():
    dataset = PartialLabelDataset(SETS, images=["missing.png"] * 300)
    assert len(dataset) == 300
    with pytest.raises(ClspError, match=r"missing\.png \(row 0\): no such file"):
        _ = dataset.features


def test_true_labels_change_the_report_and_not_the_pruning(prune_with):
    right, pruned = prune_with("clsp", **VOTE)
    wrong, again = prune_with("clsp", labels=(LABELS + 1) % 5, **VOTE)
    assert np.array_equal(pruned, again)
    assert right["alpha"] == 0
    assert "removed the true label from" in " ".join(wrong["warnings"])
    assert prune_with("clsp", labels=None, **VOTE)[0]["alpha"] is None


def test_a_starved_class_is_named_with_or_without_true_labels(add_step):
    add_step("starve", lambda d: d.candidates & (np.arange(3) != 0))
    options = {"class_names": ["cat", "dog", "emu"], "plugins": "starve", "return_result": True}
    for labels, note in [(None, "left in 0 of 30 sets"), (LABELS[:30] % 3, "lost 12 of its 12")]:
        result = prune_dataset(FEATURES[:30], np.ones((30, 3)), true_labels=labels, **options)
        assert f"starved class cat ({note}" in result.warnings[-1]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (300, {}, (150, 0.6)),
        (100, {}, (99, 0.6)),
        (300, {"tau": 0}, (150, 0)),
        (300, {"neighbors": (np.arange(300)[:, None] + 5 * np.arange(21)) % 300}, (20, 0.6)),
    ],
)
def test_vote_takes_the_paper_setting_of_a_known_dataset(rows, options, expected):
    data = TrainingSet(
        candidates=SETS[:rows], features=FEATURES[:rows], dataset="cifar10", generator="uniform"
    )
    result = run(data, settings_of(method="vote", **options)).result
    assert (result.k, result.tau) == expected
