"""Train the official repos on reduced data, without pruning and with each method.

python benchmarks/training.py CHECKOUTS DATA WORK [run | table] [--cases A,B] [--jobs N]

DATA holds fashion-mnist/, cifar10.npz and lost.mat. Run the same command again to resume.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from layouts import Split, made, read_idx
from tabulate import tabulate
from training_cases import ARMS, CASES, PER_CLASS, SEEDS
from training_models import linear_probe, train_generator

from clsp_plugin import PartialLabelDataset

Trial = dict[str, Any]


@cache
def subsets(data: Path, name: str) -> tuple[Split, Split]:
    """Training and test images. RECORDS mislabels rows unless the classes are of one size."""
    if name.startswith("cifar10"):
        arrays = np.load(data / "cifar10.npz")
        train, test = (Split(arrays[f"{s}_x"], arrays[f"{s}_y"]) for s in ("train", "test"))
    else:
        train, test = (read_idx(data / "fashion-mnist", split) for split in ("train", "t10k"))
    return first_of_each(train, PER_CLASS[name][0]), first_of_each(test, PER_CLASS[name][1])


def first_of_each(split: Split, count: int) -> Split:
    rows = np.sort(np.concatenate([np.flatnonzero(split.labels == c)[:count] for c in range(10)]))
    return Split(split.images[rows], split.labels[rows].astype(np.int64))


@cache
def features(data: Path, name: str) -> tuple[Any, Any, dict[bytes, int]]:
    """Of the training and the test images, and the training row behind each key of a record."""
    train, test = (
        PartialLabelDataset(np.ones((len(split.labels), 10), bool), images=split.images)
        for split in subsets(data, name)
    )
    assert train.images is not None
    return train.features, test.features, {key: row for row, key in enumerate(train.images.keys)}


@dataclass(frozen=True)
class Benchmark:
    checkouts: Path
    data: Path
    work: Path

    def prepare(self, name: str) -> None:
        """A copy of the checkout per seed, so that seeds can train side by side."""
        case, weights = CASES[name], made(self.work / name) / "generator.pt"
        source = self.checkouts / case.checkout
        if case.generator and not weights.exists():
            train_generator(case.generator, source, subsets(self.data, case.data)[0], weights)
        for seed in SEEDS:
            copy = self.work / name / f"checkout{seed}"
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
            for folder, write in case.layout.items():
                write(copy / folder, *subsets(self.data, case.data))
            if case.data == "lost":
                shutil.copyfile(self.data / "lost.mat", made(copy / "data") / "Lost.mat")

    def compare(self, name: str, seed: int) -> int:
        case, folder = CASES[name], self.work / name
        copy = folder / f"checkout{seed}"
        command = [sys.executable, "-m", "clsp_plugin", "compare", "--methods", ",".join(ARMS)]
        command += ["--seed", str(seed), "--seeds", "1", "--out", str(folder / f"seed{seed}")]
        command += case.vote.split()
        command += ["--weights", str(folder / "generator.pt")] if case.generator else []
        command += ["--", *case.command.format(seed=seed).split()]
        paths = [str(Path(__file__).resolve().parent / "reduced"), os.environ.get("PYTHONPATH")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        if name == "LWS":  # it reads its data from the home folder
            caches = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
            environment |= {"HOME": str(copy), "XDG_CACHE_HOME": caches}
        done = subprocess.run(command, cwd=copy, env=environment, stdout=subprocess.DEVNULL)
        return done.returncode

    def trials(self, name: str, arm: str) -> dict[int, Trial]:
        files = {seed: self.work / name / f"seed{seed}/{arm}-seed{seed}.json" for seed in SEEDS}
        return {seed: json.loads(file.read_text()) for seed, file in files.items() if file.exists()}

    def probes(self, name: str, seed: int) -> list[float]:
        """Test accuracy from the baseline's rows: with its unpruned sets, and with true labels."""
        data = CASES[name].data
        train, test = subsets(self.data, data)
        train_features, test_features, row_of = features(self.data, data)
        record = np.load(next(self.work.glob(f"{name}/seed{seed}/none-*/record/candidates.npz")))
        rows = [row_of[key.tobytes()] for key in record["row_keys"]]
        return [
            100 * np.mean(linear_probe(train_features[rows], sets, test_features) == test.labels)
            for sets in (record["original"], np.eye(10, dtype=bool)[train.labels[rows]])
        ]

    def print_tables(self, names: list[str]) -> None:
        overview, details = [], []
        for name in names:
            arms = {arm: self.trials(name, arm) for arm in ARMS}
            details += [{"Repo": name} | describe(trials) for trials in arms.values() if trials]
            # Arms are compared only on the seeds that all of them finished.
            seeds = [s for s in SEEDS if all(s in trials for trials in arms.values())]
            if len(seeds) < 2:
                print(f"{name} has too few finished seeds to compare.", file=sys.stderr)
                continue
            row = {"Repo": name, "Seeds": str(len(seeds))}
            for arm, trials in arms.items():
                row[arm] = spread(last([trials[seed] for seed in seeds], "test_accuracy"))
            if CASES[name].data in PER_CLASS:
                fair, ceiling = zip(*(self.probes(name, seed) for seed in seeds), strict=True)
                row |= {"Probe, sets": spread(fair), "Probe, true labels": spread(ceiling)}
            overview.append(row)
        for rows in (overview, details):
            print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n")


def last(trials: list[Trial], curve: str) -> list[float]:
    return [trial["curves"][curve][-1] for trial in trials if curve in trial["curves"]]


def spread(values: Any) -> str:
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else ""


def describe(by_seed: dict[int, Trial]) -> dict[str, str]:
    trials = list(by_seed.values())
    summaries = [trial["summary"] for trial in trials]
    arm = "{method} ({k}, {tau})" if summaries[0]["k"] else "{method}"

    def mean(key: str) -> float:
        return float(np.mean([summary[key] for summary in summaries]))

    return {
        "Arm (k, tau)": arm.format(**summaries[0]),
        "Test % by seed": ", ".join(f"{value:.2f}" for value in last(trials, "test_accuracy")),
        "Train %": spread(last(trials, "train_accuracy")),
        "Set size": f"{mean('mean_size_after'):.2f}",
        "Alpha %": f"{100 * mean('alpha'):.2f}",
        "Beta": f"{mean('beta'):.2f}",
    }


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    for folder in ("checkouts", "data", "work"):
        parser.add_argument(folder, type=lambda text: Path(text).resolve())
    parser.add_argument("only", nargs="?", choices=["run", "table"], help="default: both")
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=1, help="trainings at a time")
    options = parser.parse_args()
    names = options.cases.split(",")
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")

    benchmark, statuses = Benchmark(options.checkouts, options.data, options.work), []
    if options.only != "table":
        for name in names:
            benchmark.prepare(name)
        jobs = [(name, seed) for seed in SEEDS for name in names]
        with ThreadPoolExecutor(options.jobs) as pool:
            statuses = list(pool.map(lambda job: benchmark.compare(*job), jobs))
    if options.only != "run":
        benchmark.print_tables(names)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
