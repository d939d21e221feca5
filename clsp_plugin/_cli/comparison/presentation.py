"""The table and the picture of a comparison."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from tabulate import tabulate

from ..._core.files import atomic_write
from .trials import CURVES, Trial

_TITLES = {"test_accuracy": "Test accuracy %", "train_accuracy": "Train accuracy %", "loss": "Loss"}


def _arms(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    return {t.method: [other for other in trials if other.method == t.method] for t in trials}


def _reported(trials: Sequence[Trial]) -> list[str]:
    return [name for name in CURVES if all(name in trial.curves for trial in trials)]


def _mean_and_spread(values: Sequence[float], form: str = ".2f") -> str:
    spread = f" ± {np.std(values, ddof=1):{form.lstrip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{form}}{spread}"


def table(trials: Sequence[Trial]) -> str:
    """Markdown: the mean and standard deviation, over seeds, of each run's last report."""
    baseline = {t.seed: t.curves["test_accuracy"][-1] for t in trials if t.method == "none"}
    rows = []
    for method, arm in _arms(trials).items():
        row = {"Method": method, "Seeds": str(len(arm))}
        for name in _reported(trials):
            row[_TITLES[name]] = _mean_and_spread([t.curves[name][-1] for t in arm])
        gains = [t.curves["test_accuracy"][-1] - baseline[t.seed] for t in arm]
        row["Test gain"] = "" if method == "none" else _mean_and_spread(gains, "+.2f")
        row["Set size"] = f"{np.mean([t.summary['mean_size_after'] for t in arm]):.2f}"
        if arm[0].summary["alpha"] is not None:
            row["Alpha %"] = f"{100 * np.mean([t.summary['alpha'] for t in arm]):.2f}"
        row["Beta"] = f"{np.mean([t.summary['beta'] for t in arm]):.3f}"
        rows.append(row)
    return tabulate(rows, "keys", "github", disable_numparse=True)


def draw_curves(trials: Sequence[Trial], path: Path) -> None:
    """A thin line per seed and a thick one for their mean."""
    names = _reported(trials)
    figure = Figure(figsize=(5 * len(names), 3.6), layout="constrained")
    for place, name in enumerate(names, start=1):
        axes = figure.add_subplot(1, len(names), place, title=_TITLES[name], xlabel="report")
        for index, (method, arm) in enumerate(_arms(trials).items()):
            curves = [trial.curves[name] for trial in arm]
            for curve in curves:
                axes.plot(range(1, len(curve) + 1), curve, f"C{index}", lw=0.7, alpha=0.4)
            # Early stopping makes some runs shorter.
            mean = np.mean([curve[: min(map(len, curves))] for curve in curves], axis=0)
            marker = "o" if len(mean) < 15 else None
            axes.plot(range(1, len(mean) + 1), mean, f"C{index}", marker=marker, label=method)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=120)
