"""A script gets weights or a mask, the run says which, and the record replays it."""

import json

import numpy as np
import pytest

from clsp_plugin import prune
from clsp_plugin.testing import check_adapter

from ..helpers import CLSP, SAMPLES, clusters, edit, environment, install_plugin, python, run, write
from ..scripts import NO_TORCH, adapter, save_data

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

FEATURES, SETS, LABELS = clusters(rows=200, spread=1.8)
HELPS = "soft_effect='multiplies', soft_helps=True"
SCRIPT = """
def read():
    data = load()
    sets = data["candidates"].astype("float32")
    copies = [{copies}]
    return data | {{"candidates": {form}, "copies": copies}}

data = read()
sets, copies = data["candidates"], data["copies"]
{after}
"""
SAVE = "np.savez('seen.npz', sets, *copies)"
# torch is slow to import, and only the checks at the first training step need it.
TRAIN = """
import torch
x, model = torch.tensor(data["features"]).float(), torch.nn.Linear(16, 5)
for _ in range(3):
    (-torch.as_tensor({})[rows] * model(x[rows]).log_softmax(1)).sum().backward()
"""
ONLY_WEIGHS = """
    import numpy as np
    from clsp_plugin import StepResult, hookimpl

    @hookimpl
    def preprocess_candidates(dataset):
        return StepResult(dataset.candidates, np.tile(np.arange(1, 6), (len(dataset), 1)))
"""


@pytest.fixture(scope="module")
def expected():
    result = prune(FEATURES, SETS)
    assert result.candidates.sum() < SETS.sum() and len(np.unique(result.soft_candidates)) > 50
    return result


def host(folder, says=HELPS, *, form="sets", copies="", after=SAVE, fields="**call.result"):
    script = NO_TORCH + SCRIPT.format(form=form, copies=copies, after=after)
    files = {"main.py": script, "clsp_adapter.py": adapter("main:read", f"{fields}, {says}")}
    return save_data(write(folder, files), features=FEATURES, candidates=SETS, labels=LABELS)


def train(folder, *flags, out="out", **options):
    return python(folder, "main.py", f"--clsp-out={out}", *flags, **options).stderr


def seen(folder):
    return list(np.load(folder / "seen.npz").values())


def stored(folder):
    return np.load(folder / "candidates.npz").get("soft_candidates")


def test_each_matrix_that_can_hold_weights_gets_them_in_its_own_form(tmp_path, expected):
    copies = "sets[:], sets / sets.sum(1)[:, None], sets.T.astype('f2'), sets > 0, sets.copy()"
    host(tmp_path, f"{HELPS}, masks=call.result['copies'][-1:]", copies=copies)
    assert ", handed over as weights\n" in train(tmp_path)
    soft, (first, shared, normalized, half, boolean, mask) = (
        expected.soft_candidates,
        seen(tmp_path),
    )
    assert all(np.array_equal(one, soft) for one in (first, shared, stored(tmp_path / "out")))
    assert np.allclose(normalized, soft / soft.sum(axis=1, keepdims=True))
    assert np.array_equal(half.T, soft.astype("f2"))
    assert all(np.array_equal(one, expected.candidates) for one in (boolean, mask))
    assert json.loads((tmp_path / "out/summary.json").read_text())["soft"]["handed_over"]


@pytest.mark.parametrize(
    ("setup", "flags", "line"),
    [
        ({"says": ""}, [], "a mask (the adapter does not say what the loss does with weights)"),
        ({"says": "soft_effect='penalizes'"}, [], "a mask (this loss trains against labels of"),
        ({"form": "sets.astype(int)"}, [], "a mask (the script's candidates are integers,"),
        ({}, ["--clsp-soft=off"], "a mask\n"),
        ({"says": ""}, ["--clsp-soft=on"], "weights\n"),
        ({"says": "soft_effect='ignores'"}, ["--clsp-soft=on"], "weights (this loss ignores"),
        ({"says": "soft_effect='misreads'"}, ["--clsp-soft=on"], "weights\n"),
    ],
)
@pytest.mark.full_after_first
def test_the_line_says_what_training_saw(tmp_path, expected, setup, flags, line):
    printed = train(host(tmp_path, **setup), *flags)
    assert f"handed over as {line}" in printed
    is_soft = line.startswith("weights")
    handed = expected.soft_candidates if is_soft else expected.candidates
    assert np.array_equal(seen(tmp_path)[0], handed)
    assert (stored(tmp_path / "out") is not None) == is_soft
    assert ("may drop kept labels" in printed) == ("misreads" in str(setup))


