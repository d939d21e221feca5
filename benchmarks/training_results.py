"""Where the training benchmark keeps its runs, and the tables that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from probe import linear_probe
from tabulate import tabulate
from training_cases import ARMS, CASES, LAST_EPOCHS, SEEDS, STRETCH, TEST_PER_CLASS

from clsp_plugin import extract_features
from clsp_plugin._apps.experiments.comparison.figures import Figures, figures_of, mean_and_spread
from clsp_plugin._apps.experiments.comparison.store import read_trials
from clsp_plugin._data.images import Images

Row = dict[str, str]


class TrainingRows(NamedTuple):
    images: Any
    labels: Any
    original: Any


@dataclass(frozen=True)
class Work:
    folder: Path

    def subset(self, split: str, per_class: int) -> Path:
        return self.folder / f"{split}-{per_class}.npz"

    def comparison(self, name: str, seed: int, stretch: int) -> Path:
        return self.folder / name / f"seed{seed}-x{stretch}"

    def training_rows(self, name: str, seed: int) -> TrainingRows:
        """In the order of the data."""
        record = np.load(next(self.comparison(name, seed, 1).glob("none-*/record/candidates.npz")))
        data = np.load(self.subset("train", CASES[name].sets.per_class))
        row_of = {key: row for row, key in enumerate(Images(data["images"]).keys)}
        rows = np.array([row_of[key.tobytes()] for key in record["row_keys"]])
        sets = record["original"][np.argsort(rows)]
        return TrainingRows(data["images"][np.sort(rows)], data["labels"][np.sort(rows)], sets)

    def arms(self, name: str, stretch: int) -> dict[str, Figures]:
        """By heading, those that have a finished run."""
        trials = [t for seed in SEEDS for t in read_trials(self.comparison(name, seed, stretch))]
        found = {arm.name: arm for arm in figures_of(trials, LAST_EPOCHS)}
        return {heading: found[arm] for heading, arm in ARMS.items() if arm in found}


def print_tables(work: Work, names: list[str]) -> None:
    results = {name: arms for name in names if (arms := work.arms(name, 1))}
    for table in (_accuracies, _gains, _longer, _every_run):
        rows = [{"Repo": n} | row for n, arms in results.items() for row in table(work, n, arms)]
        print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n")


def _accuracies(work: Work, name: str, arms: dict[str, Figures]) -> Iterator[Row]:
    probes = zip(*(_probes(work, name, trial.seed) for trial in arms["none"].trials), strict=True)
    columns = {heading: arm.accuracies for heading, arm in arms.items()}
    columns |= zip(("Probe, sets", "Probe, true labels"), map(list, probes), strict=True)
    yield {heading: mean_and_spread(values, ".1f") for heading, values in columns.items()}


def _probes(work: Work, name: str, seed: int) -> list[float]:
    """Test accuracy from the unpruned sets, and from the true labels."""
    train, test = work.training_rows(name, seed), np.load(work.subset("t10k", TEST_PER_CLASS))
    features, test_features = map(extract_features, (train.images, test["images"]))
    return [
        100 * np.mean(linear_probe(features, sets, test_features) == test["labels"])
        for sets in (train.original, np.eye(10, dtype=bool)[train.labels])
    ]


def _gains(_: Work, name: str, arms: dict[str, Figures]) -> Iterator[Row]:
    def cell(heading: str, arm: Figures) -> str:
        closed = "" if arm.gap_closed is None else f" ({arm.gap_closed:.0%})"
        text = mean_and_spread(arm.gains, "+.1f") + closed
        return f"**{text}**" if heading == CASES[name].default else text

    yield {heading: cell(heading, arm) for heading, arm in arms.items() if heading != "none"}


def _longer(work: Work, name: str, _: dict[str, Figures]) -> Iterator[Row]:
    for heading, arm in work.arms(name, STRETCH).items():
        gain = "" if heading == "none" else mean_and_spread(arm.gains, "+.1f")
        yield {"Arm": heading, "Test % by seed": _by_seed(arm), "Gain": gain}


def _by_seed(arm: Figures) -> str:
    return ", ".join([*(f"{value:.2f}" for value in arm.accuracies), *["diverged"] * arm.diverged])


def _every_run(_: Work, __: str, arms: dict[str, Figures]) -> Iterator[Row]:
    for heading, arm in arms.items():
        size, alpha, beta = np.mean(
            [[t.summary[key] for key in ("mean_size_after", "alpha", "beta")] for t in arm.trials],
            axis=0,
        )
        row = {"Arm": heading, "Test % by seed": _by_seed(arm), "Set size": f"{size:.2f}"}
        yield row | ({"Alpha %": f"{100 * alpha:.2f}", "Beta": f"{beta:.2f}"} if beta else {})
