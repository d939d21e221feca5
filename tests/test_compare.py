import json
import shutil

import numpy as np
import pytest
from PIL import Image

from clsp_plugin import ClspError
from clsp_plugin._cli.comparison.presentation import table
from clsp_plugin._cli.comparison.trials import Comparison, Trial

from . import lookalikes
from .helpers import CLSP, SAMPLES, edit, kill_when, run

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


def test_a_version_1_comparison_still_resumes(tmp_path):
    folder = shutil.copytree(SAMPLES / "comparison-v1", tmp_path / "old")
    comparison = Comparison(["python", "train.py"], {"k": 10}, None, folder)
    comparison.claim_folder()
    assert "61.50" in table([comparison.trial("none", 0)])


def test_a_comparison_from_a_newer_release_asks_for_an_upgrade(tmp_path):
    folder = shutil.copytree(SAMPLES / "comparison-v1", tmp_path / "new")
    edit(folder / "plan.json", '"format_version": 1', '"format_version": 2')
    with pytest.raises(ClspError, match="Upgrade clsp-plugin"):
        Comparison(["python", "train.py"], {"k": 10}, None, folder).claim_folder()
