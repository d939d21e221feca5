import json
from dataclasses import replace

import numpy as np
import pytest

from clsp_plugin import ClspError, ClspWarning, TrainingSet, prune_dataset
from clsp_plugin._api.run import run as run_pipeline
from clsp_plugin._core.dataset import Context

from ..helpers import FAST, SAMPLES, clusters, python, read_record, settings_of, what_training_saw

NAMES = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay"]
IMAGES = np.arange(40 * 4 * 4).reshape(40, 4, 4) % 251
LABELS = np.arange(40) % 4
SAVED = np.eye(4, dtype=bool)[LABELS] | np.eye(4, dtype=bool)[np.arange(40) // 10]


def load(file, rows=slice(None), classes=4):
    images = IMAGES[rows]
    own = np.ones((len(images), classes))
    data = TrainingSet(candidates=own, images=images, true_labels=LABELS[rows])
    return run_pipeline(data, settings_of(method="none", candidates=file)).result


def test_a_record_replays_exactly_and_can_be_pruned_further(proden):
    python(proden, "main.py", *FAST, "--clsp-seed=1", "--clsp-tau=0.2")
    first = what_training_saw(proden)
    replay = ["--clsp-candidates", "out/candidates.npz", "--clsp-seed=1"]
    python(proden, "main.py", *replay, "--clsp-method=none")
    assert what_training_saw(proden)["losses"] == first["losses"]

    python(proden, "main.py", *FAST, *replay, "--clsp-seed=2", "--clsp-out=further")
    _, original, pruned = read_record(proden / "further")
    assert np.array_equal(original, read_record(proden / "out")[2])
    assert pruned.sum() < original.sum()
    assert np.allclose(what_training_saw(proden)["matrices"][0], pruned / pruned.sum(1)[:, None])


def test_rows_are_matched_by_image(tmp_path):
    np.savez(tmp_path / "sets.npz", candidates=SAVED, images=IMAGES / 255)
    run = load(tmp_path / "sets.npz", slice(None, None, -3))
    assert np.array_equal(run.candidates, SAVED[::-3])
    assert not run.warnings


def test_a_bare_matrix_is_matched_by_position_and_says_so(tmp_path):
    np.save(tmp_path / "sets.npy", SAVED.astype("float32"))
    run = load(tmp_path / "sets.npy")
    assert np.array_equal(run.candidates, SAVED)
    assert "by position" in run.warnings[0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"candidates": SAVED, "images": IMAGES + 1}, "not about the same examples"),
        ({"candidates": SAVED[:-1], "images": IMAGES}, "40 images for 39"),
        ({"candidates": SAVED[:-1]}, "has 39 rows, and this run has 40"),
        ({"candidates": np.roll(SAVED, 1, axis=0)}, "in another order"),
        ({"candidates": np.roll(SAVED, 1, axis=1), "images": IMAGES}, "in another order"),
        ({"candidates": np.ones((40, 5))}, "has 5 classes"),
        ({"sets": SAVED}, "no array called 'candidates'"),
        ({"candidates": np.array([{0}, {1}], dtype=object)}, "pickled objects are never loaded"),
        ({"pruned": SAVED, "format_version": 99}, "newer release"),
    ],
)
def test_sets_that_do_not_fit_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "sets.npz", **arrays)
    with pytest.raises(ClspError, match=message):
        load(tmp_path / "sets.npz")


def test_a_version_1_record_still_opens(tmp_path):
    sample = SAMPLES / "record-v1"
    stored, _, pruned = read_record(sample)
    assert np.array_equal(load(sample, slice(None, None, -1)).candidates, pruned[::-1])
    with pytest.warns(ClspWarning, match="No label was removed"):
        prune_dataset(IMAGES, SAVED, extractor="pixels", tau=0, out=tmp_path)
    assert stored.keys() <= json.loads((tmp_path / "summary.json").read_text()).keys()


