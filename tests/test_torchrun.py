"""`clsp prune` on two real gloo processes on loopback."""

import socket
import sys

import numpy as np
import pytest

from .helpers import CLSP, clusters, install_plugin, read_record, run

# Logs the images of each rank. On request, rank 1 dies without a word after a few batches.
EXTRACTOR = """
    import os
    from clsp_plugin import Extractor, hookimpl

    def load():
        from clsp_plugin._features import extract
        extract.SAVE_SECONDS = 0
        return encode

    def encode(images):
        if images[0].shape == (4, 4):
            with open("rank" + os.environ.get("RANK", "-"), "a") as log:
                if log.tell() > 500 and os.environ["DYING"] == os.environ.get("RANK"):
                    os.kill(os.getpid(), 9)
                log.write("." * len(images))
        return [image.ravel()[:16] + 1.0 for image in images]

    @hookimpl
    def register_extractors():
        return {"logged": lambda _: Extractor("logged", load)}
"""
ROWS = 10_000
PRUNE = ["prune", "data.npz", "--extractor", "logged"]


@pytest.fixture
def job(tmp_path):
    features, sets, _ = clusters(rows=ROWS, classes=20, rate=0.2, spread=0.8)
    images = (128 + 25 * features).clip(0, 255).astype(np.uint8).reshape(-1, 4, 4)
    np.savez(tmp_path / "data.npz", images=images, candidates=sets)
    plugins = install_plugin(tmp_path / "plugins", "logged", EXTRACTOR)

    def job(ranks, *options, dying="", ok=True):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}"]
        torchrun += ["--master_addr=127.0.0.1", f"--master_port={port}", "-m", "clsp_plugin"]
        command = [*(torchrun if ranks > 1 else CLSP), *PRUNE, "--out", f"out{ranks}", *options]
        cache = tmp_path / f"cache{ranks}"
        return run(command, tmp_path, path=[plugins], ok=ok, DYING=dying, CLSP_CACHE_DIR=cache)

    return job


def extracted(folder):
    return [len((folder / f"rank{rank}").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize(
    "options", [["--k", "150", "--tau", "0.6"], ["--search", "approximate"]], ids=["vote", "auto"]
)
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


def test_a_dead_rank_fails_the_job_and_a_rerun_keeps_its_features(job, tmp_path):
    job(2, dying="1", ok=False)
    assert not (tmp_path / "out2/summary.json").exists()
    assert 500 < extracted(tmp_path)[1] < 2000
    job(2)
    assert extracted(tmp_path)[1] == ROWS // 128 * 64
    assert read_record(tmp_path / "out2")[0]["beta"] > 0.5


def test_bad_input_ends_every_rank(job):
    assert "Lower k" in job(2, "--k", ROWS, ok=False).stderr
