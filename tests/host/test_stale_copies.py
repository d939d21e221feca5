"""No copy of the unpruned sets reaches training, whatever the adapter left out."""

import numpy as np
import pytest

from clsp_plugin.testing import check_adapter

from ..helpers import FAST, edit, environment, python, read_record, what_training_saw, write

pytestmark = pytest.mark.slow

ADAPTER = """
    from clsp_plugin import Adapter, Seam, TrainingSet, hookimpl

    def read(call):
        sets, data = call.result
        return TrainingSet(candidates=sets, images=data.images, true_labels=data.labels)

    @hookimpl
    def register_adapters():
        return [Adapter(name="own", markers={"own.py": "load"}, seams=[Seam("own:load", read)])]
"""
HEAD = "import numpy as np, scipy.sparse, torch, toy\n"
LOADER = """
class Data(torch.utils.data.Dataset): ...

def load():
    data = Data()
    data.images, sets, data.labels = toy.examples()
    lists = [row.nonzero()[:, 0].tolist() for row in sets]
    {}
    return sets, data
"""


def host(folder, inside="pass", after="", seen="sets"):
    main = f"{HEAD}import own\nsets, data = own.load()\n{after}\ntoy.train({seen})"
    files = {"clsp_adapter.py": ADAPTER, "own.py": HEAD + LOADER.format(inside), "main.py": main}
    return write(folder, files)


# Each copy, and how to see it as a matrix.
FORMS = {
    "sets.double().numpy().copy()": "{}",
    "sets.bool()": "{}",
    "sets / sets.sum(1, keepdim=True)": "{}",
    "(2 * sets - 1).to(torch.int8)": "{}",
    "sets.T.contiguous()": "{}.T",
    "sets.flatten().clone()": "{}.reshape(120, 6)",
    "torch.stack([sets, sets])": "{}[1]",
    "torch.nn.Parameter(sets.clone())": "{}.detach()",
    "sets.tolist()": "np.array({})",
    "list(sets.clone())": "torch.stack({})",
    "lists": "np.array([np.isin(range(6), row) for row in {}])",
    "dict(enumerate(map(set, lists)))": "np.array([np.isin(range(6), [*r]) for r in {}.values()])",
    "[('a.png', [*row]) for row in lists]": "np.array([np.isin(range(6), r[1]) for r in {}])",
}


def test_exact_copies_are_pruned_too_each_in_its_own_form(tmp_path):
    inside = "; ".join(f"data.copy{i} = {form}" for i, form in enumerate(FORMS))
    seen = ", ".join(view.format(f"data.copy{i}") for i, view in enumerate(FORMS.values()))
    done = python(host(tmp_path, inside, seen=seen), "main.py", *FAST)
    summary, original, pruned = read_record(tmp_path / "out")
    assert pruned.sum() < original.sum()
    matrices = [np.array(one) for one in what_training_saw(tmp_path)["matrices"]]
    assert all(np.array_equal(one > 0, pruned) for one in matrices)
    assert np.allclose(matrices[2].sum(axis=1), 1)
    assert np.array_equal(matrices[3], 2 * pruned - 1)
    assert len(summary["mended"]) == len(FORMS) + 1  # the stack has two
    assert "Add it: copies=[call.result[1].copy4.T]" in done.stderr


@pytest.mark.full
def test_listed_copies_keep_their_forms_and_pass_the_check(tmp_path, monkeypatch):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    host(
        tmp_path, "data.lists, data.weights = lists, sets * torch.arange(1, 7)", seen="data.weights"
    )
    with pytest.raises(AssertionError, match="gives weight to labels"):
        check_adapter("own", ["main.py"], cwd=tmp_path)
    edit(tmp_path / "clsp_adapter.py", "=sets,", "=sets, copies=[data.weights],")
    with pytest.raises(AssertionError, match=r"leaves out copies.*call.result\[1\].lists"):
        check_adapter("own", ["main.py"], cwd=tmp_path)
    edit(tmp_path / "clsp_adapter.py", "[data.weights]", "[data.weights, data.lists]")
    check_adapter("clsp_adapter.py", ["main.py"], cwd=tmp_path)
    assert set(np.array(what_training_saw(tmp_path)["matrices"][0])[:, 5]) == {0, 6}


@pytest.mark.parametrize(
    ("copy", "advice"),
    [
        ("scipy.sparse.csr_matrix(sets.numpy())", "an earlier function"),
        ("sets.to_sparse()", "an earlier function"),
        ("tuple(map(tuple, lists))", "an earlier function"),
        ("sets.log()", "an earlier function"),
        ("1 - sets", "an earlier function"),
        ("np.sort(np.where(sets, np.arange(6), 6))", "an earlier function"),
        ("sets * torch.arange(1, 7)", "copies=[call.result[1].kept]"),
        ("sets.flip(0)", "copies=[(call.result[1].kept, ROWS)]"),
        ("torch.cat([sets[:9], sets.flip(0)])", "copies=[(call.result[1].kept, ROWS)]"),
    ],
)
@pytest.mark.full_after_first
def test_any_other_copy_stops_the_run(tmp_path, copy, advice):
    done = python(host(tmp_path, f"data.kept = {copy}"), "main.py", *FAST, ok=False)
    assert "`data.kept` in main.py" in done.stderr
    assert advice in done.stderr
    assert not (tmp_path / "trained.json").exists()
    assert not (tmp_path / "out/summary.json").exists()


