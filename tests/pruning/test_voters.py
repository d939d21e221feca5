"""The best label is no worse than the voters', and its probability means what it says."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.crowds import EARLIER, Crowd, calibration_error
from clsp_plugin import ClspError, prune

from ..helpers import clusters, main

pytestmark = pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")

FEATURES, _, LABELS = clusters(rows=2000, spread=3.0)


def votes_for(labels, accuracy, voters=3):
    random, classes, shape = np.random.default_rng(0), labels.max() + 1, (len(labels), voters)
    slips = random.integers(1, classes, shape) * (random.random(shape) > accuracy)
    return (labels[:, None] + slips) % classes


def crowd_named(name, shared_data):
    data = np.load(shared_data / f"crowds/{name}.npz")
    return Crowd(name, data["features"], data["annotations"], data["labels"])


@pytest.mark.parametrize("accuracy", [0.99, 1])
@pytest.mark.parametrize("labels", [LABELS, (LABELS == 0).astype(int)])
def test_voters_who_are_nearly_always_right_are_not_overruled(labels, accuracy):
    result = prune(FEATURES, annotations=votes_for(labels, accuracy))
    assert np.mean(result.best_labels == labels) >= 0.995


@pytest.mark.parametrize("classes", [2, 6])
def test_a_class_with_one_row_in_a_hundred_is_found(classes):
    labels = np.where(np.arange(2000) < 20, classes - 1, LABELS % (classes - 1))
    result = prune(FEATURES, annotations=votes_for(labels, 0.95))
    assert np.sum(result.best_labels[:20] == classes - 1) >= 15


@pytest.mark.parametrize("name", ["semeval", "medical-treat", "llm-stars", "sms", "reuters"])
def test_real_crowds(name, shared_data):
    crowd = crowd_named(name, shared_data)
    result, rows = prune(crowd.features, annotations=crowd.annotations), crowd.scored
    assert crowd.accuracy(result.best_labels) >= max(crowd.majority(), EARLIER[name]) - 0.5
    assert (result.original & ~result.candidates)[rows, crowd.labels[rows]].mean() <= 0.015
    assert calibration_error(result, crowd.labels, rows) <= 0.15
    assert (result.trust["features"] == 0) == (name == "reuters")  # whose features are noise


@pytest.mark.parametrize("columns", [0, 8])
@pytest.mark.parametrize("name", ["semeval", "youtube"])
def test_a_broad_rule_does_not_swallow_the_rest_without_good_features(name, columns, shared_data):
    crowd = crowd_named(name, shared_data)
    weak = crowd.features @ np.random.default_rng(0).normal(size=(384, 8)) if columns else None
    result = prune(weak, annotations=crowd.annotations)
    assert crowd.accuracy(result.best_labels) >= crowd.majority() - 1.5


def test_checked_rows_calibrate_voters_who_share_their_mistakes():
    seen = np.where(np.arange(2000) % 7 < 3, (LABELS + 1) % 5, LABELS)
    votes, checked = votes_for(seen, 0.95, voters=5), np.arange(0, 2000, 20)
    verified, rest = (
        dict(zip(checked, LABELS[checked], strict=True)),
        np.delete(range(2000), checked),
    )
    plain = prune(None, annotations=votes)
    result = prune(None, annotations=votes, verified=verified, max_error=0.05)
    assert calibration_error(plain, LABELS, rest) > 0.2
    assert calibration_error(result, LABELS, rest) < 0.06
    assert np.array_equal(result.best_labels[rest], plain.best_labels[rest])
    assert (
        np.mean(plain.statuses[rest] == "undecided")
        < 0.5
        < np.mean(result.statuses[rest] == "undecided")
    )
    assert np.array_equal(result.class_probabilities[checked], np.eye(5)[LABELS[checked]])
    assert np.array_equal(result.estimate.chances, plain.estimate.chances)


def test_the_whole_distribution_agrees_with_the_rest_of_the_result():
    votes = votes_for(LABELS, 0.7)
    votes[::7] = -1
    result = prune(FEATURES, annotations=votes)
    table, voted = result.class_probabilities, result.original.any(axis=1)
    assert np.allclose(table.sum(axis=1), 1, atol=1e-4) and table.min() >= 0
    assert np.allclose(table[np.arange(2000), result.best_labels], result.best_probabilities)
    # The even shares outside a set are rough, and can just pass a best label that is unsure.
    assert np.all((table.argmax(axis=1) == result.best_labels)[result.best_probabilities > 1 / 3])
    outside = (table * ~result.original).sum(axis=1)
    assert np.allclose(outside[voted], result.missing_probabilities[voted], atol=1e-4)
    assert np.mean(result.best_labels[~voted] == LABELS[~voted]) > 0.3  # chance is 0.2


def test_votes_need_no_features():
    votes = np.c_[votes_for(LABELS, 0.9, voters=2), votes_for(LABELS[::-1], 0.5, voters=3)]
    result = prune(None, annotations=votes)
    majority = Crowd("", None, votes, LABELS).majority()
    assert 100 * np.mean(result.best_labels == LABELS) > majority + 5
    assert (result.trust, result.warnings, result.k) == ({"votes": 1}, (), 0)
    assert result.candidates.sum() < result.original.sum()
    with pytest.raises(ClspError, match="Only the method auto can do without"):
        prune(None, annotations=votes, method="vote")
    with pytest.raises(ClspError, match="several votes"):
        prune(None, result.original)


@pytest.mark.parametrize("voters", [2, 5])
def test_split_votes_among_many_classes_are_not_taken_for_wrong(voters):
    labels = np.arange(3000) % 100
    result = prune(None, annotations=votes_for(labels, 0.7, voters))
    had, has = (sets[np.arange(3000), labels] for sets in (result.original, result.candidates))
    assert np.mean(had & ~has) <= 0.01
    assert abs(result.missing_probabilities.mean() - np.mean(~had)) <= 0.15


def test_votes_alone_may_have_many_classes():
    labels = np.arange(3000) % 1000
    result = prune(None, annotations=votes_for(labels, 0.9))
    assert np.mean(result.best_labels == labels) > 0.95


def test_a_file_of_votes_alone_goes_from_pruning_to_review(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, votes = np.array(["ant", "bee", "=cat", "name", "eel"]), votes_for(LABELS[:300], 0.5, 4)
    votes[:, 0] = LABELS[:300]
    lines = [f"i{row},w{voter},{names[label]}" for (row, voter), label in np.ndenumerate(votes)]
    Path("votes.csv").write_text("\n".join(["item,worker,label", *lines]))
    for _ in range(2):  # the second from the cache
        assert main(["prune", "votes.csv", "--out=out"]) == 0
    said = capsys.readouterr().err
    best, soft = (
        list(csv.DictReader(Path("out", name).read_text("utf-8-sig").splitlines()))
        for name in ("best-labels.csv", "soft-labels.csv")
    )
    counts, overruled = (votes[..., None] == np.arange(5)).sum(axis=1), 0
    for row, shares, own in zip(best, soft, counts, strict=True):
        leaders, label = names[own == own.max()].tolist(), row["label"].lstrip("'")
        assert row["majority"].lstrip("'") == (leaders[0] if len(leaders) == 1 else "")
        assert (shares["name"], shares[f"p({label})"]) == (row["name"], row["probability"])
        overruled += label not in leaders
    assert json.loads(Path("out/summary.json").read_text())["overruled_majorities"] == overruled > 0
    assert f"overrules the majority in {overruled} rows" in said and "by the votes alone" in said
    for command in (["explain", "out", "i3"], ["report", "out"], ["review", "out"]):
        assert main(command) == 0
    assert main(["prune", "votes.csv", "--out=out", "--method=vote"]) != 0
    assert "neither features nor images" in capsys.readouterr().err
