"""A run that was asked to prune and did not never looks like a success."""

import sys

import numpy as np
import pytest

from ..helpers import CLSP, FAST, edit, install_plugin, python, run, write
from ..scripts import FEATURES, LABELS, NO_TORCH, SETS, adapter, save_data

pytestmark = pytest.mark.slow


def assert_stops_before_training(folder, *command, message, **options):
    done = python(folder, *command, ok=False, **options)
    assert message in done.stderr
    assert not (folder / "trained.json").exists()
    assert not (folder / "out").exists()


@pytest.mark.parametrize("start", [[sys.executable], [*CLSP, "run"]])
def test_an_unknown_repo_does_not_start(tmp_path, start):
    write(tmp_path, {"train.py": "print('training')"})
    done = run([*start, "train.py", "--clsp"], tmp_path, ok=False)
    assert "No adapter recognises" in done.stderr
    assert not done.stdout


def test_an_unknown_repo_behind_a_launcher_does_not_train(tmp_path):
    files = {
        "go.py": "import os; os.system('python train.py')",
        "train.py": "import toy; toy.train(toy.examples()[1])",
    }
    write(tmp_path, files)
    assert_stops_before_training(tmp_path, "go.py", "--clsp", message="No adapter recognises")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clsp-tua", "0.5"], "Did you mean --clsp-tau?"),
        (["--clsp_k", "5"], "Did you mean --clsp-k?"),
        (["--clsp=yes"], "ignored explicit argument"),
        (["--clsp-k"], "expected one argument"),
        (["--clsp-k", "many"], "invalid int value"),
        (["--clsp-tau", "2"], "tau must be a number from 0 to 1"),
        (["--clsp-plugins", "clsp,nope"], "No installed pruning step is called 'nope'"),
        (["--clsp-adapter", "pcio"], "Did you mean pico?"),
        (["--clsp-adapter", "pico"], "has none of the modules"),
        (["--clsp-extractor", "dino"], "Did you mean dinov2?"),
        (["--clsp-features", "none.npy"], "does not exist"),
        (["--clsp-out", "main.py/out"], "Cannot write the record"),
        (["--clsp-k", "120"], "Lower k"),
    ],
)
def test_bad_options(proden, options, message):
    assert_stops_before_training(proden, "main.py", *options, message=message)


def test_features_of_another_length(proden):
    np.savez(proden / "f.npz", features=np.ones((7, 3)))
    message = "7 feature rows but 120"
    assert_stops_before_training(proden, "main.py", "--clsp-features=f.npz", message=message)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "batch_size):",
            "batch_size, more=1):",
            "its signature is (partial_rate, batch_size, more)",
        ),
        ("return DataLoader", "return None, DataLoader", "reading it gave AttributeError"),
        ("matrix.clone()", "matrix.flip(0)", "do not all hold the same zeros and ones"),
        ("def load_cifar10", "def load_data", "it does not exist"),
    ],
)
def test_a_changed_loader(pico, old, new, message):
    edit(pico / "utils/cifar10.py", old, new)
    script = "import toy; from utils.cifar10 import *; toy.train(load_cifar10(0.5, 8)[1])"
    assert_stops_before_training(
        write(pico, {"short.py": script}), "short.py", *FAST, message=message
    )


def test_an_error_in_a_spawned_worker_fails_the_run(pico):
    assert_stops_before_training(pico, "train.py", *FAST, "--clsp-k", 500, message="Lower k")


def test_training_on_data_from_another_loader(proden):
    write(proden, {"other.py": "import toy; toy.train(toy.examples()[1])"})
    assert_stops_before_training(proden, "other.py", *FAST, message="began without pruning")


@pytest.mark.parametrize(
    "ending",
    ["", "raise SystemExit(0)", "import os; os._exit(0)", "import sys; sys.last_value = OSError()"],
)
def test_a_script_that_never_loads(proden, ending):
    write(proden, {"idle.py": ending})
    assert_stops_before_training(proden, "idle.py", *FAST, message="ended without pruning")


@pytest.mark.parametrize("caught", ["Exception", "BaseException"])
@pytest.mark.parametrize("then", ["pass", "toy.train(toy.examples()[1])"])
def test_our_error_swallowed_by_the_script(proden, caught, then):
    script = f"""
        import toy
        from datasets.mnist import mnist
        try:
            mnist("data")
        except {caught}:
            {then}
    """
    write(proden, {"hider.py": script})
    assert_stops_before_training(proden, "hider.py", *FAST, "--clsp-k", 500, message="Lower k")


def test_one_child_of_a_driver_that_does_not_prune(proden):
    driver = "import os; os.system('python main.py'); os.system('python main.py -typo')"
    write(proden, {"driver.py": driver})
    done = python(proden, "driver.py", *FAST, ok=False)
    assert "`main.py -typo` ended without pruning" in done.stderr


def test_a_failure_of_the_host_keeps_its_status(proden):
    write(proden, {"late.py": "import main; raise SystemExit(7)"})
    assert python(proden, "late.py", *FAST, ok=False).returncode == 7
    assert run([*CLSP, "run", "late.py", *FAST], proden, ok=False).returncode == 7


def test_a_broken_plugin_stops_only_the_runs_that_use_it(proden, tmp_path):
    site = install_plugin(tmp_path / "site", "wreck", "import not_installed")
    message = "The plugin 'wreck' failed to load (ModuleNotFoundError"
    assert_stops_before_training(
        proden, "main.py", "--clsp-plugins", "wreck", message=message, path=[site]
    )
    assert message in python(proden, "main.py", *FAST, path=[site]).stderr


