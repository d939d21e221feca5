import json
import shutil

import numpy as np
import pytest
from PIL import Image

from clsp_plugin import ClspError, prune
from clsp_plugin._cli.comparison.arms import Arm
from clsp_plugin._cli.comparison.presentation import table
from clsp_plugin._cli.comparison.trials import Comparison, Trial

from . import lookalikes
from .helpers import CLSP, SAMPLES, clusters, edit, kill_when, read_record, run, write

pytestmark = pytest.mark.slow


COMPARE = [*CLSP, "compare", "--k=10", "--tau=0.6", "--extractor=pixels", "--out=compared"]

# Like LWS: a fixed folder, appended to by every run.
REPORT = """
import os
os.makedirs('results_cv_best', exist_ok=True)
line = f'Tr Acc: 0.500000. Te Acc: {1 / losses[-1]:.6f}.'
print(line)
print(line, file=open('results_cv_best/all.txt', 'a'))
"""


@pytest.fixture
def lws(tmp_path):
    lookalikes.build("lws", tmp_path)
    script = tmp_path / "child.py"
    script.write_text(script.read_text().replace("toy.train", "losses = toy.train") + REPORT)
    return tmp_path


def test_a_killed_comparison_resumes_and_keeps_outputs_apart(lws):
    command = [*COMPARE, "--seeds=2", "--", "python", "child.py"]
    folder = lws / "compared"
    kill_when(command, lws, lambda: any(folder.glob("vote-seed0-*")))
    done = run(command, lws)
    assert done.stderr.count("already done") == 1
    assert done.stdout == (folder / "table.md").read_text()
    assert Image.open(folder / "curves.png").width > 1000

    files = list(folder.glob("*/host/results_cv_best/all.txt"))
    assert [len(file.read_text().splitlines()) for file in files] == [1] * 4
    assert not (lws / "results_cv_best").exists()
    pruned = [
        json.loads((f.parent.parent / "trained.json").read_text())
        for f in files
        if "vote" in f.parts[-4]
    ]
    mean = np.mean([100 / seen["losses"][-1] for seen in pruned])
    assert f"{mean:.2f} ±" in done.stdout.splitlines()[-1]
    assert "holds another comparison" in run([*command, "-x"], lws, ok=False).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("losses =", "np.random.seed(); losses =", "started from different candidate sets"),
        ("print(line)", "", "reported no test accuracy"),
        ("print(line)", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_runs_that_cannot_be_compared(lws, old, new, message):
    edit(lws / "child.py", old, new)
    assert message in run([*COMPARE, "--seeds=1", "child.py"], lws, ok=False).stderr
    assert not (lws / "compared/table.md").exists()


def test_the_table_pairs_seeds():
    summary = {"mean_size_after": 2, "alpha": None, "beta": 0.5}
    accuracies = {"none": [50, 70], "vote": [53, 75]}
    trials = [
        Trial(method, seed, {"test_accuracy": [0, values[seed]]}, summary, "")
        for method, values in accuracies.items()
        for seed in (0, 1)
    ]
    cells = [cell.strip() for cell in table(trials).splitlines()[-1].split("|")[1:-1]]
    assert cells == ["vote", "2", "64.00 ± 15.56", "+4.00 ± 1.41", "2.00", "0.500"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_comparison_still_resumes(tmp_path, version):
    folder = shutil.copytree(SAMPLES / f"comparison-v{version}", tmp_path / "old")
    comparison = Comparison(["python", "train.py"], {"k": 10}, None, folder)
    comparison.claim_folder([Arm("none")], [0])
    assert "61.50" in table([comparison.trial(Arm("none"), 0)])


def test_a_comparison_from_a_newer_release_asks_for_an_upgrade(tmp_path):
    folder = shutil.copytree(SAMPLES / "comparison-v1", tmp_path / "new")
    edit(folder / "plan.json", '"format_version": 1', '"format_version": 3')
    with pytest.raises(ClspError, match="Upgrade clsp-plugin"):
        Comparison(["python", "train.py"], {"k": 10}, None, folder).claim_folder([], [])


# It needs no torch, and so starts quickly. Its accuracy, from 0 to 1, falls with the set size.
QUICK = {
    "clsp_adapter.py": """
        from clsp_plugin import Adapter, Outputs, Seam, TrainingSet, hookimpl

        @hookimpl
        def register_adapters():
            seam = Seam("own:load", lambda call: TrainingSet(**call.result))
            outputs = Outputs(test_accuracy=r"accuracy (\\S+)")
            return [Adapter(name="own", markers={"own.py": "load"}, seams=[seam], outputs=outputs)]
    """,
    "own.py": """
        import numpy
        def load():
            data = dict(numpy.load("data.npz"))
            return {"true_labels": data.pop("labels")} | data
    """,
    "train.py": "import own; print('accuracy', 1 / own.load()['candidates'].sum(1).mean())",
}
FEATURES, SETS, LABELS = clusters(rows=150)


@pytest.fixture
def compare(tmp_path):
    np.savez(write(tmp_path, QUICK) / "data.npz", features=FEATURES, candidates=SETS, labels=LABELS)

    def compare(*options, **how):
        done = run([*CLSP, "compare", "--out=c", *options, "train.py"], tmp_path, **how)
        lines = [[cell.strip() for cell in x.split("|")[1:-1]] for x in done.stdout.splitlines()]
        done.rows = {cells[0]: dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]}
        return done

    return compare


def test_arms_have_their_own_settings_between_one_baseline_and_the_ceiling(compare, tmp_path):
    arms = "--methods=truth,vote:k=9,tau=0.3,vote:tau=1:k=9"
    rows = compare(arms, "--seeds=1", "--last=2").rows
    assert list(rows) == ["none", "vote:k=9:tau=0.3", "vote:k=9:tau=1.0", "truth"]
    kept = prune(FEATURES, SETS, k=9, tau=0.3).candidates
    none, vote = (100 * len(sets) / sets.sum() for sets in (SETS, kept))
    assert [rows[name]["Test accuracy %"] for name in ("none", "truth")] == [
        f"{none:.2f}",
        "100.00",
    ]
    assert rows["vote:k=9:tau=0.3"]["Gain, last 2"] == f"{vote - none:+.2f}"
    assert rows["vote:k=9:tau=0.3"]["Gap closed"] == f"{(vote - none) / (100 - none):.0%}"

    done = compare("--methods=vote:k=9:tau=0.3", "--seeds=1")
    assert list(done.rows) == list(rows)
    assert done.stdout == (tmp_path / "c/table.md").read_text()


def test_the_baseline_runs_alone_only_on_request(compare):
    assert "pass --methods none" in compare("--method=none", ok=False).stderr
    assert list(compare("--methods=none", "--seeds=1").rows) == ["none"]


def test_a_comparison_does_not_go_on_with_other_files(compare, tmp_path):
    np.save(tmp_path / "features.npy", FEATURES)
    done = compare("--features=features.npy", "--methods=auto", "--k=40", "--seeds=1")
    assert "The option k has no effect" in done.stderr
    np.save(tmp_path / "features.npy", FEATURES[::-1])
    done = compare("--features=features.npy", "--methods=auto", "--k=40", "--seeds=2", ok=False)
    assert "features names has changed since" in done.stderr
    assert not list(tmp_path.glob("c/*seed1*"))


def test_the_arms_start_from_the_unpruned_sets_of_a_record(compare, tmp_path):
    run([*CLSP, "prune", "data.npz", "--k=9", "--tau=0.3", "--out=record"], tmp_path)
    _, original, pruned = read_record(tmp_path / "record")
    rows = compare("--candidates=record", "--methods=record", "--seeds=1").rows
    sizes = [f"{sets.sum(axis=1).mean():.2f}" for sets in (original, pruned)]
    assert [rows[name]["Set size"] for name in ("none", "record")] == sizes
    assert float(rows["record"]["Test gain"]) > 0


def test_a_loss_that_went_nan_unseen_gives_no_gain(compare, tmp_path):
    (tmp_path / "train.py").write_text(
        "import own, torch\n"
        "size = own.load()['candidates'].sum(1).mean()\n"
        "(torch.ones(1, requires_grad=True) * (1.5 - size)).log().sum().backward()\n"
        "print('accuracy', 0.2 if size > 1.5 else 0.9)"
    )
    done = compare("--methods=truth", "--seeds=1")
    assert "none, seed 0 diverged" in done.stderr
    assert done.rows["none"]["Seeds"] == "0 (1 more diverged)"
    assert [done.rows["truth"][name] for name in ("Test accuracy %", "Test gain")] == [
        "90.00",
        "n/a",
    ]
