"""Where the training benchmark keeps its runs, and the tables that they add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from probe import linear_probe
from tabulate import tabulate
from training_cases import ARMS, CASES, LAST_EPOCHS, SEEDS, TEST_PER_CLASS

from clsp_plugin import extract_features
from clsp_plugin._apps.experiments.comparison.figures import Figures, figures_of, mean_and_spread
from clsp_plugin._apps.experiments.comparison.store import Trial, read_trials
from clsp_plugin._data.images import Images

# The kinds of comparison: all arms, none and auto on a stretched schedule, and a control that
# trains on auto's sets with their lost labels put back.
USUAL, TWOFOLD, FOURFOLD, MENDED = "x1", "x2", "x4", "mended"
STRETCHED = {TWOFOLD: 2, FOURFOLD: 4}
Row = dict[str, str]


class TrainingRows(NamedTuple):
    images: Any
    labels: Any
    original: Any
    pruned: Any


@dataclass(frozen=True)
class Work:
    folder: Path

    def subset(self, split: str, per_class: int) -> Path:
        return self.folder / f"{split}-{per_class}.npz"

    def comparison(self, name: str, seed: int, kind: str) -> Path:
        return self.folder / name / f"seed{seed}-{kind}"

    def training_rows(self, name: str, seed: int) -> TrainingRows:
        """Those of the arm auto, in the order of the data."""
        record = np.load(next(self.comparison(name, seed, USUAL).glob("auto-*/*/candidates.npz")))
        data = np.load(self.subset("train", CASES[name].sets.per_class))
        row_of = {key: row for row, key in enumerate(Images(data["images"]).keys)}
        rows = np.array([row_of[key.tobytes()] for key in record["row_keys"]])
        sets = (record[key][np.argsort(rows)] for key in ("original", "pruned"))
        return TrainingRows(data["images"][np.sort(rows)], data["labels"][np.sort(rows)], *sets)

    def arms(self, name: str, kind: str, seeds: Sequence[int]) -> dict[str, Figures]:
        trials = [t for seed in seeds for t in read_trials(self.comparison(name, seed, kind))]
        return {arm.name: arm for arm in figures_of(trials, LAST_EPOCHS)}

    def trials(self, name: str) -> list[Trial]:
        """Of the seeds on which all arms have finished."""
        found = []
        for seed in SEEDS:
            if len(arms := read_trials(self.comparison(name, seed, USUAL))) == len(ARMS):
                control = read_trials(self.comparison(name, seed, MENDED))
                found += [*arms, *(replace(t, arm=MENDED, starting_sets="") for t in control)]
        return found


def print_tables(work: Work, names: list[str]) -> None:
    results = {
        name: {arm.name: arm for arm in figures_of(trials, LAST_EPOCHS)}
        for name in names
        if (trials := work.trials(name))
    }
    for table in (_accuracies, _gains, _convergence, _fourfold, _every_run):
        rows = [{"Repo": n} | row for n, arms in results.items() for row in table(work, n, arms)]
        print(tabulate(rows, "keys", "github", disable_numparse=True), end="\n\n")


def _accuracies(work: Work, name: str, arms: dict[str, Figures]) -> Iterator[Row]:
    probes = zip(*(_probes(work, name, trial.seed) for trial in arms["auto"].trials), strict=True)
    columns = {arm: arms[arm].accuracies for arm in ARMS}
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


def _gains(_: Work, __: str, arms: dict[str, Figures]) -> Iterator[Row]:
    def cell(arm: Figures) -> str:
        closed = "" if arm.gap_closed is None else f" ({arm.gap_closed:.0%})"
        return mean_and_spread(arm.gains, "+.1f") + closed

    yield {name: cell(arms[name]) for name in ("vote", "auto", MENDED, "truth") if name in arms}


def _convergence(work: Work, name: str, _: dict[str, Figures]) -> Iterator[Row]:
    suffixes = {USUAL: ""} | {kind: f", {stretch}x" for kind, stretch in STRETCHED.items()}
    arms_of = {kind: work.arms(name, kind, SEEDS[:1]) for kind in suffixes}
    row = {}
    for arm in ("none", "auto"):
        for kind, suffix in suffixes.items():
            figures = arms_of[kind].get(arm)
            row[arm + suffix] = mean_and_spread(figures.accuracies, ".1f") if figures else ""
    yield row


def _fourfold(work: Work, name: str, _: dict[str, Figures]) -> Iterator[Row]:
    arms = work.arms(name, FOURFOLD, SEEDS)
    if "auto" in arms:
        row = {f"{arm.name}, by seed": _by_seed(arm) for arm in arms.values()}
        yield row | {"Gain": mean_and_spread(arms["auto"].gains, "+.1f")}


def _by_seed(arm: Figures) -> str:
    return ", ".join([*(f"{value:.2f}" for value in arm.accuracies), *["diverged"] * arm.diverged])


def _every_run(_: Work, __: str, arms: dict[str, Figures]) -> Iterator[Row]:
    for name, arm in arms.items():
        size, alpha, beta = np.mean(
            [[t.summary[key] for key in ("mean_size_after", "alpha", "beta")] for t in arm.trials],
            axis=0,
        )
        row = {"Arm": name, "Test % by seed": _by_seed(arm), "Set size": f"{size:.2f}"}
        yield row | ({"Alpha %": f"{100 * alpha:.2f}", "Beta": f"{beta:.2f}"} if beta else {})
