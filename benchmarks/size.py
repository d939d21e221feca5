"""Measure `clsp prune` on large made-up data, record and report included. Exits with 1 on a miss.

python benchmarks/size.py DATA [classes | rows]
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from speed import Timing, authors, cifar, made_up, timed

# Rows, classes, false labels a row, and the most gigabytes.
CASES = {"classes": (50_000, 10_000, 4, 3.0), "rows": (1_280_000, 1000, 10, 8.0)}
# For `rows`, in multiples of the time that the authors' route takes for 50,000.
MOST_TIME = 20


def save(folder: Path, rows: int, classes: int, false_labels: int) -> None:
    data = made_up(rows, classes, false_labels=false_labels)
    np.save(folder / "features.npy", data.features)
    np.save(folder / "labels.npy", data.labels)
    data.candidates.sum_duplicates()
    scipy.sparse.save_npz(folder / "sets.npz", data.candidates.astype(bool), compressed=False)


def clsp(*arguments: object) -> Timing:
    command, started = [sys.executable, "-m", "clsp_plugin", *map(str, arguments)], time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise SystemExit(f"clsp {arguments[0]} failed.")
    timing = Timing(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9, None)
    print(f"clsp {arguments[0]}: {timing.seconds:.0f} s, {timing.gigabytes:.2f} GB", flush=True)
    return timing


def measure(folder: Path, *shape: int) -> Timing:
    os.environ["CLSP_CACHE_DIR"] = str(folder / "cache")
    # Elsewhere, because a child starts with its parent's peak memory.
    maker = multiprocessing.get_context("spawn").Process(target=save, args=(folder, *shape))
    maker.start()
    maker.join()
    out = folder / "out"
    timing = clsp("prune", folder / "sets.npz", "--features", folder / "features.npy", "--out", out)
    clsp("explain", out, 0)
    labels = np.load(folder / "labels.npy")
    kept = scipy.sparse.load_npz(out / "sets.pruned.npz").tocsr()[np.arange(len(labels)), labels]
    beta = json.loads((out / "summary.json").read_text())["beta"]
    print(f"alpha {1 - kept.mean():.2%}, beta {beta:.3f}")
    return timing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("case", nargs="?", choices=CASES, default="classes")
    options = parser.parse_args()
    *shape, most_gigabytes = CASES[options.case]
    with tempfile.TemporaryDirectory() as scratch:
        ours = measure(Path(scratch), *map(int, shape))
    is_slow = False
    if options.case == "rows":
        theirs = timed(authors, partial(cifar, options.data)).seconds
        print(f"{ours.seconds / theirs:.1f} times the authors' {theirs:.1f} s for 50,000 rows")
        is_slow = ours.seconds > MOST_TIME * theirs
    return int(is_slow or ours.gigabytes > most_gigabytes)


if __name__ == "__main__":
    raise SystemExit(main())
