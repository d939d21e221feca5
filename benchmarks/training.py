"""Train official repos to convergence, without pruning, with each method and on true labels.

python benchmarks/training.py CHECKOUTS FASHION WORK [--cases A,B] [--jobs N]

FASHION holds the four .gz files of Fashion-MNIST. Run the same command again to resume.
"""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from layouts import made, read_idx
from training_cases import ARMS, CASES, SEEDS, TEST_PER_CLASS


@dataclass(frozen=True)
class Benchmark:
    checkouts: Path
    fashion: Path
    work: Path

    def subset(self, split: str, per_class: int) -> Path:
        """A file with the first images of each class."""
        file = made(self.work) / f"{split}-{per_class}.npz"
        if not file.exists():
            images, labels = read_idx(self.fashion, split)
            rows = np.sort([np.flatnonzero(labels == c)[:per_class] for c in range(10)], axis=None)
            np.savez(file, images=images[rows], labels=labels[rows])
        return file

    def compare(self, name: str, seed: int, stretch: int) -> int:
        case, folder = CASES[name], self.work / name / f"seed{seed}-x{stretch}"
        copy = folder.with_name(f"checkout-{folder.name}")  # so that seeds can train side by side
        ignored = shutil.ignore_patterns(".git")
        shutil.copytree(self.checkouts / case.checkout, copy, ignore=ignored, dirs_exist_ok=True)
        options = {
            "--methods": ",".join(ARMS) if stretch == 1 else "none",
            "--data": self.subset("train", case.sets.per_class),
            "--test-data": self.subset("t10k", TEST_PER_CLASS),
            "--sets": case.sets.spec,
            "--k": case.sets.k,
            "--tau": case.sets.tau,
            "--seed": seed,
            "--seeds": 1,
            "--out": folder,
        }
        command = [sys.executable, "-m", "clsp_plugin", "compare"]
        command += [f"{option}={value}" for option, value in options.items()]
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).resolve().parent / "small"),
            "SCHEDULE_STRETCH": str(stretch),
            "SHARED_VIEWS": str(self.work / "views.sqlite"),
        }
        command += ["--", *case.words(seed, stretch)]
        return subprocess.run(command, cwd=copy, env=environment).returncode


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    for folder in ("checkouts", "fashion", "work"):
        parser.add_argument(folder, type=lambda text: Path(text).resolve())
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=1, help="trainings at a time")
    options = parser.parse_args()
    names = options.cases.split(",")
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    benchmark = Benchmark(options.checkouts, options.fashion, options.work)
    benchmark.subset("t10k", TEST_PER_CLASS)
    for name in names:
        benchmark.subset("train", CASES[name].sets.per_class)
    runs = [*((seed, 1) for seed in SEEDS), (SEEDS[0], 2)]
    jobs = [(name, *run) for run in runs for name in names]
    with ThreadPoolExecutor(options.jobs) as pool:
        return int(any(list(pool.map(lambda job: benchmark.compare(*job), jobs))))


if __name__ == "__main__":
    sys.exit(main())
