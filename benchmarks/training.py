"""Train official repos to convergence, without pruning, with each method and on true labels.

python benchmarks/training.py CHECKOUTS FASHION WORK [--cases A,B] [--jobs N]

FASHION holds the four .gz files of Fashion-MNIST. Run the same command again to resume.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from layouts import made, read_idx
from training_cases import ARMS, CASES, SEEDS, TEST_PER_CLASS
from training_results import FOURFOLD, MENDED, STRETCHED, TWOFOLD, USUAL, Work, print_tables

# In this order, since the control starts from the sets that auto left.
SEEDS_OF = {USUAL: SEEDS, TWOFOLD: SEEDS[:1], FOURFOLD: SEEDS, MENDED: SEEDS[:1]}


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

    def run(self, name: str, seed: int, kind: str) -> int:
        sets = CASES[name].sets
        drawn = {"--data": self.work.subset("train", sets.per_class), "--sets": sets.spec}
        if kind == USUAL:
            paper = {"--methods": ",".join(ARMS), "--k": sets.k, "--tau": sets.tau}
            return self._compare(name, seed, USUAL, drawn | paper)
        if kind in STRETCHED:
            return self._compare(name, seed, kind, drawn | {"--methods": "none,auto"})
        mended = {"--data": self._save_mended(name, seed), "--methods": "none"}
        return self._compare(name, seed, MENDED, mended)

    def _save_mended(self, name: str, seed: int) -> Path:
        images, labels, _, pruned = self.work.training_rows(name, seed)
        file = self.work.comparison(name, seed, MENDED).with_suffix(".npz")
        if not file.exists():
            pruned[np.arange(len(labels)), labels] = True
            np.savez(file, images=images, labels=labels, candidates=pruned)
        return file

    def _compare(self, name: str, seed: int, kind: str, options: Mapping[str, object]) -> int:
        case, folder = CASES[name], self.work.comparison(name, seed, kind)
        copy = folder.with_name(f"checkout-{folder.name}")  # so that seeds can train side by side
        ignored = shutil.ignore_patterns(".git")
        shutil.copytree(self.checkouts / case.checkout, copy, ignore=ignored, dirs_exist_ok=True)
        test, stretch = self.work.subset("t10k", TEST_PER_CLASS), STRETCHED.get(kind, 1)
        options = {**options, "--test-data": test, "--seed": seed, "--seeds": 1, "--out": folder}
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
    statuses: list[int] = []
    for kind, seeds in SEEDS_OF.items() if options.jobs else ():
        cases = [name for name in names if STRETCHED.get(kind, 1) <= CASES[name].longest]
        jobs = [(name, seed, kind) for seed in seeds for name in cases]
        with ThreadPoolExecutor(options.jobs) as pool:
            statuses += pool.map(lambda job: benchmark.run(*job), jobs)
    print_tables(benchmark.work, names)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
