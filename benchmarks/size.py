"""Measure `clsp prune` on large made-up data, record and report included. Exits with 1 on a miss.

python benchmarks/size.py [classes | rows]
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from speed import made_up

# Rows, classes, false labels a row, and the most gigabytes.
CASES = {"classes": (50_000, 10_000, 4, 3.0), "rows": (1_280_000, 1000, 10, 8.0)}


def save(folder: Path, rows: int, classes: int, false_labels: int) -> None:
    data = made_up(rows, classes, false_labels=false_labels)
    np.save(folder / "features.npy", data.features)
    np.save(folder / "labels.npy", data.labels)
    data.candidates.sum_duplicates()
    scipy.sparse.save_npz(folder / "sets.npz", data.candidates.astype(bool), compressed=False)


def clsp(*arguments: object) -> float:
    """Runs the command, and returns its peak memory in gigabytes."""
    command, started = [sys.executable, "-m", "clsp_plugin", *map(str, arguments)], time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise SystemExit(f"clsp {arguments[0]} failed.")
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    print(f"clsp {arguments[0]}: {time.monotonic() - started:.0f} s, {gigabytes:.2f} GB")
    return gigabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES, default="classes")
    *shape, most = CASES[parser.parse_args().case]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["CLSP_CACHE_DIR"] = str(folder / "cache")
        # Elsewhere, because a child starts with its parent's peak memory.
        maker = multiprocessing.get_context("spawn").Process(target=save, args=(folder, *shape))
        maker.start()
        maker.join()
        out = folder / "out"
        used = clsp(
            "prune", folder / "sets.npz", "--features", folder / "features.npy", "--out", out
        )
        clsp("explain", out, 0)
        summary, labels = (
            json.loads((out / "summary.json").read_text()),
            np.load(folder / "labels.npy"),
        )
        kept = scipy.sparse.load_npz(out / "sets.pruned.npz").tocsr()[
            np.arange(len(labels)), labels
        ]
    print(f"alpha {1 - kept.mean():.2%}, beta {summary['beta']:.3f}")
    return int(used > most)


if __name__ == "__main__":
    raise SystemExit(main())
