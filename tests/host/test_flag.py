"""The flag on small hosts that have the real repos' traps."""

import sys

import numpy as np
import pytest

from ..helpers import (
    CLSP,
    FAST,
    assert_trained_on_pruned_sets,
    edit,
    install_plugin,
    python,
    read_record,
    run,
    what_training_saw,
    write,
)

pytestmark = pytest.mark.slow


@pytest.mark.versions
def test_a_spawned_worker_trains_on_pruned_sets(pico):
    done = python(pico, "train.py", *FAST)
    summary = assert_trained_on_pruned_sets(pico)
    assert summary["adapter"] == "pico"
    assert summary["command"][1:] == ["train.py", *FAST]
    assert summary["mean_size_after"] < summary["mean_size_before"]
    assert (summary["format_version"], summary["rows"], summary["classes"]) == (1, 120, 6)
    assert "method vote (revision 1), k 10, tau 0.6, features pixels" in done.stderr
    assert done.stderr.count("stand-in for tensorboard_logger") == 1
    assert (pico / "logs/scalars.csv").read_text().startswith("loss,0,")


@pytest.mark.weights
@pytest.mark.versions
def test_the_bare_flag_works_beside_installed_packages_of_the_same_names(proden, tmp_path):
    site = write(tmp_path / "site", {"datasets/__init__.py": "", "utils/__init__.py": ""})
    done = python(proden, "main.py", "-seed", 0, "--clsp", path=[site])
    (record,) = (proden / "clsp-runs").iterdir()
    summary = assert_trained_on_pruned_sets(proden, record)
    assert (summary["method"], summary["features"]) == ("auto", "dinov2")
    assert "DEBUG" not in done.stderr


def test_weights_stay_normalised_and_only_training_rows_change(proden):
    python(proden, "main.py", "-seed", 1)
    plain = what_training_saw(proden)
    python(proden, "main.py", "--clsp", "-seed", 1, *FAST)
    assert_trained_on_pruned_sets(proden)
    flagged = what_training_saw(proden)
    assert np.allclose(np.sum(flagged["matrices"][0], axis=1), 1)
    for fact in ("types", "test_sets", "draws", "argv", "logging", "environment"):
        assert flagged[fact] == plain[fact], fact


MEDDLER = """
    from clsp_plugin import hookimpl

    @hookimpl
    def preprocess_candidates(dataset):
        import datasets, logging, numpy, os, random, torch
        assert datasets.INSTALLED
        random.random(), numpy.random.rand(), torch.manual_seed(9)
        logging.root.addHandler(logging.NullHandler())
        os.environ["CUDA_VISIBLE_DEVICES"] = "7"
"""


@pytest.mark.versions
def test_a_meddling_plugin_does_not_disturb_the_host(proden, tmp_path):
    python(proden, "main.py", "-seed", 1)
    plain = what_training_saw(proden)
    site = install_plugin(tmp_path / "site", "meddler", MEDDLER)
    write(site, {"datasets/__init__.py": "INSTALLED = True"})
    done = python(proden, "main.py", "-seed", 1, "--clsp-plugins=meddler", path=[site])
    assert "No label was removed" in done.stderr
    flagged = what_training_saw(proden)
    assert "CUDA_VISIBLE_DEVICES" not in flagged["environment"].keys() - plain["environment"]
    assert set(flagged["datasets"]) == set(plain["datasets"])
    for fact in ("losses", "draws", "logging"):
        assert flagged[fact] == plain[fact], fact


def test_tau_zero_gives_the_losses_of_the_baseline(proden):
    """Each adapter's conformance check does the same for its own host."""

    def losses(*options):
        python(proden, "main.py", "--clsp-extractor", "pixels", *options)
        return what_training_saw(proden)["losses"]

    baseline = losses("--clsp-seed", 3, "--clsp-method", "none")
    assert losses("--clsp-seed", 3, "--clsp-tau", 0) == baseline
    assert losses("--clsp-seed", 4, "--clsp-method", "none") != baseline


NOISY_EXTRACTOR = """
    from clsp_plugin import Extractor, hookimpl

    def load():
        open("loads", "a").write("x")
        return lambda batch: [image.ravel()[:192] for image in batch]

    @hookimpl
    def register_extractors():
        return {"noisy": lambda _: Extractor("noisy", load)}
"""


@pytest.mark.parametrize(("seed", "records"), [(["--seed", 1], 1), ([], 2)])
@pytest.mark.full_after_first
def test_two_ranks_extract_once_and_record_each_distinct_set(pico, tmp_path, seed, records):
    site = install_plugin(tmp_path / "site", "noisy", NOISY_EXTRACTOR)
    python(pico, "train.py", "--ranks", 2, *seed, *FAST, "--clsp-extractor", "noisy", path=[site])
    assert (pico / "loads").read_text() == "x"
    assert len(list(pico.glob("out/**/summary.json"))) == records


