import math
import re
from pathlib import Path

import numpy as np
import pytest

from clsp_plugin.testing import check_adapter

from ..helpers import CLSP, adapter_of, files_of, kill_when, python, read_record, run, write
from . import cases
from .cases import DATASETS, SCRIPTS

pytestmark = pytest.mark.upstream

FLAGS = ["--clsp-extractor=pixels@4", "--clsp-k=10", "--clsp-tau=0.6", "--clsp-out=out"]
GET_WEIGHTS = ("able", "crdpll", "pico", "plench", "proden", "solar")


def each(some):
    return pytest.mark.parametrize("case", some, ids=[f"{c.adapter}:{c.name}" for c in some])


def assert_loss_read_pruned_sets(steps, record):
    _, original, pruned = read_record(record)
    seen = set()
    for _, rows, matrices in steps:
        if seen & set(rows):  # a second pass, where methods have begun to move their targets
            break
        seen |= set(rows)
        for matrix in matrices:
            assert np.array_equal(matrix, pruned[rows])
    assert (original != pruned)[sorted(seen)].any()


@each(SCRIPTS)
def test_a_script_trains_to_the_end_on_pruned_sets(checkout, case):
    repo = checkout(case)
    outputs = adapter_of(case.adapter).outputs
    steps = repo.train("--clsp", workers=1)
    (record,) = (repo.folder / "clsp-runs").iterdir()
    assert_loss_read_pruned_sets(steps, record)
    summary = read_record(record)[0]
    assert (summary["adapter"], summary["mended"]) == (case.adapter, [])
    assert "as they were before pruning" not in repo.done.stderr
    gets_weights = case.adapter in GET_WEIGHTS and "pico_plus" not in case.command
    assert summary["soft"]["handed_over"] == gets_weights
    written = repo.folder.rglob(Path(outputs.files).name) if outputs.files else []
    text = repo.done.stdout + repo.done.stderr + "".join(file.read_text() for file in written)
    for pattern in filter(None, (outputs.test_accuracy, outputs.train_accuracy, outputs.loss)):
        assert [float(number) for number in re.findall(pattern, text)], pattern
    assert all(math.isfinite(loss) for loss, _, _ in steps)

    baseline = repo.train("--clsp-seed", 1, "--clsp-method", "none")
    assert repo.train("--clsp-seed", 1, "--clsp-tau", 0) == baseline
    assert not repo.changed_files()


@each(SCRIPTS)
def test_weights_have_the_effect_that_the_adapter_gives(checkout, case):
    repo, same = checkout(case), ["--clsp-seed=1", "--clsp-method=none"]
    ((loss, rows, sets),) = repo.train(*same, "--clsp-out=out", one_step=True)
    arrays = dict(np.load(repo.folder / "out/candidates.npz"))
    soft = arrays["pruned"] * np.random.default_rng(0).uniform(0.1, 1, arrays["pruned"].shape)
    np.savez(repo.folder / "soft.npz", **arrays, soft_candidates=soft / soft.max(axis=1)[:, None])
    flags = "--clsp-candidates=soft.npz", "--clsp-soft=on", "--clsp-out=out"
    ((weighted, *seen),) = repo.train(*same, *flags, one_step=True)
    summary = read_record(repo.folder / "out")[0]
    assert summary["soft"]["handed_over"] and summary["mended"] == []
    if (effect := summary["soft"]["effect"]) != "misreads":
        assert seen == [rows, sets] and math.isfinite(weighted)
        assert effect and (weighted == loss) == (effect == "ignores")


@each(DATASETS)
def test_another_data_set_reaches_the_loss_pruned(checkout, case):
    repo = checkout(case)
    assert_loss_read_pruned_sets(repo.train(*FLAGS, one_step=True), repo.folder / "out")
    assert read_record(repo.folder / "out")[0]["mended"] == []
    assert not repo.changed_files()


