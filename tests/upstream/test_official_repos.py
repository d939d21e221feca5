import math

import numpy as np
import pytest

from ..helpers import read_record
from .cases import DATASETS, SCRIPTS

pytestmark = pytest.mark.upstream


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[f"{c.adapter}:{c.name}" for c in cases])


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
    steps = repo.train("--clsp", workers=1)
    (record,) = (repo.folder / "clsp-runs").iterdir()
    assert_loss_read_pruned_sets(steps, record)
    assert read_record(record)[0]["adapter"] == case.adapter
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
