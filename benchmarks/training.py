"""Train official repos to convergence, unpruned, pruned in each way, and on true labels.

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
from training_cases import ARMS, CASES, LONGER_ARMS, SEEDS, STRETCH, TEST_PER_CLASS
from training_results import Work, print_tables


@dataclass(frozen=True)
class Benchmark:
    checkouts: Path
    fashion: Path
    work: Work

    def save_subset(self, split: str, per_class: int) -> None:
        """The first images of each class."""
        if not (file := self.work.subset(split, per_class)).exists():
            images, labels = read_idx(self.fashion, split)
            rows = np.sort([np.flatnonzero(labels == c)[:per_class] for c in range(10)], axis=None)
            np.savez(file, images=images[rows], labels=labels[rows])

    def run(self, name: str, seed: int, stretch: int) -> int:
        case, folder = CASES[name], self.work.comparison(name, seed, stretch)
        copy = folder.with_name(f"checkout-{folder.name}")  # so that seeds can train side by side
        ignored = shutil.ignore_patterns(".git")
        shutil.copytree(self.checkouts / case.checkout, copy, ignore=ignored, dirs_exist_ok=True)
        arms = case.arms if stretch == 1 else LONGER_ARMS
        options = {
            "--data": self.work.subset("train", case.sets.per_class),
            "--test-data": self.work.subset("t10k", TEST_PER_CLASS),
            "--sets": case.sets.spec,
            "--methods": ",".join(ARMS[arm] for arm in arms),
            **({"--k": case.sets.k, "--tau": case.sets.tau} if "vote" in arms else {}),
            "--seed": seed,
            "--seeds": 1,
            "--out": folder,
        }
        command = [sys.executable, "-m", "clsp_plugin", "compare"]
        command += [f"{option}={value}" for option, value in options.items()]
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).resolve().parent / "small"),
            "SCHEDULE_STRETCH": str(stretch),
            "SHARED_VIEWS": str(self.work.folder / "views.sqlite"),
        }
        command += ["--", *case.words(seed, stretch)]
        return subprocess.run(command, cwd=copy, env=environment, stdout=sys.stderr).returncode


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    for folder in ("checkouts", "fashion", "work"):
        parser.add_argument(folder, type=lambda text: Path(text).resolve())
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=1, help="trainings at a time; 0 only prints")
    options = parser.parse_args()
    names = options.cases.split(",")
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    benchmark = Benchmark(options.checkouts, options.fashion, Work(made(options.work)))
    benchmark.save_subset("t10k", TEST_PER_CLASS)
    for name in names:
        benchmark.save_subset("train", CASES[name].sets.per_class)
    jobs = [(name, seed, 1) for seed in SEEDS for name in names]
    jobs += [(name, seed, STRETCH) for name, seed, _ in jobs if CASES[name].has_longer_run]
    with ThreadPoolExecutor(max(options.jobs, 1)) as pool:
        statuses = list(pool.map(lambda job: benchmark.run(*job), jobs if options.jobs else ()))
    print_tables(benchmark.work, names)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