def test_a_record_of_sets_that_often_lack_the_true_label_replays(tmp_path):
    noisy = np.eye(4, dtype=bool)[np.arange(40) // 10]
    prune_dataset(IMAGES, noisy, method="none", out=tmp_path)
    assert np.array_equal(load(tmp_path).candidates, noisy)


def swapped(folder, kind, rate, **options):
    """A host's data, and its sets saved with two of ten classes swapped."""
    features, sets, labels = clusters(1000, 10, rate)
    order = [0, 1, 2, 7, 4, 5, 6, 3, 8, 9]
    names = [NAMES[label].upper() for label in order]
    if kind == "record":
        prune_dataset(features, sets[:, order], class_names=names, method="none", out=folder)
    else:
        np.savez(folder := folder / "sets.npz", candidates=sets[:, order], classes=names)
    data = TrainingSet(candidates=np.ones((1000, 10)), features=features, **options)
    data = replace(data, true_labels=labels if "true_labels" not in options else None)
    return run_pipeline(data, settings_of(method="none", candidates=folder)).result, sets


@pytest.mark.parametrize("kind", ["record", "npz"])
def test_classes_are_matched_by_name(tmp_path, kind):
    result, sets = swapped(tmp_path, kind, 0.4, class_names=NAMES)
    assert np.array_equal(result.candidates, sets)


@pytest.mark.parametrize("kind", ["record", "npz"])
@pytest.mark.parametrize("rate", [0.1, 0.9])
def test_without_names_another_class_order_is_refused(tmp_path, kind, rate):
    with pytest.raises(ClspError, match=r"another order.*class 7 \(DOG\) fits the script's 3"):
        swapped(tmp_path, kind, rate)


def test_an_order_that_nothing_can_check_is_named(tmp_path):
    assert (
        "classes of candidates.npz were matched by position"
        in (swapped(tmp_path, "record", 0.4, true_labels=None)[0].warnings[0])
    )


@pytest.mark.parametrize("seed", range(5))
def test_noisy_sets_of_many_small_classes_are_not_taken_for_another_order(tmp_path, seed):
    features, sets, labels = clusters(300, 100, 0.3, seed)
    sets[np.arange(300), labels] = np.random.default_rng(seed + 9).random(300) > 0.3
    prune_dataset(features, sets, method="none", out=tmp_path)
    data = TrainingSet(candidates=np.ones(sets.shape), features=features, true_labels=labels)
    result = run_pipeline(data, settings_of(method="none", candidates=tmp_path)).result
    assert np.array_equal(result.candidates, sets)


def test_names_that_were_given_to_the_wrong_columns_are_refused(tmp_path):
    features, sets, labels = clusters(1000, 10)
    columns = [0, 1, 2, 7, 4, 5, 6, 3, 8, 9]
    prune_dataset(features, sets[:, columns], class_names=NAMES, method="none", out=tmp_path)
    data = TrainingSet(candidates=sets, features=features, true_labels=labels, class_names=NAMES)
    with pytest.raises(ClspError, match=r"classes .* are in another order"):
        run_pipeline(data, settings_of(method="none", candidates=tmp_path))


def test_only_the_rows_that_a_host_uses_need_a_set(tmp_path):
    np.savez(tmp_path / "sets.npz", candidates=SAVED & (np.arange(40) > 0)[:, None], images=IMAGES)
    assert np.array_equal(load(tmp_path / "sets.npz", slice(1, None)).candidates, SAVED[1:])
    with pytest.raises(ClspError, match="an empty set for row 0"):
        load(tmp_path / "sets.npz")


def test_rows_without_a_true_label_say_nothing_about_the_order(tmp_path):
    features, sets, labels = clusters(600, 10, 0.1)
    np.save(tmp_path / "sets.npy", sets)
    labels[100:] = -1
    data = TrainingSet(candidates=np.ones(sets.shape), features=features, true_labels=labels)
    settings = settings_of(method="none", candidates=tmp_path / "sets.npy")
    result = run_pipeline(data, settings, Context(allow_unlabelled=True)).result
    assert np.array_equal(result.candidates, sets)
