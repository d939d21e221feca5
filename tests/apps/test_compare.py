import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clsp_plugin import ClspError, evaluate, prune
from clsp_plugin._apps.experiments.comparison.arms import Arm
from clsp_plugin._apps.experiments.comparison.figures import table
from clsp_plugin._apps.experiments.comparison.trials import Comparison, Trial

from .. import lookalikes
from ..helpers import (
    CLSP,
    SAMPLES,
    clusters,
    edit,
    install_plugin,
    kill_when,
    main,
    read_record,
    run,
    write,
)
from ..scripts import adapter

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]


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
@pytest.mark.full_after_first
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


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_comparison_still_resumes(tmp_path, version):
    folder = shutil.copytree(SAMPLES / f"comparison-v{version}", tmp_path / "old")
    comparison = Comparison(["python", "train.py"], {"k": 10}, None, folder)
    comparison.claim_folder([Arm("none", "none")], [0])
    assert "61.50" in table([comparison.trial(Arm("none", "none"), 0)])


def test_a_comparison_from_a_newer_release_asks_for_an_upgrade(tmp_path):
    folder = shutil.copytree(SAMPLES / "comparison-v1", tmp_path / "new")
    edit(folder / "plan.json", '"format_version": 1', '"format_version": 4')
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


def test_the_ceiling_is_not_told_to_prune_less(compare, tmp_path):
    with_decoy = np.c_[SETS, np.arange(len(SETS)) < 9]
    np.savez(tmp_path / "data.npz", features=FEATURES, candidates=with_decoy, labels=LABELS)
    said = compare("--methods=truth", "--seeds=2").stderr
    assert "It is a ceiling" in said and "Prune less" not in said
    assert "± is the standard deviation over seeds" in said


OWN_STEP = """
    from clsp_plugin import Option, hookimpl

    @hookimpl
    def register_options():
        return [Option("mystep_depth", 4)]

    @hookimpl
    def preprocess_candidates(dataset):
        return dataset.candidates & (dataset.candidates.cumsum(1) <= dataset.settings.mystep_depth)
"""


def test_a_step_of_ones_own_is_a_named_arm_of_the_papers_table(compare, tmp_path):
    site = [install_plugin(tmp_path / "site", "mystep", OWN_STEP)]
    arms = "--methods=vote,ours=plugins=mystep:mystep-depth=1"
    assert list(compare(arms, "--seeds=1", path=site).rows) == ["none", "vote", "ours"]
    kept = SETS & (SETS.cumsum(1) <= 1)
    scores, accuracy = evaluate(SETS, kept, LABELS), 100 * len(kept) / kept.sum()
    voted = 100 * len(SETS) / prune(FEATURES, SETS, method="vote").candidates.sum()
    assert accuracy > voted

    run([*CLSP, "table", "c", "--against=vote", "--out=t"], tmp_path)  # without the plugin
    bare = (tmp_path / "t/table-bare.tex").read_text()
    assert "The arm ours is auto:mystep-depth=1:plugins=mystep." in bare
    lines = [line.split(" & ") for line in bare.splitlines() if line.endswith(" \\\\")]
    rows = {cells[0]: [cell.removesuffix(" \\\\") for cell in cells[1:]] for cells in lines}
    assert rows["ours"] == [
        f"\\textbf{{{accuracy:.2f}}}",
        f"\\textbf{{{kept.sum(1).mean():.2f}}}",
        f"{100 * scores.alpha:.2f}",
        f"\\textbf{{{scores.beta:.3f}}}",
    ]
    assert rows["vote"][2].startswith("\\textbf")
    assert rows["ours, gain over vote"][0] == f"{accuracy - voted:+.2f}"
    assert rows["none, gain over vote"][0].startswith("$-$")

    done = compare(arms.replace("depth=1", "depth=3"), "--seeds=1", path=site, ok=False)
    assert "was auto:mystep-depth=1:plugins=mystep, and is now" in done.stderr