def test_zero_shot_reads_the_class_names_of_pico(checkout):
    repo = checkout(cases.pico("train.py", "cifar10"))
    steps = repo.train("--clsp-zero-shot=siglip", "--clsp-extractor=pixels", "--clsp-out=record")
    assert_loss_read_pruned_sets(steps, repo.folder / "record")
    summary = read_record(repo.folder / "record")[0]
    assert summary["trust"]["zero_shot"] > 0.5 and summary["beta"] > 0.2


def test_solar_never_caches_pruned_sets(checkout):
    repo = checkout(cases.solar("train.py", "cifar10"))
    repo.train("--clsp-extractor=pixels", "--clsp-tau=1", "--clsp-out=pruned", one_step=True)
    _, original, pruned = read_record(repo.folder / "pruned")
    ((_, rows, matrices),) = repo.train("--clsp-method=none", one_step=True)
    assert (original != pruned)[rows].any()
    assert np.array_equal(matrices[0], original[rows])


def test_a_record_replays_in_a_host_that_shuffles_anew(checkout):
    repo = checkout(cases.cavl("fashion"))
    repo.train("--clsp-extractor=pixels", "--clsp-tau=1", "--clsp-out=first", one_step=True)
    repo.train("--clsp-candidates=first", "--clsp-method=none", "--clsp-out=again", one_step=True)

    def by_image(name):
        with np.load(repo.folder / name / "candidates.npz") as saved:
            return dict(zip(map(bytes, saved["row_keys"]), saved["pruned"].tolist(), strict=True))

    assert by_image("again") == by_image("first")
    assert list(by_image("again")) != list(by_image("first"))


def test_pop_cannot_hide_a_missing_file(checkout):
    repo = checkout(cases.pop("fmnist"))
    command = ["python", *repo.command, "--clsp"]
    done = run([*command, "-partial_type", "feature"], repo.folder, ok=False, **repo.environment())
    assert "partial_weights/checkpoint_fashion_mlp.pt, or name the file" in done.stderr
    done = run([*command, "-bs", 0], repo.folder, ok=False, **repo.environment())
    assert "ValueError: batch_size" in done.stderr


def test_the_flag_reaches_the_children_of_a_plench_sweep(checkout):
    repo = checkout(cases.plench("Lost"))
    sweep = (
        "python -m plench.sweep launch --datasets Lost --algorithms CC PRODEN --n_hparams 1 "
        "--n_trials 1 --steps 2 --data_dir data --output_dir sweep --command_launcher local "
        "--skip_confirmation --clsp-out out"
    )
    run(sweep.split(), repo.folder)
    summaries = [read_record(repo.folder / name)[0] for name in ("out", "out/2")]
    assert [summary["beta"] > 0 for summary in summaries] == [True, True]
    assert len(list(repo.folder.glob("sweep/*/done"))) == 2


@each([cases.proden("fashion"), cases.plench("Lost"), cases.pop("fmnist")])
def test_compare_resumes_after_a_kill(checkout, case):
    repo = checkout(case)
    ours = ["--seeds=2", "--extractor=pixels", "--out=compared"]
    command = [*CLSP, "compare", *ours, "--", "python", *repo.command]
    folder = repo.folder / "compared"
    kill_when(command, repo.folder, lambda: any(folder.glob("*-seed1-*")), **repo.environment())
    done = run(command, repo.folder, **repo.environment())
    assert done.stderr.count("already done") == 2
    assert done.stdout.count("±") >= 2
    assert (folder / "curves.png").stat().st_size > 10_000
    assert not (repo.folder / "results").exists()
    assert not (repo.folder / "train_output").exists()


# PRODEN's Fashion-MNIST loader compares an undefined name, whose value nobody could guess.
ONE_PER_REPO = {case.adapter: case for case in [*reversed(SCRIPTS), cases.proden("mnist")]}


@each(ONE_PER_REPO.values())
def test_clsp_adapt_writes_an_adapter_that_reaches_the_loss(checkout, case):
    repo = checkout(case)
    run([*CLSP, "adapt", "--", "python", *repo.command], repo.folder, **repo.environment())
    assert_loss_read_pruned_sets(repo.train(*FLAGS, one_step=True), repo.folder / "out")
    summary = read_record(repo.folder / "out")[0]
    assert (summary["adapter"], summary["mended"]) == ("checkout", [])
    assert not repo.changed_files()


