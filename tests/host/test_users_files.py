"""No run changes, replaces or exposes what is the user's."""

import json
import shutil
import signal

import numpy as np
import pytest

from clsp_plugin import ClspError, prune_dataset

from ..helpers import (
    CLSP,
    FAST,
    SAMPLES,
    assert_trained_on_pruned_sets,
    clusters,
    edit,
    files_of,
    python,
    read_record,
    run,
    write,
)
from ..scripts import NO_TORCH, adapter, save_data

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::clsp_plugin.ClspWarning")]

CARELESS = """
import os, shutil, sqlite3, time
import numpy as np, torch, toy

def load():
    images, _, labels = toy.examples()
    return images, torch.from_numpy(np.memmap("sets.bin", "float32", shape=(120, 6))), labels

open("log.txt", "w").write("new")
open("../outside.txt", "a").write("new")
shutil.rmtree("old", ignore_errors=True)
os.system("echo new > shell.txt; rm -f gone.txt")
os.makedirs("results/new", exist_ok=True)
if os.path.exists("moved"):
    os.rename("moved", "results/moved")
with sqlite3.connect("runs.db") as table:
    table.execute("create table if not exists runs (name)")
images, sets, labels = load()
np.save("used.npy", sets), np.save("results/new/used.npy", sets), torch.save(sets, "model.pt")
"""
# As in a container, which lets no process have mounts of its own.
NO_MOUNTS = """
import ctypes, sys
if "adapt" in sys.argv:
    ctypes.CDLL = lambda *_, **__: type("Refusing", (), {"unshare": lambda *_: -1})()
"""


@pytest.fixture(params=["private view", "copies"])
def careless(tmp_path, request):
    """A repo whose script changes all that it can, and the path to run `clsp adapt` with."""
    names = "log.txt used.npy model.pt shell.txt gone.txt old/a/b.txt moved/c.txt ../outside.txt"
    repo = write(tmp_path / "home/repo", dict.fromkeys(names.split(), "last month's"))
    (repo / "runs.db").touch()
    (repo / "old/link").symlink_to("a/b.txt")
    clusters(120, 6, 0.5)[1].astype("float32").tofile(repo / "sets.bin")
    site = write(tmp_path / "site", {"sitecustomize.py": NO_MOUNTS * (request.param == "copies")})
    return repo, [site]


@pytest.mark.parametrize("ending", ["toy.train(sets)", "1 / 0"])
@pytest.mark.full_after_first
def test_adapt_leaves_every_file_as_it_was(careless, ending):
    repo, path = careless
    before = files_of(write(repo, {"main.py": CARELESS + ending}).parent)
    works = "train" in ending
    run([*CLSP, "adapt", "--", "python", "main.py"], repo, ok=works, path=path)
    after = files_of(repo.parent)
    assert bool(after.pop(repo / "clsp_adapter.py", None)) == works
    assert after == before
    assert (repo / "old/link").is_symlink() and not (repo / "results").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.full_after_first
def test_an_interrupted_adapt_does_too(careless, how):
    repo, path = careless
    stop = f"os.kill(os.getppid(), {int(how)}); time.sleep(600)"
    before = files_of(write(repo, {"main.py": CARELESS + stop}).parent)
    done = run([*CLSP, "adapt", "--", "python", "main.py"], repo, ok=False, path=path)
    assert done.returncode in (128 + how, -how)
    assert files_of(repo.parent) == before


MAPPED = [
    "torch.from_numpy(np.memmap('sets.bin', 'float32', shape=(120, 6)))",
    "np.memmap('sets.bin', 'float32', 'r', shape=(120, 6))",
    "np.asarray(np.memmap('sets.bin', 'float32'))[:720].reshape(120, 6)",
    "torch.from_file('sets.bin', shared=True, size=720).view(120, 6)",
]


def test_the_flag_never_writes_through_a_memory_map(tmp_path):
    script = f"""
        import numpy as np, torch, toy

        def load(form):
            return dict(images=toy.examples()[0], candidates=eval(form))

        matrices = [load(form)["candidates"] for form in {MAPPED}]
        toy.train(*matrices)
    """
    clusters(120, 6, 0.5)[1].astype("float32").tofile(tmp_path / "sets.bin")
    before = (tmp_path / "sets.bin").read_bytes()
    write(tmp_path, {"main.py": script, "clsp_adapter.py": adapter("main:load")})
    python(tmp_path, "main.py", *FAST)
    assert_trained_on_pruned_sets(tmp_path)
    assert (tmp_path / "sets.bin").read_bytes() == before


SECRETS = "hf_abcDEF123", "correct horse", "s3cr3tpw", "0a1b2c3d4e5f6a7b", "k3yk3yk3y"
WITH_SECRETS = [
    *("--hf_token", SECRETS[0], f"--db-password={SECRETS[1]}", "--max_tokens", "512"),
    *("--url", f"https://me:{SECRETS[2]}@example.org/x?sig={SECRETS[3]}&page=2"),
    *(f"wandb.api_key={SECRETS[4]}", "--cls_token", "mean"),
]