def test_a_disk_without_symbolic_links_is_named(lws, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(1, "A required privilege is not held by the client")

    monkeypatch.chdir(lws)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert main([*COMPARE[3:], "child.py"]) == 2
    assert "switch Developer Mode on" in capsys.readouterr().err


def test_the_baseline_runs_alone_only_on_request(compare):
    assert "pass --methods none" in compare("--method=none", ok=False).stderr
    assert list(compare("--methods=none", "--seeds=1").rows) == ["none"]


def test_a_comparison_does_not_go_on_with_other_files(compare, tmp_path):
    np.save(tmp_path / "features.npy", FEATURES)
    done = compare("--features=features.npy", "--methods=auto", "--k=40", "--seeds=1")
    assert "The option --k has no effect" in done.stderr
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


OWN = ["--k=9", "--tau=0.3", "--seeds=1"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("train.py", "1 /", "1.1 /"),
        ("own.py", "import numpy", "import numpy, os"),
        ("clsp_adapter.py", "accuracy (", "accuracy +("),
        ("rate.yaml", "0.1", "0.2"),
        ("site/mine_module.py", "None", "dataset.candidates"),
    ],
)
@pytest.mark.full_after_first
def test_a_comparison_does_not_go_on_with_other_code(compare, tmp_path, file, old, new):
    step = "import clsp_plugin\n@clsp_plugin.hookimpl\ndef preprocess_candidates(dataset): None"
    path = [install_plugin(tmp_path / "site", "mine", step)]
    write(tmp_path, {"rate.yaml": "0.1", "plot.py": "old"})
    edit(tmp_path / "train.py", "import own;", "import own; open('rate.yaml'); open('log', 'w');")
    compare("--methods=none", "--seeds=1", "--plugins=mine", path=path)
    edit(tmp_path / "plot.py", "old", "new")  # no training reads it
    edit(tmp_path / file, old, new)
    arms = "--methods=vote:tau=0", "--seeds=1", "--plugins=mine"
    assert f"{file} has changed since" in compare(*arms, ok=False, path=path).stderr
    edit(tmp_path / file, new, old)
    assert compare(*arms, path=path).rows["vote:tau=0.0"]["Test gain"] == "+0.00"


@pytest.mark.parametrize("whom", ["os.killpg(0", "os.kill(os.getpid()"])
def test_a_training_that_swallows_ctrl_c_is_not_finished(compare, tmp_path, whom):
    script = f"""
        import os, signal, time, own
        own.load()
        try:
            if "STOP" in os.environ:
                {whom}, signal.SIGINT), time.sleep(60)
            print("accuracy 0.9")
        except KeyboardInterrupt:
            print("accuracy 0.1")
    """
    write(tmp_path, {"train.py": script})
    command = ["setsid", "-w", *CLSP, "compare", "--out=c", *OWN, "train.py"]
    assert run(command, tmp_path, ok=False, STOP=1).returncode == 130
    assert compare(*OWN).rows["none"]["Test accuracy %"] == "90.00"


FOLDS = """
    import own
    found = []
    for rows in (slice(100), slice(50, 150), slice(20, 90)):
        found.append(1 / own.load(rows)["candidates"].sum(1).mean())
        {}
    {}
"""


@pytest.mark.parametrize(
    ("each", "end"),
    [
        ("print('accuracy 0.01'); print('accuracy', found[-1])", ""),
        ("print('accuracy', found[-1])", "print('mean accuracy', sum(found) / 3)"),
        ("print('accuracy', found[-1])", "[print('accuracy', x) for x in (*found, max(found))]"),
        ("", "print('accuracy', sum(found) / 3)"),
        ("", "[print('accuracy', one) for one in found]"),
    ],
)
@pytest.mark.full_after_first
def test_folds_are_averaged(compare, tmp_path, each, end):
    write(tmp_path, {"train.py": FOLDS.format(each, end)})
    edit(tmp_path / "own.py", "load()", "load(rows)")
    edit(tmp_path / "own.py", 'dict(numpy.load("data.npz"))', FIRST_ROWS)
    rows, folds = compare(*OWN).rows, [slice(100), slice(50, 150), slice(20, 90)]
    pruned = [prune(FEATURES[fold], SETS[fold], k=9, tau=0.3).candidates for fold in folds]
    for name, sets in {"none": [SETS[fold] for fold in folds], "vote": pruned}.items():
        sizes = np.array([one.sum(axis=1).mean() for one in sets])
        figures = [rows[name][column] for column in ("Folds", "Test accuracy %", "Set size")]
        assert figures == ["3", f"{np.mean(100 / sizes):.2f}", f"{sizes.mean():.2f}"]


