"""Measure both methods against their targets. Exits with 1 if one is missed.

python benchmarks/quality.py DATA [table | generated | shuffled | verified] [--only TEXT]
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from cases import GENERATED, REFERENCES, Data, generate, load, missed
from tabulate import tabulate

from clsp_plugin import ClspWarning, evaluate, prune, sample_to_verify

Rows = Iterator[dict[str, Any]]


class Outcome:
    """One pruning, with alpha and its estimate in percent."""

    def __init__(self, data: Data, **options: Any) -> None:
        self.result = prune(data.features, data.candidates, **options)
        scores = evaluate(data.candidates, self.result.candidates, data.labels)
        self.alpha, self.beta = 100 * scores.alpha, scores.beta
        self.estimate = 100 * self.result.estimated_error
        self.honest = self.alpha <= 2 * self.estimate + 0.2 or not self.result.reliable

    def cells(self, name: str) -> dict[str, str]:
        return {
            name: f"{self.alpha:.2f} / {self.beta:.3f}",
            f"{name} estimate": f"{self.estimate:.2f}{'' if self.result.reliable else ' (warned)'}",
        }


def table(folder: Path, only: str) -> Rows:
    for name, goal in REFERENCES.items():
        if only not in name:
            continue
        auto = Outcome(data := load(folder, name))
        vote = Outcome(load(folder, name, standardize=True), k=goal.k, tau=goal.tau)
        yield {
            "case": name,
            "k, tau": f"{goal.k}, {goal.tau}",
            **vote.cells("vote"),
            **auto.cells("auto"),
            "auto target": f"{goal.most_alpha} / {goal.least_beta or 'any'}",
            **missed(
                vote_alpha=abs(vote.alpha - goal.vote_alpha) <= max(0.03, 200 / len(data.labels)),
                vote_beta=abs(vote.beta - goal.vote_beta) <= 0.002,
                alpha=auto.alpha <= goal.most_alpha,
                beta=auto.beta >= goal.least_beta,
                honesty=auto.honest and vote.honest,
                silence=not (
                    name.startswith("cifar") and "uniform" in name and auto.result.warnings
                ),
            ),
        }


def generated(folder: Path, only: str) -> Rows:
    for description in filter(lambda text: only in text, GENERATED):
        data = generate(folder, description)
        auto, vote = Outcome(data), Outcome(data, k=50, tau=0.6)
        cells = vote.cells("vote") | auto.cells("auto")
        yield {"case": description} | cells | missed(honesty=auto.honest and vote.honest)


def shuffled(folder: Path, only: str) -> Rows:
    for name in filter(lambda text: only in text, REFERENCES):
        data = load(folder, name)
        auto = Outcome(data._replace(features=np.random.default_rng(0).permutation(data.features)))
        yield {"case": name} | auto.cells("auto") | missed(alpha=auto.alpha < 1)


def verified(folder: Path, only: str) -> Rows:
    least_betas = {"MSRCv2": 0.0, "lost": 0.35, "cifar100-instance-dependent": 0.35}
    for name in filter(lambda text: only in text, least_betas):
        features, candidates, labels = load(folder, name)
        scores = []
        for seed in range(200):
            checked = sample_to_verify(len(labels), 400, seed=seed)
            known = {row: labels[row] for row in checked}
            pruned = prune(features, candidates, max_error=0.02, verified=known).candidates
            rest = np.delete(np.arange(len(labels)), checked)
            scores.append(evaluate(candidates[rest], pruned[rest], labels[rest]))
        above = sum(score.alpha > 0.02 for score in scores)
        beta = float(np.mean([score.beta for score in scores]))
        cells = {"case": name, "draws of 200 above 2%": above, "mean beta": f"{beta:.3f}"}
        yield cells | missed(alpha=above <= 20, beta=beta >= least_betas[name])


def main() -> int:
    parts = {"table": table, "generated": generated, "shuffled": shuffled, "verified": verified}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("part", nargs="?", choices=parts, default="table")
    parser.add_argument("--only", default="", help="just the cases with this in their name")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ClspWarning)
    rows = list(parts[options.part](options.data, options.only))
    print(tabulate(rows, "keys", "github", disable_numparse=True))
    return int(not rows or any(row["missed"] for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
