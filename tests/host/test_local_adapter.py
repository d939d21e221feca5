"""An adapter in a file that is not installed, and seams in the script itself."""

import hashlib

import pytest

from ..helpers import (
    CLSP,
    FAST,
    assert_trained_on_pruned_sets,
    edit,
    python,
    read_record,
    run,
    write,
)

pytestmark = pytest.mark.slow

ADAPTER = """
    from clsp_plugin import Adapter, Extractor, Seam, TrainingSet, hookimpl

    def read(call):
        return TrainingSet(candidates=call.result[1], images=call.result[0])

    @hookimpl
    def register_adapters():
        return [Adapter(name="{}", markers={{"main.py": "def load"}}, seams=[Seam("{}", read)])]
"""
SCRIPT = """
    import torch, toy

    class Data:
        @staticmethod
        def load():
            return toy.examples()

    def load():
        return toy.examples()

    def work(rank):
        toy.train({}()[1])

    if __name__ == "__main__":
        {}
"""
SPAWN = "torch.multiprocessing.spawn(work)"


def one_file(folder, target="main:load", start="work(0)", file="clsp_adapter.py", name="own"):
    script = SCRIPT.format(target.partition(":")[2], start)
    return write(folder, {file: ADAPTER.format(name, target), "main.py": script})


@pytest.mark.parametrize(
    ("target", "start"),
    [("main:load", "work(0)"), ("__main__:load", SPAWN), ("main:Data.load", SPAWN)],
)
@pytest.mark.full_after_first
def test_an_adapter_beside_a_one_file_script_is_found(tmp_path, target, start):
    repo = one_file(tmp_path / "repo", target, start)
    python(tmp_path, "repo/main.py", *FAST)
    file = repo / "clsp_adapter.py"
    recorded = assert_trained_on_pruned_sets(tmp_path)["adapter_file"]
    assert recorded == {"path": str(file), "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
    assert not (repo / "__pycache__").exists()


def test_a_named_file_reaches_a_child_in_another_folder_and_may_take_a_known_name(tmp_path):
    one_file(tmp_path / "repo", file="../mine/fork.py", name="pico")
    command = [
        "run",
        *FAST,
        "--adapter",
        "mine/fork.py",
        "--",
        "sh",
        "-c",
        "cd repo; python main.py",
    ]
    run([*CLSP, *command], tmp_path)
    assert assert_trained_on_pruned_sets(tmp_path / "repo", "../out")["adapter"] == "pico"


def test_it_may_bring_only_a_step_and_an_extractor(proden):
    plugin = """
        from clsp_plugin import Extractor, hookimpl

        @hookimpl
        def preprocess_candidates(dataset):
            return [row.nonzero()[0][: dataset.features.shape[1]] for row in dataset.candidates]

        @hookimpl
        def register_extractors():
            corner = lambda images: [image.ravel()[:2] + 1.0 for image in images]
            return {"corner": lambda rest: Extractor("corner", lambda: corner)}
    """
    write(proden, {"clsp_adapter.py": plugin})
    options = ["--plugins=clsp_adapter", "--extractor=corner", "--out=out"]
    run([*CLSP, "run", *options, "main.py"], proden)
    summary, _, pruned = read_record(proden / "out")
    assert (summary["adapter"], pruned.sum(axis=1).max()) == ("proden", 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def read(call):", "1 / 0\ndef read(call):", "clsp_adapter.py, line 4 failed to load"),
        ('"def load"', '"def other"', "clsp_adapter.py do not fit. To write one, run `clsp adapt"),
        ("main:load", "main:absent", "never got its training data from any of main:absent"),
    ],
)
def test_a_faulty_file_stops_the_run(tmp_path, old, new, message):
    edit(one_file(tmp_path) / "clsp_adapter.py", old, new)
    assert message in python(tmp_path, "main.py", *FAST, ok=False).stderr
    assert not (tmp_path / "trained.json").exists()


def test_a_file_that_does_not_exist(proden):
    done = python(proden, "main.py", "--clsp-adapter", "mine.py", ok=False)
    assert "mine.py does not exist" in done.stderr
