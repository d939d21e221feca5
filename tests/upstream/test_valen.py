"""Cross-validation in a repo that has no adapter of ours: palm-ml/valen at 54ff927, on Lost."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from clsp_plugin import prune

from ..helpers import CLSP, python, run, write

pytestmark = [pytest.mark.upstream, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

COMMANDS = {
    "conference": "main.py --bs 100 --dt realworld --ds lost --gamma 20 --beta 0.01 --warm_up 1",
    "journal": "main_realworld.py --dt realworld --ds lost",
}
# It notes the rows of each training loader, which then needs no workers.
SPY = """
import os, pickle, wrapt

@wrapt.when_imported("torch")
def watch(torch):
    def init(real, loader, args, kwargs):
        real(*args, **kwargs | {"num_workers": 0})
        if hasattr(rows := loader.dataset, "train_p_Y"):
            with open(os.environ["SPY_LOG"], "ab") as log:
                pickle.dump((rows.train_X.numpy(), rows.train_p_Y.numpy()), log)

    wrapt.wrap_function_wrapper(torch.utils.data.DataLoader, "__init__", init)
"""


@pytest.fixture
def valen(tmp_path, shared_data):
    if not (source := Path(os.environ.get("CLSP_TEST_UPSTREAM", tmp_path), "valen")).is_dir():
        pytest.skip("CLSP_TEST_UPSTREAM has no valen")
    repo, lost = (
        shutil.copytree(source, tmp_path / "valen"),
        scipy.io.loadmat(shared_data / "lost.mat"),
    )
    sets, labels = (lost[name].T.toarray() for name in ("partial_target", "target"))
    for folder in (repo, repo / "valen-conference"):
        (folder / "data/realworld").mkdir(parents=True)
        arrays = {"features": lost["data"], "p_labels": sets, "logitlabels": labels}
        scipy.io.savemat(folder / "data/realworld/lost.mat", arrays)
    for version in COMMANDS:  # it makes these only after its first step
        (repo / f"valen-{version}/middle/adjmatrix/realworld").mkdir(parents=True)
    return repo


@pytest.mark.parametrize(("version", "folds"), [("conference", 5), ("journal", 1)])
def test_each_fold_is_pruned_alone(valen, tmp_path, version, folds):
    # The journal's script imports optuna, and does not use it.
    site = write(
        tmp_path / "site", {"sitecustomize.py": SPY, "optuna/samplers.py": "TPESampler = 0"}
    )
    folder, command = valen / f"valen-{version}", [*COMMANDS[version].split(), "--ep", 1]
    how = {"path": [site], "SPY_LOG": tmp_path / "log", "PYTHONDONTWRITEBYTECODE": 1}
    run([*CLSP, "adapt", "--", "python", *command], folder, **how)
    status = run(["git", "status", "--short"], valen).stdout
    assert status == f"?? valen-{version}/clsp_adapter.py\n"

    def trained_on(*flags):
        python(folder, *command, *flags, "--clsp-out", tmp_path / "out", **how)
        with (tmp_path / "log").open("rb") as log:
            found = [pickle.load(log) for _ in range(folds)]
            assert not log.read()
        (tmp_path / "log").unlink()
        return found

    pairs = zip(trained_on("--clsp-method=none"), trained_on("--clsp"), strict=True)
    for (features, sets), (_, pruned) in pairs:
        assert len(sets) < 0.81 * 1122 and pruned.sum() < sets.sum()
        assert np.array_equal(pruned > 0, prune(features, sets).candidates)
    assert not run(["git", "diff", "--name-only"], valen).stdout