@pytest.mark.versions
def test_spawned_loader_workers_do_not_prune_again(proden):
    done = python(proden, "main.py", "-workers", 1, *FAST)
    assert_trained_on_pruned_sets(proden)
    assert done.stderr.count("mean set size") == 1


# What the torchrun command runs. An environment that borrows torch lacks the command itself.
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master_addr=127.0.0.1"]


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-um", "main", *FAST],
        [*TORCHRUN, "main.py", *FAST],
        [*CLSP, "run", "--k", "10", "--extractor=pixels", "--clsp-out", "out", "main.py"],
        ["clsp", "run", "-m", "main", *FAST],
        [*CLSP, "run", *FAST, "--", "sh", "-c", "python main.py"],
        [sys.executable, "../launcher.py", *FAST],
    ],
    ids=["module", "torchrun", "run", "run-module", "run-shell", "launcher"],
)
@pytest.mark.full_after_first
def test_every_way_to_start(proden, command):
    write(proden.parent, {"launcher.py": "import os; os.system('python main.py')"})
    run(command, proden)
    assert_trained_on_pruned_sets(proden)


def test_a_script_in_another_folder_and_a_launcher_outside_any_repo(proden, tmp_path):
    python(tmp_path, proden / "main.py", *FAST)
    assert_trained_on_pruned_sets(tmp_path)
    write(tmp_path, {"go.py": f"import os; os.system('cd {proden} && python main.py')"})
    python(tmp_path, "go.py", *FAST)
    assert_trained_on_pruned_sets(proden, tmp_path / "out")
    assert len(list(tmp_path.glob("out/earlier/*/candidates.npz"))) == 1


def test_ready_features_replace_the_extractor(proden):
    np.save(proden / "features.npy", np.eye(6)[np.arange(120) % 6])
    python(proden, "main.py", "-seed", 0, "--clsp-features=features.npy", "--clsp-out=out")
    assert assert_trained_on_pruned_sets(proden)["features"].endswith("features.npy")


def test_a_named_adapter_serves_a_modified_copy(proden):
    edit(proden / "utils/utils_loss.py", "def partial_loss(", "def loss(")
    edit(proden / "main.py", "import partial_loss", "import loss as partial_loss")
    python(proden, "main.py", *FAST, ok=False)
    python(proden, "main.py", *FAST, "--clsp-adapter", "proden")
    assert_trained_on_pruned_sets(proden)


def test_the_baseline_extracts_nothing_and_records_unchanged_sets(proden, cache):
    python(proden, "main.py", "--clsp-method", "none", "--clsp-out", "out")
    summary, original, pruned = read_record(proden / "out")
    assert (summary["method"], summary["alpha"], summary["beta"]) == ("none", 0, 0)
    assert np.array_equal(original, pruned)
    assert not cache.exists()


def test_without_the_flag_nothing_of_ours_is_imported(tmp_path):
    script = "import sys; print([m for m in sys.modules if m.startswith('clsp')], sys.argv)"
    assert python(tmp_path, "-c", script, "--clspec").stdout == "[] ['-c', '--clspec']\n"


def test_the_script_is_first_to_import_numpy_and_torch(proden):
    write(proden, {"first.py": "import sys; print({'numpy', 'torch'} & set(sys.modules))"})
    assert python(proden, "first.py", "--clsp-seed", 1, ok=False).stdout == "set()\n"


def test_the_repairs_do_not_look_at_gpus_before_the_script_does(pico):
    script = """
        import torch
        from clsp_plugin.repairs import _cpu
        print(_cpu.no_gpu.cache_info().misses, torch.cuda.is_initialized())
    """
    write(pico, {"probe.py": script})
    assert python(pico, "probe.py", "--clsp", ok=False).stdout == "0 False\n"


@pytest.mark.parametrize("start", [[sys.executable], [*CLSP, "run"]])
def test_a_sitecustomize_of_the_user_still_runs(proden, tmp_path, start):
    site = write(tmp_path / "site", {"sitecustomize.py": "import sys; print('in', sys.argv[0])"})
    assert "in main.py" in run([*start, "main.py", *FAST], proden, path=[site]).stdout


def test_help_is_no_failure(proden):
    assert "-workers" in python(proden, "main.py", "--clsp", "--help").stdout
    assert "-workers" in run([*CLSP, "run", "main.py", "-h"], proden).stdout
    assert "--clsp-tau" in python(proden, "main.py", "--clsp-help").stdout
    assert not (proden / "clsp-runs").exists()
