import json
import os
import signal
import subprocess
import sys
import textwrap
import time
import tracemalloc
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
HOSTS = ROOT / "tests" / "hosts"
SAMPLES = ROOT / "tests" / "samples"
CLSP = [sys.executable, "-m", "clsp_plugin"]
FAST = ["--clsp-extractor", "pixels", "--clsp-k", "10", "--clsp-tau", "0.6", "--clsp-out", "out"]


def main(arguments):
    """The installed `clsp` command, in this process."""
    return entry_points(group="console_scripts")["clsp"].load()(arguments)


def adapter_of(name):
    return entry_points(group="clsp")[name].load().ADAPTER


def environment(path=(), **extra):
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(map(str, [*path, HOSTS])),
        # Tests run side by side, and threads that wait for a busy core are slow.
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        **{name: str(value) for name, value in extra.items()},
    }


def run(command, cwd, *, ok=True, path=(), timeout=600, **env):
    """Run a real process. `ok` says whether it must succeed or must fail."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(path, **env),
        capture_output=True,
        text=True,
        timeout=timeout,
        stdin=subprocess.DEVNULL,
    )
    assert (done.returncode == 0) == ok, f"{done.stdout[-3000:]}\n{done.stderr[-6000:]}"
    # Python goes on after this, and a test that plants something there would test nothing.
    assert "Error in sitecustomize" not in done.stderr, done.stderr[:3000]
    return done


def kill_when(command, cwd, condition, **env):
    """Start a command, and kill it and its children without warning once `condition` holds."""
    process = subprocess.Popen(command, cwd=cwd, env=environment(**env), start_new_session=True)
    while not condition():
        assert process.poll() is None
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def python(cwd, *arguments, **options):
    return run([sys.executable, *arguments], cwd, **options)


@contextmanager
def allocates_under(limit):
    """Fails unless the block's peak memory stays under `limit` bytes."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < limit, f"{peak:,} bytes"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def install_plugin(folder, name, source):
    """An installed distribution with one entry point, for whoever has `folder` on its path."""
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}_module.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/entry_points.txt": f"[clsp]\n{name} = {name}_module\n",
    }
    return write(folder, files)


def read_record(folder):
    with np.load(folder / "candidates.npz") as arrays:
        summary = json.loads((folder / "summary.json").read_text())
        return summary, arrays["original"], arrays["pruned"]


def what_training_saw(folder):
    return json.loads((folder / "trained.json").read_text())


def assert_trained_on_pruned_sets(folder, record="out"):
    summary, original, pruned = read_record(folder / record)
    assert pruned.sum() < original.sum()
    seen = what_training_saw(folder)
    assert seen["matrices"]
    for matrix in seen["matrices"]:
        assert np.array_equal(np.array(matrix) > 0, pruned)
    return summary


def clusters(rows=300, classes=5, rate=0.4, seed=0, spread=0.5, width=16):
    """Features, uniform candidate sets and true labels."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    features = random.normal(size=(classes, width))[labels]
    features += spread * random.normal(size=features.shape)
    candidates = random.random((rows, classes)) < rate
    candidates[np.arange(rows), labels] = True
    return features, candidates, labels


def settings_of(**options):
    from clsp_plugin._core.registry import installed

    return installed().settings(options)