def test_secrets_on_the_command_line_are_never_written_or_printed(tmp_path):
    script = """
        import sys, toy
        def load():
            return toy.examples()
        print(sys.argv)
        print(f"test accuracy {1 / toy.train(load()[1])[-1]}")
    """
    write(tmp_path, {"main.py": script})
    command = ["--", "python", "main.py", *WITH_SECRETS]
    compare = [*CLSP, "compare", "--seeds=1", "--k=9", "--extractor=pixels", *command]
    runs = [run([*CLSP, "adapt", *command], tmp_path), run(compare, tmp_path)]
    runs.append(run([word.replace(SECRETS[0], "hf_renewed") for word in compare], tmp_path))
    assert runs[-1].stderr.count("already done") == 2
    edit(tmp_path / "main.py", "print(sys.argv)", "sys.exit(f'bad: {sys.argv}')")
    runs.append(run([*compare[:4], "--out=failing", *compare[4:]], tmp_path, ok=False))
    assert "bad: " in runs[-1].stderr

    texts = [*files_of(tmp_path).values(), *((r.stdout + r.stderr).encode() for r in runs)]
    assert [secret for secret in SECRETS for text in texts if secret.encode() in text] == []
    (plan,) = tmp_path.glob("clsp-runs/*/plan.json")
    assert json.loads(plan.read_text())["command"][2:] == [
        *("--hf_token", "***", "--db-password=***", "--max_tokens", "512"),
        *("--url", "https://me:***@example.org/x?sig=***&page=2"),
        *("wandb.api_key=***", "--cls_token", "mean"),
    ]


WRITES_RESULTS = f"""{NO_TORCH}
import argparse, os, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("-dir", default="results/")
folder = parser.parse_args().dir
os.makedirs(folder + "run", exist_ok=True)
size = load()["candidates"].sum()
print(size, file=open(folder + "run/log.txt", "a"))
pathlib.Path(folder, "run/best.txt").write_text(str(size))
assert open(folder + "run/best.txt").read() == str(size)
"""


@pytest.mark.versions
@pytest.mark.parametrize("outputs", ["option='-dir'", "folder='results'"])
def test_a_pruned_runs_results_go_beside_a_baselines(tmp_path, outputs):
    files = {"main.py": WRITES_RESULTS, "clsp_adapter.py": adapter("main:load", outputs=outputs)}
    save_data(write(tmp_path, files))
    for _ in range(2):  # alone, it writes where it always does
        python(tmp_path, "main.py", "--clsp-k=9")
    assert len((tmp_path / "results/run/log.txt").read_text().split()) == 2

    python(tmp_path, "main.py")
    baseline = files_of(tmp_path / "results")
    done = python(tmp_path, "main.py", "--clsp-k=9", "--clsp-out=out")
    assert baseline.items() <= files_of(tmp_path / "results").items()
    size = read_record(tmp_path / "out")[2].sum()
    assert float((tmp_path / "results/clsp-pruned/run/best.txt").read_text()) == size
    assert "go to results/clsp-pruned" in done.stderr


def test_a_baselines_file_in_an_unknown_place_is_kept(tmp_path):
    files = {"main.py": WRITES_RESULTS, "clsp_adapter.py": adapter("main:load")}
    python(save_data(write(tmp_path, files)), "main.py", "--clsp-method=none")
    baseline = (tmp_path / "results/run/best.txt").read_text()
    said = [python(tmp_path, "main.py", "--clsp-k=9", "--clsp-out=out").stderr for _ in range(2)]
    (kept,) = tmp_path.glob("out/replaced/*/results/run/best.txt")
    assert kept.read_text() == baseline != (tmp_path / "results/run/best.txt").read_text()
    assert ["which are kept in" in text for text in said] == [True, False]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("review record --out page.html", "page.html"),
        ("report record --out page.html", "page.html"),
        ("sample data.npz --max-error 0.1 --out page.csv", "page.html"),
        *(("table compared --out paper", f"paper/table.{kind}") for kind in ("md", "csv", "tex")),
    ],
)
@pytest.mark.full_after_first
def test_out_replaces_only_files_of_ours(tmp_path, command, file):
    features, sets, _ = clusters()
    prune_dataset(features, sets, k=9, out=save_data(tmp_path) / "record", max_error=0.5)
    shutil.copytree(SAMPLES / "comparison-v2", tmp_path / "compared")
    before = files_of(write(tmp_path, {file: "my own"}))
    assert "did not write it" in run([*CLSP, *command.split()], tmp_path, ok=False).stderr
    assert files_of(tmp_path) == before
    (tmp_path / file).unlink()
    for _ in range(2):
        (tmp_path / "page.csv").unlink(missing_ok=True)
        run([*CLSP, *command.split()], tmp_path)