def test_a_loss_that_penalizes_gets_flatter_weights_and_they_replay(tmp_path, expected):
    host(tmp_path, "soft_effect='penalizes', soft_helps=True")
    assert "as weights (flatter ones, since this loss trains against" in train(tmp_path, out="flat")
    (flat,) = seen(tmp_path)
    assert np.allclose(flat**4, expected.soft_candidates, rtol=1e-5, atol=0)
    assert np.array_equal(flat == 1, expected.soft_candidates == 1)
    assert np.array_equal(stored(tmp_path / "flat"), flat)

    train(tmp_path, "--clsp-candidates=flat", "--clsp-method=none")
    assert np.array_equal(seen(tmp_path)[0], flat)
    assert "handed over as weights\n" in train(tmp_path, "--clsp-soft=on")
    assert np.array_equal(seen(tmp_path)[0], expected.soft_candidates)


def test_another_loss_of_the_repo_does_not_inherit_a_records_weights(tmp_path, expected):
    train(host(tmp_path), out="weights")
    replay = "--clsp-candidates=weights", "--clsp-method=none"
    printed = train(host(tmp_path, "soft_effect='misreads'"), *replay)
    assert "a mask (this loss misreads weights)" in printed
    assert np.array_equal(seen(tmp_path)[0], expected.candidates)


def test_vote_hands_over_a_mask(tmp_path):
    printed = train(host(tmp_path), "--clsp-k=10", "--clsp-tau=0.5", "--clsp-soft=on")
    assert "handed over as a mask\n" in printed
    assert np.array_equal(seen(tmp_path)[0], prune(FEATURES, SETS, k=10, tau=0.5).candidates)


def test_weights_that_cannot_be_given_stop_a_run_that_asks_for_them(tmp_path):
    lists = "[list(map(int, np.flatnonzero(row))) for row in sets]"
    assert "no place for weights" in train(host(tmp_path, form=lists), "--clsp-soft=on", ok=False)
    assert "Use one of" in train(host(tmp_path, "soft_effect='helps'"), ok=False)


def test_a_record_replays_what_training_saw_in_any_row_order(tmp_path, expected):
    train(host(tmp_path, says=""), "--clsp-soft=on", out="weights")
    train(tmp_path, out="mask")
    save_data(tmp_path, features=FEATURES[::-1], candidates=SETS[::-1], labels=LABELS[::-1])
    for record, flags, handed in [
        ("weights", [], expected.soft_candidates),
        ("weights", ["--clsp-soft=off"], expected.candidates),
        ("mask", ["--clsp-soft=on"], expected.candidates),
    ]:
        train(tmp_path, f"--clsp-candidates={record}", "--clsp-method=none", *flags)
        assert np.array_equal(seen(tmp_path)[0], handed[::-1])


@pytest.mark.full
def test_weights_pruned_to_a_file_reach_a_script_that_they_help(tmp_path, expected):
    run([*CLSP, "prune", "data.npz", "--out", "pruned"], host(tmp_path))
    replay = "--clsp-candidates=pruned", "--clsp-method=none"
    train(tmp_path, *replay)
    assert np.array_equal(seen(tmp_path)[0], expected.soft_candidates)
    train(host(tmp_path, says=""), *replay)
    assert np.array_equal(seen(tmp_path)[0], expected.candidates)

    np.savez(tmp_path / "own.npz", candidates=SETS, soft_candidates=expected.soft_candidates)
    assert "do not fit its sets" in train(tmp_path, "--clsp-candidates=own.npz", ok=False)


def test_a_stored_record_with_weights_replays(tmp_path):
    record = SAMPLES / "record-v1-soft"
    train(host(tmp_path, says=""), f"--clsp-candidates={record}", "--clsp-method=none")
    assert np.array_equal(seen(tmp_path)[0], stored(record))
    assert len(np.unique(stored(record))) > 50


