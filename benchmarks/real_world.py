"""Run PLENCH on Lost and MSRCv2, with its own splits, seeds and model selection.

python benchmarks/real_world.py PLENCH DATA WORK [--jobs N] [--steps N] [--hparams N]

PLENCH is its checkout. Run the same command again to resume.
"""

import argparse
import importlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from layouts import made
from tabulate import tabulate

FILES = {"Lost": "lost.mat", "MSRCv2": "MSRCv2.mat"}
FLAGS = {"none": "--clsp-method=none", "mask": "--clsp-soft=off", "weights": "--clsp"}
# LWS ignores weights and CAVL misreads them, so the bare flag gives those two a mask.
ARMS = dict.fromkeys(("PRODEN", "CC", "POP", "CRDPLL"), (*FLAGS,)) | dict.fromkeys(
    ("LWS", "CAVL"), ("none", "mask")
)
SPLITS, CHECKPOINTS = range(5), 10
# Its two criteria that need no true label, and then its oracle.
CRITERIA = "CoveringRate", "ApproximatedAccuracy", "Oracle"


class Training(NamedTuple):
    dataset: str
    algorithm: str
    arm: str
    split: int
    hparams: int
    """0 is PLENCH's defaults, and each other number one of its random draws."""


class Benchmark(NamedTuple):
    checkout: Path
    work: Path
    steps: int
    hparams: int

    def folder(self, training: Training) -> Path:
        return self.work / f"{self.steps}-steps" / "-".join(map(str, training))

    def train(self, training: Training) -> None:
        dataset, algorithm, arm, split, hparams = training
        if ((folder := self.folder(training)) / "done").exists():
            return
        shutil.rmtree(folder, ignore_errors=True)
        options = {
            "data_dir": self.work,
            "dataset": dataset,
            "algorithm": algorithm,
            "trial_seed": split,
            "hparams_seed": hparams,
            "seed": plench("lib.misc").seed_hash(
                dataset, algorithm, hparams, split
            ),  # as its sweep
            "steps": self.steps,
            "checkpoint_freq": self.steps // CHECKPOINTS,
            "output_dir": folder,
            "clsp-out": folder / "record",
        }
        command = [sys.executable, "-m", "plench.train", "--skip_model_save", FLAGS[arm]]
        command += [f"--{name}={value}" for name, value in options.items()]
        done = subprocess.run(command, cwd=self.checkout, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{training} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")

    def accuracies(self, dataset: str, algorithm: str, arm: str, criterion: str) -> Any:
        """Per split, of the checkpoint and hyperparameters that the criterion selects."""
        select = getattr(plench("core.model_selection"), f"{criterion}SelectionMethod").sweep_acc
        found = []
        for split in SPLITS:
            trainings = (Training(dataset, algorithm, arm, split, n) for n in range(self.hparams))
            texts = [(self.folder(one) / "results.jsonl").read_text() for one in trainings]
            records = [json.loads(line) for text in texts for line in text.splitlines()]
            found.append(100 * select(plench("lib.query").Q(records)))
        return np.array(found)

    def rows(self, criterion: str) -> Iterator[dict[str, str]]:
        for dataset, algorithm in product(FILES, ARMS):
            arms = {a: self.accuracies(dataset, algorithm, a, criterion) for a in ARMS[algorithm]}
            row = {"Data": dataset, "Algorithm": algorithm}
            for arm, values in arms.items():
                row[arm] = f"{values.mean():.1f} ± {values.std(ddof=1):.1f}"
                if arm != "none":
                    row[arm] += f" ({np.sum(values > arms['none'])}/{len(SPLITS)})"
            yield row


def plench(module: str) -> Any:
    return importlib.import_module(f"plench.{module}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for folder in ("plench", "data", "work"):
        parser.add_argument(folder, type=lambda text: Path(text).resolve())
    parser.add_argument("--jobs", type=int, default=1, help="trainings at a time")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--hparams", type=int, default=1, help="how many; PLENCH's sweep takes 20")
    options = parser.parse_args()
    sys.path.insert(0, str(options.plench))
    benchmark = Benchmark(options.plench, made(options.work), options.steps, options.hparams)
    for dataset, file in FILES.items():
        shutil.copyfile(options.data / file, options.work / f"{dataset}.mat")
    trainings = [
        Training(dataset, algorithm, arm, split, hparams)
        for split, dataset, algorithm in product(SPLITS, FILES, ARMS)
        for arm, hparams in product(ARMS[algorithm], range(options.hparams))
    ]
    plench("lib.misc")  # before the threads, which would import it at once
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(benchmark.train, trainings))
    for criterion in CRITERIA:
        table = tabulate(benchmark.rows(criterion), "keys", "github", disable_numparse=True)
        print(f"{criterion}\n\n{table}\n")


if __name__ == "__main__":
    main()