@pytest.mark.parametrize("fault", [{"k": 5000}, {"k": -1}, {"features": "absent.npy"}])
def test_a_failed_prune_dataset_leaves_no_old_record_in_place(tmp_path, fault):
    features, sets, _ = clusters()
    pruned = prune_dataset(features, sets, k=9, out=tmp_path / "out")
    with pytest.raises(ClspError):
        prune_dataset(features, sets, out=tmp_path / "out", **fault)
    assert not (tmp_path / "out/summary.json").exists()
    assert np.array_equal(read_record(next(tmp_path.glob("out/earlier/*")))[2], pruned)


@pytest.mark.parametrize(
    ("checkout", "start", "is_loaded"),
    [
        (None, "a/b", False),
        ("a/b", ".", False),
        ("a", "a/b", False),
        (".", "a/b", True),
        (None, ".", True),
    ],
)
def test_only_an_adapter_in_the_scripts_own_repo_is_run(tmp_path, checkout, start, is_loaded):
    files = {"clsp_adapter.py": "raise SystemExit('it ran')", "a/b/main.py": "pass"}
    write(tmp_path, files | ({f"{checkout}/.git/HEAD": ""} if checkout else {}))
    done = python(tmp_path / start, tmp_path / "a/b/main.py", "--clsp", ok=False)
    assert ("it ran" in done.stderr) == is_loaded
    assert ("is outside its repo" in done.stderr) != is_loaded


@pytest.mark.full_after_first
def test_a_shell_command_with_a_variable_takes_only_its_own_folder(careless):
    repo, path = careless
    script = 'OUT=old\nrm -r ./"$OUT"/*\nls "$(pwd)"/* / > shell.txt\n'
    main = "import os, toy\ndef load(): return toy.examples()\nos.system('sh clean.sh')\n"
    before = files_of(write(repo, {"main.py": main + "toy.train(load()[1])", "clean.sh": script}))
    run([*CLSP, "adapt", "--", "python", "main.py"], repo, path=path, timeout=200)
    (repo / "clsp_adapter.py").unlink()
    assert files_of(repo) == before


def test_a_baseline_that_runs_meanwhile_is_kept_too(tmp_path):
    beside = "import os; os.system('echo baseline > best.txt')"
    script = f"{NO_TORCH}load(); {beside}\nfor _ in range(2): open('best.txt', 'w').write('pruned')"
    save_data(write(tmp_path, {"main.py": script, "clsp_adapter.py": adapter("main:load")}))
    python(tmp_path, "main.py", "--clsp-k=9", "--clsp-out=out")
    assert [file.read_text() for file in tmp_path.glob("out/replaced/*/*")] == ["baseline\n"]


@pytest.mark.versions
@pytest.mark.parametrize("outputs", ["option='-dir'", "folder='results'"])
def test_an_input_in_the_output_folder_is_not_silently_lost(tmp_path, outputs):
    looks = "found = [pathlib.Path(folder, name).exists() for name in ('start.pt', 'run/best.txt')]"
    script = WRITES_RESULTS.replace("size = ", f"{looks}\nsize = ")
    files = {"main.py": script, "clsp_adapter.py": adapter("main:load", outputs=outputs)}
    python(save_data(write(tmp_path, files | {"results/start.pt": "weights"})), "main.py")
    done = python(tmp_path, "main.py", "--clsp-k=9", ok=False)
    assert f"copy it to {tmp_path}/results/clsp-pruned/start.pt" in done.stderr
    shutil.rmtree(tmp_path / "results/clsp-pruned/run")
    shutil.copy(tmp_path / "results/start.pt", tmp_path / "results/clsp-pruned")
    python(tmp_path, "main.py", "--clsp-k=9")


@pytest.mark.parametrize(
    "save", ["np.save('sets.bin.npy', sets)", "pickle.dump(sets * 1.0, open('sets.bin.npy', 'wb'))"]
)
def test_pruned_sets_do_not_stay_in_the_scripts_cache(tmp_path, save):
    script = f"""{NO_TORCH}
import os, pickle
if not (os.path.exists("sets.bin.npy") or os.path.exists("features.npy")):
    data = load()
    sets = data["candidates"]
    {save}, np.save("features.npy", data["features"]), np.save("used.npy", sets)
"""
    save_data(write(tmp_path, {"main.py": script, "clsp_adapter.py": adapter("main:load")}))
    assert "so it moved to" in python(tmp_path, "main.py", "--clsp-k=9", "--clsp-out=out").stderr
    found = {str(file.relative_to(tmp_path)) for file in tmp_path.glob("[!c]*/*/*.npy")}
    assert found == {"out/cached/sets.bin.npy"}
    assert sorted(file.name for file in tmp_path.glob("*.npy")) == ["features.npy", "used.npy"]
