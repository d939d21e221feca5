"""`clsp prune` on two real gloo processes on loopback."""

import socket
import sys

import numpy as np
import pytest

from ..helpers import CLSP, clusters, install_plugin, read_record, run, write
from ..pretend import site_with_gpus

pytestmark = pytest.mark.slow


# Logs the images of each rank. On request, rank 1 dies without a word after a few batches.
EXTRACTOR = """
    import os
    from clsp_plugin import Extractor, hookimpl

    def load():
        from clsp_plugin._builtin.extractors import extract
        extract.SAVE_SECONDS = 0
        return encode

    def encode(images):
        if images[0].shape == (4, 4):
            with open("rank" + os.environ.get("RANK", "-"), "a") as log:
                if log.tell() > 500 and os.environ["DYING"] == os.environ.get("RANK"):
                    os.kill(os.getpid(), 9)
                log.write("." * len(images))
        weights = eval(os.environ.get("WEIGHTS", "1.0"))
        return [weights * (image.ravel()[:16] + 1.0) for image in images]

    @hookimpl
    def register_extractors():
        return {"logged": lambda _: Extractor("logged", load)}
"""
ROWS, FEW_ROWS = 4000, 500
PRUNE = ["prune", "data.npz", "--extractor", "logged"]


def torchrun(ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master_addr=127.0.0.1", f"--master_port={free.getsockname()[1]}"]
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}", *address]


@pytest.fixture
def job(tmp_path):
    features, sets, _ = clusters(rows=ROWS, classes=20, rate=0.2, spread=0.8)
    images = (128 + 25 * features).clip(0, 255).astype(np.uint8).reshape(-1, 4, 4)
    np.savez(tmp_path / "data.npz", images=images, candidates=sets)
    plugins = install_plugin(tmp_path / "plugins", "logged", EXTRACTOR)

    def job(ranks, *options, dying="", ok=True, path=(), **env):
        start = [*torchrun(ranks), "-m", "clsp_plugin"] if ranks > 1 else CLSP
        command = [*start, *PRUNE, "--out", f"out{ranks}", *options]
        cache = tmp_path / f"cache{ranks}"
        env |= {"DYING": dying, "CLSP_CACHE_DIR": cache}
        # A rank that waits for another would take days.
        return run(command, tmp_path, path=[plugins, *path], ok=ok, timeout=120, **env)

    return job


@pytest.fixture
def few_rows(job, tmp_path):
    data = {name: array[:FEW_ROWS] for name, array in np.load(tmp_path / "data.npz").items()}
    np.savez(tmp_path / "data.npz", **data)
    return data


def extracted(folder):
    return [len((folder / f"rank{rank}").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize(
    "options", [["--k", "150", "--tau", "0.6"], ["--search", "approximate"]], ids=["vote", "auto"]
)
@pytest.mark.full_after_first
def test_two_ranks_split_the_work_and_give_the_result_of_one(job, tmp_path, options):
    job(1, *options)
    assert job(2, *options).stdout.count("report.html") == 1
    assert sum(extracted(tmp_path)) == ROWS
    assert min(extracted(tmp_path)) > 0.45 * ROWS
    (alone, _, expected), (together, _, pruned) = (
        read_record(tmp_path / f"out{n}") for n in (1, 2)
    )
    assert np.array_equal(pruned, expected)
    assert together["beta"] > 0.5
    assert (together["search"], together["recall"]) == (alone["search"], alone["recall"])
    nearest = [np.load(tmp_path / f"out{n}/evidence.npz")["neighbors"] for n in (1, 2)]
    assert np.array_equal(*nearest)


@pytest.mark.versions
def test_a_dead_rank_fails_the_job_and_a_rerun_keeps_its_features(job, tmp_path):
    job(2, dying="1", ok=False)
    assert not (tmp_path / "out2/summary.json").exists()
    assert 500 < extracted(tmp_path)[1] < 1500
    job(2, "--k", "20", "--tau", "0.6")
    assert extracted(tmp_path)[1] == ROWS // 128 * 64
    assert read_record(tmp_path / "out2")[0]["beta"] > 0.5


def test_bad_input_ends_every_rank(job):
    assert "Lower k" in job(2, "--k", ROWS, ok=False).stderr


# The GPU's search, on the CPU, until one rank runs out of memory.
FULL_GPU = """
    import os
    from clsp_plugin._search import gpu, graph

    def search(unit, rows, k, device, real=gpu.nearest):
        if os.environ["RANK"] == os.environ["FAILING"]:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return real(unit, rows, k, "cpu")

    search.__module__, search.__qualname__, gpu.nearest = gpu.__name__, "nearest", search
    graph.FEWEST_GPU_ROWS = 0
    torch.cuda.device.__enter__ = torch.cuda.device.__exit__ = lambda *_: None
"""


@pytest.mark.parametrize(
    ("failing", "search"), [(0, "exact"), (1, "exact"), ("", "exact on a GPU")]
)
@pytest.mark.full_after_first
def test_a_full_gpu_on_either_rank_leaves_the_search_to_the_cpus(
    job, few_rows, tmp_path, failing, search
):
    site = site_with_gpus(tmp_path / "site", FULL_GPU)
    done = job(2, "--k", "20", "--tau", "0.6", path=[site], FAILING=failing)
    summary = read_record(tmp_path / "out2")[0]
    assert (summary["search"], summary["beta"] > 0.5) == (search, True)
    assert (f"cuda:{failing} failed (CUDA out of memory)" in done.stderr) == (failing != "")


FAULT = """
    import os
    from clsp_plugin._search.approximate import Cells

    def _search(self, part, *job, real=Cells._search):
        if part.ranks > 1 and part.rank == int(os.environ["FAILING"]):
            raise MemoryError("injected")
        return real(self, part, *job)

    Cells._search = _search
"""


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.full_after_first
def test_an_error_on_either_rank_ends_the_job(job, tmp_path, failing):
    site = write(tmp_path / "site", {"sitecustomize.py": FAULT})
    done = job(2, "--search", "approximate", path=[site], ok=False, FAILING=failing)
    assert "MemoryError: injected" in done.stderr
    assert not (tmp_path / "out2/summary.json").exists()


def test_ranks_never_mix_the_features_of_different_weights(job, few_rows, tmp_path):
    job(2, "--k", "5")
    data = few_rows
    data["images"][64] += 1  # only rank 1 has anything to extract
    np.savez(tmp_path / "data.npz", **data)
    job(2, "--k", "5", WEIGHTS="-1.0")
    assert sum(extracted(tmp_path)) == 2 * FEW_ROWS
    data["images"][[0, 64]] += 1
    np.savez(tmp_path / "data.npz", **data)
    done = job(2, "--k", "5", WEIGHTS="2.0 + int(os.environ['RANK'])", ok=False)
    assert "The ranks have different weights" in done.stderr


THREADS = """
    from clsp_plugin._util import distributed
    from clsp_plugin._util.threads import own_threads

    def threads(*_):
        with own_threads() as count:
            return count

    with distributed.joined():
        if distributed.launched_rank() == 0:
            print("threads:", threads(), distributed.share(threads), threads())
        else:
            distributed.serve()
"""


def test_the_first_rank_has_the_threads_of_those_that_wait(tmp_path):
    done = run([*torchrun(2), write(tmp_path, {"job.py": THREADS}) / "job.py"], tmp_path)
    assert "threads: 2 [1, 1] 2" in done.stdout
