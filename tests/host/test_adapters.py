import configparser
import os
import re
import shutil

import pytest

from clsp_plugin.testing import check_adapter

from .. import lookalikes
from ..helpers import (
    CLSP,
    FAST,
    ROOT,
    adapter_of,
    assert_trained_on_pruned_sets,
    edit,
    environment,
    install_plugin,
    python,
    run,
)
from ..upstream.cases import CHECKOUTS

pytestmark = pytest.mark.slow

PACKAGES = {"sklearn": "scikit-learn", "faiss": "faiss-cpu", "open_clip": "open_clip_torch"}


@pytest.fixture
def host_environment(monkeypatch):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)


@pytest.mark.conformance
@pytest.mark.parametrize("name", CHECKOUTS, ids="{}:".format)
def test_conformance(name, tmp_path, host_environment):
    folder = tmp_path / "repo"
    check_adapter(name, lookalikes.build(name, folder), cwd=folder)


@pytest.mark.parametrize("name", lookalikes.FILES)
def test_every_structure_that_the_loss_reads_is_pruned(name, tmp_path):
    python(tmp_path, *lookalikes.build(name, tmp_path), *FAST)
    assert assert_trained_on_pruned_sets(tmp_path)["adapter"] == name


def test_each_adapter_has_an_extra_and_all_covers_them():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    extras = config["options.extras_require"]
    base = [line.partition(">")[0] for line in config["options"]["install_requires"].split()]
    for name in CHECKOUTS:
        modules = [PACKAGES.get(module, module) for module in adapter_of(name).requires]
        assert extras[name].split() == sorted(modules)
        assert set(modules) <= {*re.findall(r"^[\w-]+", extras["all"], re.M), *base, "faiss-cpu"}


def test_missing_weights_are_named_and_can_be_pointed_to(tmp_path):
    lookalikes.build("idgp", tmp_path)
    shutil.move(tmp_path / "partial_weights", tmp_path / "mine")
    done = python(tmp_path, "main.py", *FAST, ok=False)
    assert f"Put it at {tmp_path}/partial_weights/rate.pt" in done.stderr
    for place in ("mine", "mine/rate.pt"):
        python(tmp_path, "main.py", *FAST, "--clsp-weights", place)


def test_pop_cannot_hide_a_crash_after_pruning(tmp_path):
    lookalikes.build("pop", tmp_path)
    edit(tmp_path / "main.py", "toy.train(loader.dataset.train_p_Y)", "1 / 0")
    assert "ZeroDivisionError" in python(tmp_path, "main.py", *FAST, ok=False).stderr


def test_an_adapter_that_hands_over_a_copy_is_caught(tmp_path):
    source = """
        from clsp_plugin import Adapter, Seam, TrainingSet, hookimpl

        def read(call):
            return TrainingSet(candidates=call.result[1].clone(), images=call.result[0])

        @hookimpl
        def register_adapters():
            return [Adapter(name="c", markers={"own.py": "load"}, seams=[Seam("own:load", read)])]
    """
    site = install_plugin(tmp_path / "site", "copier", source)
    (tmp_path / "own.py").write_text("import toy\ndef load(): return toy.examples()")
    (tmp_path / "main.py").write_text("import own, toy; toy.train(own.load()[1])")
    done = python(tmp_path, "main.py", *FAST, ok=False, path=[site])
    assert "hands over a copy" in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_check_notices_a_loss_that_reads_another_matrix(tmp_path, host_environment):
    lookalikes.build("cc", tmp_path)
    # With the 0.5 it does not look like sets, which the run itself would refuse.
    edit(tmp_path / "main.py", "toy.train(prep", "toy.train(toy.examples()[1] + 0.5, prep")
    with pytest.raises(AssertionError, match="they read another matrix"):
        check_adapter("cc", ["main.py"], cwd=tmp_path)


@pytest.mark.parametrize(
    ("seed", "message"),
    [
        ("torch.seed()", "other losses even without pruning"),
        ("torch.manual_seed('idle' in os.environ['CLSP_CHECK_LOSSES'])", "Removing nothing"),
    ],
)
@pytest.mark.full_after_first
def test_the_check_tells_chance_from_an_effect_of_pruning(
    tmp_path, host_environment, seed, message
):
    lookalikes.build("cc", tmp_path)
    reseeding = f"import os; sets = prepare_cv_datasets(); {seed}; toy.train(sets)"
    edit(tmp_path / "main.py", "toy.train(prepare_cv_datasets())", reseeding)
    with pytest.raises(AssertionError, match=message):
        check_adapter("cc", ["main.py"], cwd=tmp_path)


def test_plugins_lists_commits_and_broken_plugins(tmp_path):
    site = install_plugin(tmp_path, "wreck", "raise SystemExit('bye')")
    listed = run([*CLSP, "plugins"], tmp_path, path=[site]).stdout
    assert all(f"\n{name} " in listed for name in CHECKOUTS)
    assert "ad687bb4eea5" in listed
    assert "The plugin 'wreck' failed to load (SystemExit: bye)" in listed


def test_doctor(pico, tmp_path):
    report = run([*CLSP, "doctor"], pico).stdout
    assert all(part in report for part in ("pico in", "flag:     works", "device:", "faiss:"))
    site = install_plugin(tmp_path / "site", "wreck", "1 / 0")
    report = run([*CLSP, "doctor", site], pico, ok=False, path=[site], CLSP_CACHE_DIR=os.devnull)
    assert report.stdout.count("PROBLEM") == 2
    assert "No adapter recognises" in report.stdout