def test_weights_reach_rows_and_copies_from_which_nothing_was_removed(tmp_path):
    path = [install_plugin(tmp_path / "site", "weighs", ONLY_WEIGHS)]
    repo = host(tmp_path / "repo", copies="sets.copy()", fields="**call.result | {'copies': []}")
    printed = train(repo, "--clsp-plugins=weighs", path=path)
    weights = SETS * np.arange(1, 6)
    assert all(np.allclose(one, weights / weights.max(axis=1)[:, None]) for one in seen(repo))
    assert "left out a copy" in printed and "the same sets as without" not in printed

    copied = "**call.result | {'candidates': call.result['candidates'].copy()}"
    printed = train(host(repo, fields=copied), "--clsp-plugins=weighs", path=path, ok=False)
    assert "hands over a copy" in printed


def test_a_second_training_on_a_copy_of_the_weights_starts_from_the_unpruned_sets(
    tmp_path, expected
):
    again = "def fit(sets): np.savez('seen.npz', sets)\nfit(sets), fit(sets.copy())"
    host(tmp_path, after=again)
    fields = (
        f"candidates=call.arguments['sets'], features=call.variables['data']['features'], {HELPS}"
    )
    write(tmp_path, {"clsp_adapter.py": adapter("main:fit", fields, when="before")})
    train(tmp_path)
    assert np.array_equal(seen(tmp_path)[0], expected.soft_candidates)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rows, own = np.s_[:], sets.astype(int)", "holds only the labels whose weight is 1"),
        ("rows, own = np.s_[:140], sets[:140].copy()", "trains on 140 of the 200 rows"),
        (
            "rows, own, rest = np.s_[:], (sets > 0) * 1.0, [1 - sets, sets / sets.sum(1)[:, None]]",
            "",
        ),
    ],
    ids=["truncated", "split", "derived"],
)
@pytest.mark.full_after_first
def test_the_first_step_checks_what_the_script_made_of_the_weights(tmp_path, line, message):
    printed = train(host(tmp_path, after=line + TRAIN.format("own")), ok=not message)
    assert message in printed and "handed over as weights" in printed


def test_weights_do_not_stay_in_the_scripts_cache(tmp_path):
    host(tmp_path, after="is_cached or np.save('sets.npy', sets)")
    lookup = "import os\nis_cached = os.path.exists('sets.npy')\ndata = read()"
    edit(tmp_path / "main.py", "data = read()", lookup)
    assert "later runs would load" in train(tmp_path)
    assert not (tmp_path / "sets.npy").exists()


@pytest.mark.full
def test_compare_runs_both_as_arms(tmp_path, expected):
    report = (
        "print('accuracy', 100 * (sets[np.arange(200), data['true_labels']] / sets.sum(1)).mean())"
    )
    command = [*CLSP, "compare", "--methods=auto,auto:soft=off", "--seeds=1", "--out=both", "--"]
    table = run([*command, "python", "main.py"], host(tmp_path, after=report)).stdout
    for arm, sets in (("auto ", expected.soft_candidates), ("auto:soft=off", expected.candidates)):
        share = (sets[np.arange(200), LABELS] / sets.sum(axis=1)).mean()
        assert f"{100 * share:.2f}" in next(one for one in table.splitlines() if arm in one)


@pytest.mark.full
@pytest.mark.parametrize(
    ("effect", "read", "fault"),
    [
        ("multiplies", "sets > 0", "left the losses as they were"),
        ("ignores", "sets", "changed the losses"),
        ("ignores", "sets > 0", None),
    ],
)
def test_check_adapter_holds_an_adapter_to_its_effect(tmp_path, monkeypatch, effect, read, fault):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    loss = "rows = np.s_[:]" + TRAIN.format(f"({read}) * 1.0")
    host(tmp_path, f"soft_effect={effect!r}", after=loss)
    if fault is None:
        return check_adapter("own", ["main.py"], cwd=tmp_path)
    with pytest.raises(AssertionError, match=fault):
        check_adapter("own", ["main.py"], cwd=tmp_path)