FIRST_ROWS = '{name: array[rows] for name, array in numpy.load("data.npz").items()}'


EPOCHS = """
import numpy as np, torch
from numpy.random import permutation
data = np.load("data.npz")
x, sets = data["features"], data["candidates"]

def new():
    return torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), 0.1)

def epoch(x, sets, optimizer, accuracy):
    optimizer.param_groups[0]["params"][0].sum().backward()
    print("accuracy", accuracy)
"""
LOOPS = {
    "fresh slices for each epoch": """
optimizer = new()
for accuracy in (10, 50, 90):
    rows = permutation(100)
    epoch(x[rows], sets[rows], optimizer, accuracy)
""",
    "a first stage with a model of its own": """
epoch(x, sets, new(), 10)
epoch(x, sets, new(), 90)
""",
    "repeated trainings": """
for accuracies in [(5, 85), (5, 86), (5, 99)]:
    optimizer = new()
    for accuracy in accuracies:
        epoch(x, sets, optimizer, accuracy)
""",
    "folds whose model is made first": """
for start, accuracies in enumerate([(5, 85), (5, 86), (5, 99)]):
    optimizer = new()
    for accuracy in accuracies:
        epoch(x[start:].copy(), sets[start:].copy(), optimizer, accuracy)
""",
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.full_after_first
def test_trainings_are_averaged_and_epochs_are_not(compare, tmp_path, loop):
    fields = "features=call.arguments['x'], candidates=call.arguments['sets']"
    own = adapter("main:epoch", fields, when="before").replace("main", "train")
    write(tmp_path, {"train.py": EPOCHS + LOOPS[loop], "clsp_adapter.py": own})
    row = compare("--methods=none", "--seeds=1").rows["none"]
    assert (row["Test accuracy %"], row.get("Folds")) == (
        "90.00",
        "3" if "99" in LOOPS[loop] else None,
    )


@pytest.mark.parametrize(
    "keys", [("partial_q0.1", "partial_q0.5"), ("a1b2c3d4e5f6", "b1b2c3d4e5f6")]
)
def test_a_key_that_chooses_the_data_is_part_of_the_command(compare, tmp_path, keys):
    command = [
        *CLSP,
        "compare",
        "--out=c",
        "--methods=none",
        "--seeds=1",
        "train.py",
        "--label_key",
    ]
    run([*command, keys[0]], tmp_path)
    assert "holds another comparison" in run([*command, keys[1]], tmp_path, ok=False).stderr
    assert "already done" in run([*command, keys[0]], tmp_path).stderr
    assert (keys[0] in (tmp_path / "c/plan.json").read_text()) == ("partial" in keys[0])


def test_two_comparisons_in_one_folder_take_turns(compare, tmp_path):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: compare(*OWN), range(2)))
    assert sorted(done.stderr.count("already done") for done in both) == [0, 2]
    assert len(list(tmp_path.glob("c/*/console.log"))) == 2


def test_a_file_that_two_comparisons_share_gives_no_figure(compare, tmp_path):
    script = """
        import os, time, own
        own.load()
        open("best.txt", "w").write(os.environ["NAME"])
        while os.environ["NAME"] == "0.1" and not os.path.exists("second/table.md"):
            time.sleep(0.05)
        print("accuracy", open("best.txt").read())
    """
    write(tmp_path, {"train.py": script})
    with ThreadPoolExecutor() as pool:
        first = pool.submit(compare, *OWN, ok=False, NAME=0.1)
        while not ((tmp_path / "best.txt").exists() or first.done()):
            time.sleep(0.05)
        assert compare(*OWN, "--out=second", NAME=0.9).rows["none"]["Test accuracy %"] == "90.00"
    assert "Another comparison wrote" in first.result().stderr
