"""The table and the picture of a comparison."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from tabulate import tabulate

from ..._core.files import atomic_write
from .arms import BASELINE, CEILING
from .figures import Figures, figures_of, mean_and_spread
from .store import CURVES, Trial

_TITLES = {"test_accuracy": "Test accuracy %", "train_accuracy": "Train accuracy %", "loss": "Loss"}


def _reported(trials: Sequence[Trial]) -> list[str]:
    return [name for name in CURVES if all(name in trial.curves for trial in trials)]


def table(trials: Sequence[Trial], last: int | None = None) -> str:
    """Markdown: the mean and standard deviation, over seeds, of each run's last report."""
    arms, rows = figures_of(trials), []
    has_ceiling = any(arm.name == CEILING for arm in arms)
    for arm, smoothed in zip(arms, figures_of(trials, last or 1), strict=True):
        diverged = f" ({arm.diverged} more diverged)" * bool(arm.diverged)
        row = {"Method": arm.name, "Seeds": f"{len(arm.trials)}{diverged}"}
        if any(trial.folds > 1 for trial in trials):
            row["Folds"] = str(max((trial.folds for trial in arm.trials), default=""))
        for name in _reported(trials):
            row[_TITLES[name]] = mean_and_spread([t.curves[name][-1] for t in arm.trials])
        row["Test gain"] = _gain(arm)
        if has_ceiling:
            row["Gap closed"] = "" if arm.gap_closed is None else f"{arm.gap_closed:.0%}"
        if last:
            row[f"Test, last {last}"] = mean_and_spread(smoothed.accuracies)
            row[f"Gain, last {last}"] = _gain(smoothed)
        if summaries := [trial.summary for trial in arm.trials]:
            row["Set size"] = f"{np.mean([s['mean_size_after'] for s in summaries]):.2f}"
            if summaries[0]["alpha"] is not None:
                row["Alpha %"] = f"{100 * np.mean([s['alpha'] for s in summaries]):.2f}"
            row["Beta"] = f"{np.mean([s['beta'] for s in summaries]):.3f}"
        rows.append(row)
    return tabulate(rows, "keys", "github", disable_numparse=True)


def _gain(arm: Figures) -> str:
    return "" if arm.name == BASELINE else mean_and_spread(arm.gains, "+.2f")


def draw_curves(trials: Sequence[Trial], path: Path) -> None:
    """A thin line per seed and a thick one for their mean."""
    names = _reported(trials)
    figure = Figure(figsize=(5 * len(names), 3.6), layout="constrained")
    for place, name in enumerate(names, start=1):
        axes = figure.add_subplot(1, len(names), place, title=_TITLES[name], xlabel="report")
        for index, arm in enumerate(arm for arm in figures_of(trials) if arm.trials):
            curves = [trial.curves[name] for trial in arm.trials]
            for curve in curves:
                axes.plot(range(1, len(curve) + 1), curve, f"C{index}", lw=0.7, alpha=0.4)
            # Early stopping makes some runs shorter.
            mean = np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)
            marker = "o" if len(mean) < 15 else None
            axes.plot(range(1, len(mean) + 1), mean, f"C{index}", marker=marker, label=arm.name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if axes.lines:
            axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=120)
