"""Every door reaches the steps through the hook, and a plugin brings its own options."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from clsp_plugin import ClspError, ClspWarning, Option, StepResult, hookimpl, prune_dataset
from clsp_plugin.testing import check_plugin

from ..helpers import CLSP, ROOT, install_plugin, python, read_record, run, write
from ..scripts import FEATURES, NO_TORCH, SETS, adapter, save_data

pytestmark = pytest.mark.slow

SPY = """
import pluggy, sys

def spy(hook, *, real=pluggy.HookCaller.__call__, **arguments):
    if hook.name == "preprocess_candidates":
        (plugin,) = hook.get_hookimpls()
        print("fired for", plugin.plugin_name, len(arguments["dataset"]), file=sys.stderr)
    return real(hook, **arguments)

pluggy.HookCaller.__call__ = spy
"""
ARRAYS = (
    "import clsp_plugin, numpy; data = numpy.load('data.npz'); "
    "clsp_plugin.{}(data['features'], data['candidates'])"
)
DOORS = {
    "prune": ["-c", ARRAYS.format("prune")],
    "prune_dataset": ["-c", ARRAYS.format("prune_dataset")],
    "clsp prune": ["-m", "clsp_plugin", "prune", "data.npz"],
    "the flag": ["main.py", "--clsp"],
}


@pytest.fixture
def repo(tmp_path):
    script = NO_TORCH + "print('accuracy', 1 / load()['candidates'].sum(1).mean())"
    files = {"main.py": script, "clsp_adapter.py": adapter("main:load")}
    return save_data(write(tmp_path / "repo", files))


@pytest.mark.parametrize("door", DOORS)
def test_the_hook_fires_at_every_door(repo, tmp_path, door):
    site = write(tmp_path / "site", {"sitecustomize.py": SPY})
    assert python(repo, *DOORS[door], path=[site]).stderr.count("fired for clsp 200") == 1


def test_prune_on_arrays_loads_little_and_no_file_reader(repo):
    listing = (
        "; import sys; print(*(m.__file__ for n, m in sys.modules.items() if 'clsp_' in n[:5]))"
    )
    files = python(repo, "-c", DOORS["prune"][1] + listing).stdout.split()
    assert 3000 < sum(len(Path(file).read_text().splitlines()) for file in files) <= 7000
    assert not [file for file in files if "_formats" in file or "adapters" in file]


def test_the_core_is_small():
    files = (ROOT / "clsp_plugin/_core").glob("*.py")
    assert 500 < sum(len(file.read_text().splitlines()) for file in files) < 1500


(README_PLUGIN,) = [
    block
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    if "register_options" in block
]


def by_the_readmes_rule(least):
    kept = SETS & (SETS.sum(axis=0) >= least)
    return np.where(kept.any(axis=1, keepdims=True), kept, SETS)


LEAST = int(np.median(SETS.sum(axis=0)))


@pytest.mark.parametrize("form", ["installed", "local"])
def test_the_readmes_plugin_has_its_option_everywhere(repo, tmp_path, form):
    assert len([line for line in README_PLUGIN.splitlines() if line]) <= 10
    if form == "installed":
        name, path = "rare", [install_plugin(tmp_path / "site", "rare", README_PLUGIN)]
    else:
        name, path = "clsp_adapter", []
        write(repo, {"clsp_adapter.py": adapter("main:load") + README_PLUGIN})
    assert "--clsp-rare-least" in python(repo, "main.py", "--clsp-help", path=path).stdout

    ours = [f"plugins={name}", f"rare-least={LEAST}", "out=out"]
    commands = [
        ["main.py", *(f"--clsp-{one}" for one in ours)],
        [*CLSP[1:], "run", *(f"--{one}" for one in ours), "main.py"],
    ]
    if form == "installed":
        call = (
            ARRAYS.format("prune_dataset")[:-1]
            + f", plugins='rare', rare_least={LEAST}, out='out')"
        )
        commands += [["-c", call], [*DOORS["clsp prune"], *(f"--{one}" for one in ours)]]
    for command in commands:
        python(repo, *command, path=path)
        summary, _, pruned = read_record(repo / "out")
        assert summary["settings"]["rare_least"] == LEAST
        assert np.array_equal(pruned, by_the_readmes_rule(LEAST)) and pruned.sum() < SETS.sum()

    arms = f"--methods=auto:rare-least=0,auto:rare-least={LEAST}"
    run(
        [*CLSP, "compare", f"--plugins={name}", arms, "--seeds=1", "--out=c", "main.py"],
        repo,
        path=path,
    )
    betas = [json.loads(file.read_text())["summary"]["beta"] for file in repo.glob("c/auto*.json")]
    assert sorted(beta > 0 for beta in betas) == [False, True]


class Mine:
    @hookimpl
    def register_options(self):
        return [Option("mine_depth", 3, "how deep"), Option("mine_loud", False)]

    @hookimpl
    def preprocess_candidates(self, dataset):
        said = [f"depth {dataset.settings.mine_depth}"] * dataset.settings.mine_loud
        return StepResult(dataset.candidates, warnings=said)


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
def test_a_plugins_option_is_checked_warned_about_and_in_the_cache_key(add_plugin, cache):
    check_plugin(Mine())
    add_plugin("mine", Mine())
    with pytest.raises(ClspError, match="mine_depth must be a whole number"):
        prune_dataset(FEATURES, SETS, plugins="mine", mine_depth="deep")
    with pytest.warns(ClspWarning, match="depth 5"):
        prune_dataset(FEATURES, SETS, plugins="mine", mine_depth=5, mine_loud=True)
    with pytest.warns(ClspWarning, match="no effect unless plugins has mine"):
        prune_dataset(FEATURES, SETS, mine_depth=5)
    earlier = len(list(cache.glob("results-*/*.npz")))
    for depth in (5, 6, 6):
        prune_dataset(FEATURES, SETS, plugins="mine,clsp", mine_depth=depth)
    assert len(list(cache.glob("results-*/*.npz"))) == earlier + 2


class Step:
    def __init__(self, answer):
        self.answer = answer

    @hookimpl
    def preprocess_candidates(self, dataset):
        return self.answer(dataset.candidates)


RISING = np.tile(np.arange(1.0, 6), (len(SETS), 1))


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
@pytest.mark.parametrize("weights", [RISING, csr_matrix(RISING), RISING.tolist(), RISING[SETS]])
def test_a_steps_weights_are_scaled_to_one_and_outlast_a_later_step(add_plugin, weights):
    add_plugin("weighs", Step(lambda sets: StepResult(sets, weights)))
    add_plugin("cuts", Step(lambda sets: sets & ((RISING < 5) | ~sets[:, :4].any(1)[:, None])))
    for plugins in ("weighs", "weighs,cuts"):
        result = prune_dataset(FEATURES, SETS, plugins=plugins, return_result=True)
        kept = RISING * result.candidates
        assert np.allclose(result.soft_candidates, kept / kept.max(axis=1, keepdims=True))
    assert result.candidates.sum() < SETS.sum()


@pytest.mark.parametrize(
    ("weights", "fault"),
    [
        *((np.where(RISING == 2, bad, 1), "no positive, finite weight") for bad in (0, -1, np.nan)),
        (RISING.T, r"their shape is \(5, 200\)"),
        (RISING.astype(str).astype(object) + "x", "could not convert"),
    ],
)
def test_unusable_weights_are_refused(add_plugin, weights, fault):
    add_plugin("weighs", Step(lambda sets: StepResult(sets, weights)))
    with pytest.raises(ClspError, match=f"'weighs' gave unusable soft_candidates.*{fault}"):
        prune_dataset(FEATURES, SETS, plugins="weighs")


def test_check_plugin_wants_the_same_weights_twice():
    random = np.random.default_rng(0)
    with pytest.raises(AssertionError, match="different weights"):
        check_plugin(Step(lambda sets: StepResult(sets, random.uniform(1, 2, sets.shape))))


class WithFile:
    @hookimpl
    def register_options(self):
        return [Option("filed_table", Path("missing.txt"))]

    @hookimpl
    def score_candidates(self, dataset):
        if not dataset.settings.filed_table.exists():
            raise ClspError("It has no table.")


@pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")
def test_a_plugins_path_is_a_path_and_harms_no_other_run(add_plugin, tmp_path):
    alone = prune_dataset(FEATURES, SETS)
    add_plugin("filed", WithFile())
    assert np.array_equal(prune_dataset(FEATURES, SETS), alone)
    with_folder = prune_dataset(FEATURES, SETS, plugins="filed", filed_table=str(tmp_path))
    assert np.array_equal(with_folder, alone)
    with pytest.raises(ClspError, match=r"^The plugin 'filed' failed: ClspError: It has no table"):
        prune_dataset(FEATURES, SETS, plugins="filed,clsp")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (Option("tau", 1), "already provides tau"),
        (Option("help", 1), "write it like mystep_depth"),
        (Option("my-depth", 1), "write it like mystep_depth"),
        (Option("mine_on", True), "name the option for its opposite"),
    ],
)
def test_an_option_that_cannot_work_is_refused(add_plugin, option, message):
    plugin = type("Plugin", (), {"register_options": hookimpl(lambda self: [option])})
    with pytest.raises(ClspError, match=message):
        add_plugin("mine", plugin())