def test_a_copy_that_training_never_reads_can_be_declared(tmp_path):
    host(tmp_path, "data.kept = sets.flip(0)")
    edit(tmp_path / "clsp_adapter.py", 'name="own",', 'name="own", unread=["kept"],')
    assert "warning: The adapter" not in python(tmp_path, "main.py", *FAST).stderr


@pytest.mark.parametrize(
    "saved", ["torch.rand(120, 6) * sets", "torch.eye(6)[(torch.rand(120, 6) * sets).argmax(1)]"]
)
@pytest.mark.full_after_first
def test_confidences_from_a_checkpoint_of_an_unpruned_run_stop_it(tmp_path, saved):
    after = f"""
loss = torch.nn.Module()
try:
    loss.register_buffer("confidence", torch.load("checkpoint.pt"))
except OSError:
    torch.save({saved}, "checkpoint.pt")
"""
    host(tmp_path, after=after)
    python(tmp_path, "main.py", "--clsp-seed=0", "--clsp-method=none")
    done = python(tmp_path, "main.py", "--clsp-seed=0", *FAST, ok=False)
    assert "`loss.confidence` in main.py gives weight to labels that pruning removed" in done.stderr
    (tmp_path / "checkpoint.pt").unlink()
    for _ in range(2):
        python(tmp_path, "main.py", "--clsp-seed=0", *FAST)


def test_other_tables_of_the_same_shape_raise_no_alarm(tmp_path):
    inside = (
        "data.truth = torch.eye(6)[data.labels]; data.smooth = 0.9 * data.truth + 0.01; "
        "data.validation = toy.examples()[1]; data.logits = torch.randn(120, 6).relu(); "
        "data.ones, data.zeros = torch.ones(120, 6), np.zeros((3, 120, 6)); "
        "data.words, data.meta = [['a']] * 120, torch.empty(120, 6, device='meta')"
    )
    host(tmp_path, inside, seen="sets, data.truth")
    blurred = np.tile(np.eye(6), (20, 1)) + np.random.default_rng(0).normal(0, 0.5, (120, 6))
    np.save(tmp_path / "blurred.npy", blurred)
    flags = "--clsp-features=blurred.npy", "--clsp-tau=1", "--clsp-seed=0", "--clsp-out=out"
    python(tmp_path, "main.py", *flags)
    summary = read_record(tmp_path / "out")[0]
    assert summary["alpha"] > 0.1  # so the one-hot truth has labels that were removed
    assert summary["mended"] == []
    assert np.array_equal(what_training_saw(tmp_path)["matrices"][1], np.tile(np.eye(6), (20, 1)))


def test_a_mapped_file_is_never_written(tmp_path):
    host(tmp_path, "np.save('sets.npy', sets); data.kept = np.load('sets.npy', mmap_mode='r+')")
    assert "`data.kept`" in python(tmp_path, "main.py", *FAST, ok=False).stderr
    assert np.load(tmp_path / "sets.npy").sum() > 350


def test_loader_workers_that_started_before_pruning_stop_the_run(tmp_path):
    loader = "torch.utils.data.DataLoader(torch.utils.data.TensorDataset(sets), num_workers=1)"
    done = python(host(tmp_path, f"data.batches = iter({loader})"), "main.py", *FAST, ok=False)
    assert "workers of `call.result[1].batches` started before pruning" in done.stderr


RANKS = """
import own, toy, torch, torch.distributed as dist

def work(rank):
    dist.init_process_group("gloo", init_method="file://{meeting}", world_size=2, rank=rank)
    toy.train(own.load()[0])
    dist.barrier()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=2)
"""


@pytest.mark.parametrize("seed", [[], ["--clsp-seed=0"]])
@pytest.mark.full_after_first
def test_ranks_that_drew_different_sets_are_named(tmp_path, seed):
    write(host(tmp_path), {"main.py": RANKS.format(meeting=tmp_path / "meeting")})
    done = python(tmp_path, "main.py", *FAST, *seed)
    assert ("ranks of this job drew different" in done.stderr) == (not seed)


def test_a_child_that_was_handed_its_data_is_checked_too(tmp_path):
    main = """
        import own, toy, torch

        def work(rank, sets):
            confidence = torch.load("checkpoint.pt")
            toy.train(sets)

        if __name__ == "__main__":
            sets = own.load()[0]
            torch.multiprocessing.spawn(work, (sets,))
    """
    write(host(tmp_path, "torch.save(sets, 'checkpoint.pt')"), {"main.py": main})
    assert "`confidence` in work()" in python(tmp_path, "main.py", *FAST, ok=False).stderr