FORGETFUL = """
    from dataclasses import replace
    from clsp_adapters.{0} import ADAPTER
    from clsp_plugin import hookimpl

    def forgetful(read):
        def without_one(call):
            data = read(call)
            return replace(data, copies=[one for i, one in enumerate(data.copies) if i != {1}])
        return without_one

    @hookimpl
    def register_adapters():
        seams = [replace(seam, read=forgetful(seam.read)) for seam in ADAPTER.seams]
        return [replace(ADAPTER, seams=seams)]
"""
NO_CHECKSUMS = "import torchvision.datasets.cifar as c; c.check_integrity = lambda *_: True"
# In the other repos, the listed copies are further names of the matrix itself.
SEPARATE_COPIES = ("alim", "plench")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        *((name, 0) for name in ("able", "crosel", "papi", "partialclip", "pico", "pop")),
        *((name, 0) for name in ("records", "solar", *SEPARATE_COPIES)),
        ("solar", 1),
    ],
    ids=lambda value: f"{value}:" if isinstance(value, str) else str(value),
)
def test_a_copy_that_the_adapter_leaves_out_never_reaches_the_loss(checkout, name, place):
    repo = checkout(ONE_PER_REPO[name])
    write(repo.folder, {"clsp_adapter.py": FORGETFUL.format(name, place)})
    if name == "plench":  # its copy has further rows, so it cannot be mended
        done = python(repo.folder, *repo.command, *FLAGS, ok=False, **repo.environment())
        assert "partial_targets, ROWS)]" in done.stdout + done.stderr
    else:
        assert_loss_read_pruned_sets(repo.train(*FLAGS, one_step=True), repo.folder / "out")
        assert bool(read_record(repo.folder / "out")[0]["mended"]) == (name in SEPARATE_COPIES)
    if name in SEPARATE_COPIES:
        # check_adapter's own sitecustomize hides the spy, which lifts the checksums.
        with (repo.folder / "clsp_adapter.py").open("a") as file:
            file.write(NO_CHECKSUMS)
        with pytest.raises(AssertionError, match=r"leaves out copies|as they were before pruning"):
            check_adapter(name, repo.command, cwd=repo.folder)


@each([cases.alim("cifar10"), cases.pals("CIFAR-10")])
def test_restored_labels_reach_the_loss(checkout, case):
    repo = checkout(case)
    steps = repo.train("--clsp-restore", "--clsp-out=out")
    assert_loss_read_pruned_sets(steps, repo.folder / "out")
    summary = read_record(repo.folder / "out")[0]
    assert summary["added"] > 0
    assert summary["true_label_missing_after"] < summary["true_label_missing_before"]


@pytest.mark.parametrize(
    ("case", "folder"),
    [
        (cases.proden("fashion"), "results"),
        (cases.lws(cases.LWS[0], "fashion"), "results_cv_best"),
        (cases.pico("train.py", "cifar10"), "experiment"),
        (cases.solar("train.py", "cifar10"), "experiment"),
    ],
    ids=lambda value: f"{value.adapter}:" if isinstance(value, cases.Case) else "",
)
def test_a_pruned_run_leaves_the_baselines_results_alone(checkout, case, folder):
    repo = checkout(case)
    repo.train("--clsp-method=none")
    baseline = files_of(repo.folder / folder)
    repo.train(*FLAGS)
    after = files_of(repo.folder / folder)
    assert baseline and baseline.items() < after.items()
    assert all("clsp-pruned" in file.parts for file in after.keys() - baseline)


def test_plench_trains_on_other_feature_vectors(checkout, shared_data):
    repo = checkout(cases.plench("Lost"))
    steps = repo.train("--clsp-data", shared_data / "MSRCv2.mat", *FLAGS[1:])
    assert_loss_read_pruned_sets(steps, repo.folder / "out")
    assert read_record(repo.folder / "out")[0]["classes"] == 23