def test_a_sibling_that_pruned_does_not_cover_for_an_unknown_repo(proden, tmp_path):
    files = {
        "go.py": f"import os; os.system('cd {proden} && python main.py'); os.system('python t.py')",
        "t.py": "import toy; toy.train(toy.examples()[1])",
    }
    done = python(write(tmp_path, files), "go.py", *FAST, ok=False)
    assert "Training began without pruning" in done.stderr
    assert not (tmp_path / "trained.json").exists()


def test_sets_that_the_script_replaces_after_its_loader(proden):
    script = """
        import toy
        from datasets.mnist import mnist
        dataset = mnist("data")
        dataset.train_final_labels = toy.examples()[1]
        toy.train(dataset.train_final_labels)
    """
    done = python(write(proden, {"own.py": script}), "own.py", *FAST, ok=False)
    assert "changed its candidate sets after they were pruned" in done.stderr
    assert not (proden / "trained.json").exists()


def test_an_old_record_does_not_pass_for_that_of_a_failed_run(proden):
    write(proden, {"idle.py": "", "out/summary.json": "old", "out/2/summary.json": "old"})
    python(proden, "idle.py", *FAST, ok=False)
    places = [file.relative_to(proden).parts[1] for file in proden.rglob("summary.json")]
    assert places == ["earlier", "earlier"]


SECOND = """
    import numpy as np, torch, toy
    from datasets.mnist import mnist
    from torch.utils.data import DataLoader

    def in_batches(sets):
        for batch in DataLoader(sets, 24):
            toy.train(batch)

    {0}(mnist("data").train_final_labels)
    second = {1}
    {0}(second)
"""


@pytest.mark.parametrize("train", ["toy.train", "in_batches"])
@pytest.mark.parametrize("sets", ["toy.examples()[1]", "(torch.rand(96, 9) < 0.5).float()"])
def test_a_second_data_set_from_another_loader(proden, train, sets):
    write(proden, {"two.py": SECOND.format(train, sets)})
    done = python(proden, "two.py", *FAST, ok=False)
    assert "candidate sets that were not pruned" in done.stderr


@pytest.mark.parametrize("loss", ["binary_cross_entropy_with_logits", "mse_loss"])
def test_a_second_data_set_under_one_of_torchs_own_losses(proden, loss):
    script = f"""
        import torch, toy
        from datasets.mnist import mnist

        first, second = mnist("data").train_final_labels, toy.examples()[1]
        for sets in [first] * 4 + [second] * 4:
            torch.nn.functional.{loss}(torch.zeros(120, 6, requires_grad=True), sets).backward()
    """
    done = python(write(proden, {"two.py": script}), "two.py", *FAST, ok=False)
    assert "candidate sets that were not pruned" in done.stderr


def test_a_methods_own_masks_are_no_second_data_set(proden):
    script = """
        import torch, toy
        from datasets.mnist import mnist

        sets, validation = mnist("data").train_final_labels > 0, toy.examples()[1].repeat(9, 1)
        for _ in range(10):
            toy.train(sets.float())
            toy.train(0.3 * sets + 0.7 * sets[torch.randperm(120)])
            sets |= torch.rand(120, 6) < 0.03
    """
    python(write(proden, {"own.py": script}), "own.py", *FAST)


def own_host(folder, **changes):
    files = {"main.py": NO_TORCH + "load()", "clsp_adapter.py": adapter("main:load")}
    return save_data(write(folder, files), **changes)


@pytest.mark.parametrize("method", ["auto", "vote"])
def test_complementary_labels(tmp_path, method):
    others = np.eye(5, dtype=bool)[(LABELS + 1) % 5] | ~SETS
    own_host(tmp_path, candidates=others)
    flags = f"--clsp-method={method}", "--clsp-out=out"
    assert_stops_before_training(tmp_path, "main.py", *flags, message="complementary labels")
    assert "complementary labels" in run([*CLSP, "prune", "data.npz"], tmp_path, ok=False).stderr


@pytest.mark.parametrize(
    ("option", "table", "method"),
    [
        ("features", FEATURES, "auto"),
        ("features", FEATURES, "vote"),
        ("scores", np.eye(5)[LABELS] + FEATURES[:, :5] / 3, "auto"),
        ("neighbors", (np.arange(200)[:, None] + 5 * np.arange(1, 21)) % 200, "vote"),
        ("annotations", np.stack([LABELS, LABELS, SETS.argmax(axis=1)], axis=1), "auto"),
    ],
)
def test_a_file_in_another_row_order_than_the_scripts(tmp_path, option, table, method):
    order = np.random.default_rng(0).permutation(200)
    flags = f"--clsp-{option}=given.npy", f"--clsp-method={method}"
    np.save(tmp_path / "given.npy", table)
    python(own_host(tmp_path), "main.py", *flags)
    own_host(tmp_path, features=FEATURES[order], candidates=SETS[order], labels=LABELS[order])
    message = "probably in another order than the script's"
    assert_stops_before_training(tmp_path, "main.py", *flags, "--clsp-out=out", message=message)


@pytest.mark.parametrize("broken", ["clsp_plugin/__init__.py", "wrapt.py"])
def test_a_package_that_does_not_import(proden, tmp_path, broken):
    site = write(tmp_path / "site", {broken: "raise ImportError('half installed')"})
    edit(proden / "main.py", "parser.parse_args()", "parser.parse_known_args()[0]")
    assert_stops_before_training(proden, "main.py", "--clsp", message="half installed", path=[site])
