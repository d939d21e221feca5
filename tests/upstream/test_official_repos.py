import math
import re
from pathlib import Path

import numpy as np
import pytest

from clsp_plugin._plugins.registry import installed

from ..helpers import CLSP, kill_when, read_record, run
from . import cases
from .cases import DATASETS, SCRIPTS

pytestmark = pytest.mark.upstream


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
    outputs = installed().adapter(case.adapter).outputs
    steps = repo.train("--clsp", workers=1)
    (record,) = (repo.folder / "clsp-runs").iterdir()
    assert_loss_read_pruned_sets(steps, record)
    assert read_record(record)[0]["adapter"] == case.adapter
    written = repo.folder.rglob(Path(outputs.files).name) if outputs.files else []
    text = repo.done.stdout + repo.done.stderr + "".join(file.read_text() for file in written)
    for pattern in filter(None, (outputs.test_accuracy, outputs.train_accuracy, outputs.loss)):
        assert [float(number) for number in re.findall(pattern, text)], pattern
    assert all(math.isfinite(loss) for loss, _, _ in steps)

    baseline = repo.train("--clsp-seed", 1, "--clsp-method", "none")
    assert repo.train("--clsp-seed", 1, "--clsp-tau", 0) == baseline
    assert not repo.changed_files()


@each(DATASETS)
def test_another_data_set_reaches_the_loss_pruned(checkout, case):
    repo = checkout(case)
    flags = ["--clsp-extractor=pixels@4", "--clsp-k=10", "--clsp-tau=0.6", "--clsp-out=out"]
    assert_loss_read_pruned_sets(repo.train(*flags, one_step=True), repo.folder / "out")
    assert not repo.changed_files()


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
