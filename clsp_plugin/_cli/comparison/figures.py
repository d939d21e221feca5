"""What the trainings of one comparison add up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arms import BASELINE, CEILING
from .store import Trial

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Figures:
    """Of one arm. A training that diverged counts in none of its figures."""

    name: str
    trials: list[Trial]
    diverged: int
    accuracies: list[float]
    gains: list[float]
    """Over the baseline, for each seed on which both finished from the same sets."""
    gap_closed: float | None
    """The share of the way from the baseline to the true labels, if those are better."""

    @property
    def is_pruned(self) -> bool:
        return self.name not in (BASELINE, CEILING)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's, of the mean gain."""
        from scipy.stats import t

        if (count := len(self.gains)) < 2:
            return None
        half = t.ppf((1 + CONFIDENCE) / 2, count - 1) * np.std(self.gains, ddof=1) / count**0.5
        return float(np.mean(self.gains) - half), float(np.mean(self.gains) + half)


def figures_of(trials: Sequence[Trial], last: int = 1) -> list[Figures]:
    """By the mean of each training's `last` test accuracies. The ceiling comes last."""
    arms, found = _arms(trials), []
    baseline, ceiling = arms.get(BASELINE, []), arms.get(CEILING, [])
    gaps = _gains(ceiling, baseline, last)
    for name, arm in arms.items():
        sound = [trial for trial in arm if not trial.diverged]
        gains = {} if name == BASELINE else _gains(arm, baseline, last)
        seeds = gains.keys() & gaps.keys() if name != CEILING else set()
        gap = sum(gaps[seed] for seed in seeds)
        closed = sum(gains[seed] for seed in seeds) / gap if gap > 0 else None
        accuracies = [_accuracy(trial, last) for trial in sound]
        found.append(
            Figures(name, sound, len(arm) - len(sound), accuracies, [*gains.values()], closed)
        )
    return found


def _arms(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Two revisions of a method are two arms."""
    revisions, arms = defaultdict(set), defaultdict(list)
    for trial in trials:
        revisions[trial.name].add(trial.summary.get("method_revision"))
    for trial in sorted(trials, key=lambda one: (arm_order(one.name), one.seed)):
        revision = f" (revision {trial.summary.get('method_revision')})"
        arms[trial.name + revision * (len(revisions[trial.name]) > 1)].append(trial)
    return arms


def arm_order(name: str) -> tuple[bool, bool, bool, str]:
    return name != BASELINE, name == CEILING, not name.startswith("vote"), name


def _accuracy(trial: Trial, last: int) -> float:
    return float(np.mean(trial.curves["test_accuracy"][-last:]))


def _gains(arm: list[Trial], baseline: list[Trial], last: int) -> dict[int, float]:
    return {
        one.seed: _accuracy(one, last) - _accuracy(other, last)
        for one in arm
        for other in baseline
        if one.seed == other.seed
        and one.starting_sets in ("", other.starting_sets)
        and not (one.diverged or other.diverged)
    }


def mean_and_spread(values: Sequence[float], form: str = ".2f") -> str:
    spread = f" ± {np.std(values, ddof=1):{form.lstrip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{form}}{spread}" if values else "n/a"
