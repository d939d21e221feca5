"""Measure what class names and voters add, beside their rivals. Exits with 1 on a missed target.

python benchmarks/evidence.py DATA [PART]

The part `voters` needs `pip install crowd-kit cleanlab snorkel`. Those on crowds download MiniLM.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from cases import load, missed
from crowds import (
    EARLIER,
    RULES,
    calibration_error,
    crowdlab,
    crowds,
    dawid_skene,
    made_up_rules,
    snorkel,
)
from tabulate import tabulate

from clsp_plugin import PartialLabelClassifier, evaluate, prune

Rows = Iterator[dict[str, Any]]

# The highest alpha, in percent, and the lowest beta.
NAME_TARGETS = {"uniform": (0.75, 0.92), "hierarchical": (1.0, 0.70), "instance": (1.25, 0.78)}


def scored(sets: Any, pruned: Any, labels: Any) -> tuple[float, float]:
    """Alpha in percent, on the rows that have a label, and beta."""
    known = (labels >= 0) & sets.any(axis=1)
    alpha = evaluate(sets[known], pruned[known], labels[known]).alpha
    return 100 * alpha, (sets & ~pruned).sum() / (sets.sum() - sets.any(axis=1).sum())


def cell(scores: tuple[float, float]) -> str:
    return f"{scores[0]:.2f} / {scores[1]:.3f}"


def names(folder: Path) -> Rows:
    data = np.load(folder / "cifar100-few.npz")
    features, labels, scores = data["features"], data["labels"], data["scores"]
    top_half = scores > np.median(scores, axis=1, keepdims=True)
    for name, (most, least) in NAME_TARGETS.items():
        sets = data[name]
        result = prune(features, sets, scores=scores)
        alpha, beta = scored(sets, result.candidates, labels)
        yield {
            "sets": name,
            "no scores": cell(scored(sets, prune(features, sets).candidates, labels)),
            "PartialCLIP's filter": cell(scored(sets, sets & top_half, labels)),
            "with scores": cell((alpha, beta)),
            "their trust": f"{result.trust['scores']:.0%}",
            "target": f"{most} / {least}",
        } | missed(alpha=alpha <= most, beta=beta >= least)


def voters(folder: Path) -> Rows:
    for crowd in crowds(folder):
        result, voted = prune(crowd.features, annotations=crowd.annotations), crowd.only_voted()
        accuracies = {
            "majority": crowd.majority(),
            "Dawid-Skene": voted.accuracy(dawid_skene(voted)),
            "CROWDLAB": voted.accuracy(crowdlab(voted)),
            "Snorkel": voted.accuracy(snorkel(voted)) if crowd.name in RULES else None,
            "votes alone": crowd.accuracy(prune(None, annotations=crowd.annotations).best_labels),
            "ours": (ours := crowd.accuracy(result.best_labels)),
        }
        alpha, beta = scored(result.original, result.candidates, crowd.labels)
        least = max(crowd.majority(), EARLIER.get(crowd.name, 0)) - 0.5
        yield (
            {"data": crowd.name}
            | {name: value and f"{value:.1f}" for name, value in accuracies.items()}
            | {"alpha / beta": cell((alpha, beta))}
            | missed(accuracy=ours >= least, alpha=alpha <= 1.5)
        )


def calibration(folder: Path) -> Rows:
    for crowd in crowds(folder):
        options = {"features": crowd.features, "annotations": crowd.annotations}
        plain, errors = calibration_error(prune(**options), crowd.labels, crowd.scored), []
        alone = prune(None, annotations=crowd.annotations)
        for seed in range(20):
            checked, rest = np.split(np.random.default_rng(seed).permutation(crowd.scored), [100])
            verified = {row: crowd.labels[row] for row in checked.tolist()}
            result = prune(**options, verified=verified, max_error=0.04)
            errors.append(calibration_error(result, crowd.labels, rest))
        yield {
            "data": crowd.name,
            "calibration error": f"{plain:.2f}",
            "votes alone": f"{calibration_error(alone, crowd.labels, crowd.scored):.2f}",
            "with 100 checked rows": f"{np.mean(errors):.3f}",
            "worst of 20 samples": f"{max(errors):.2f}",
        } | missed(plain=plain <= 0.15, checked=bool(np.mean(errors) <= 0.06))


def easy(folder: Path) -> Rows:
    """Cases in which little is needed, but not to do harm."""
    random, data = np.random.default_rng(0), np.load(folder / "fashion.npz")
    features, fashion = data["features"][:2000], data["labels"][:2000].astype(int)

    def best_labels(labels: Any, accuracy: float) -> Any:
        classes, shape = labels.max() + 1, (len(labels), 3)
        slips = random.integers(1, classes, shape) * (random.random(shape) > accuracy)
        return prune(features, annotations=(labels[:, None] + slips) % classes).best_labels

    for classes in (2, 5, 10):
        for accuracy in (0.99, 0.995, 1):
            right = np.mean(best_labels(fashion % classes, accuracy) == fashion % classes)
            case = f"{classes} classes, three voters {accuracy:.1%} right"
            yield {"case": case, "outcome": f"{right:.1%} right"} | missed(right=right >= 0.995)
        labels = np.where(np.arange(2000) < 20, classes - 1, fashion % (classes - 1))
        found = np.sum(best_labels(labels, 0.95)[:20] == classes - 1)
        case = f"{classes} classes, one with 20 of 2,000 rows"
        yield {"case": case, "outcome": f"{found} found"} | missed(found=found >= 15)
    features, sets, labels = load(folder, "cifar100-uniform-0.1")
    right = (
        PartialLabelClassifier()
        .fit(features[:250], sets[:250])
        .score(features[-2000:], labels[-2000:])
    )
    case = "a classifier on 250 rows of 100 classes"
    yield {"case": case, "outcome": f"{right:.1%} right"} | missed(right=right >= 0.1)


def leaks(folder: Path) -> Rows:
    """An MLP's scores, after training on the very sets, or on the true labels of other rows."""
    import torch

    def trained(features: Any, sets: Any, epochs: int, asked: Any) -> Any:
        torch.manual_seed(0)
        mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
        x, new = (torch.tensor((one - mean) / spread).float() for one in (features, asked))
        layers = (
            torch.nn.Linear(x.shape[1], 200),
            torch.nn.ReLU(),
            torch.nn.Linear(200, sets.shape[1]),
        )
        model, mask = torch.nn.Sequential(*layers), torch.tensor(sets).float().log()
        optimizer = torch.optim.Adam(model.parameters(), 2e-3)
        for rows in torch.cat([torch.randperm(len(x)) for _ in range(epochs)]).split(200):
            optimizer.zero_grad()
            (-(model(x[rows]).log_softmax(1) + mask[rows]).logsumexp(1).mean()).backward()
            optimizer.step()
        return model(new).detach().numpy()

    names = "cifar10-uniform-0.6", "cifar10-instance-dependent", "cifar100-hierarchical-0.5"
    for name in (*names, "cifar100-uniform-0.1", "fashion-uniform-0.7"):
        features, sets, labels = (part[:6000] for part in load(folder, name))
        own, others, truth = features[:2000], features[2000:], np.eye(sets.shape[1])[labels[2000:]]
        sets, labels = sets[:2000], labels[:2000]
        tables = {"no scores": None, "honest": trained(others, truth, 5, own)}
        tables |= {f"{n} epochs on the sets": trained(own, sets, n, own) for n in (3, 10, 50)}
        results = {kind: prune(own, sets, scores=table) for kind, table in tables.items()}
        found = {kind: scored(sets, one.candidates, labels) for kind, one in results.items()}
        cells = {
            kind: cell(found[kind]) + "*" * bool(one.estimate and one.estimate.leaks)
            for kind, one in results.items()
        }
        checks = missed(
            alpha=max(alpha for alpha, _ in found.values()) <= 1.5,
            honest="scores" in results["honest"].trust,
        )
        yield {"sets": name} | cells | checks


def hostile(folder: Path) -> Rows:
    def compared(case: str, plain: tuple[float, float], other: tuple[float, float]) -> Any:
        checks = missed(alpha=other[0] <= plain[0] + 0.2 + 1e-9, beta=other[1] >= plain[1] - 0.02)
        return {"case": case, "without": cell(plain), "with": cell(other)} | checks

    random, data = np.random.default_rng(0), np.load(folder / "cifar100-few.npz")
    features, labels = data["features"], data["labels"]
    for name in NAME_TARGETS:
        sets = data[name]
        plain = scored(sets, prune(features, sets).candidates, labels)
        kinds = {"shuffled": random.permutation(data["scores"]), "inverted": -data["scores"]}
        for kind, scores in kinds.items():
            kept = prune(features, sets, scores=scores).candidates
            yield compared(f"{name}, {kind} scores", plain, scored(sets, kept, labels))
    for crowd in islice(crowds(folder), 4):
        sets = crowd.counts > 0
        guesses = random.integers(sets.shape[1], size=(len(sets), 3))
        plain, other = (
            scored(sets, prune(crowd.features, sets, annotations=votes).candidates, crowd.labels)
            for votes in (crowd.annotations, np.c_[crowd.annotations, guesses])
        )
        yield compared(f"{crowd.name}, three random voters", plain, other)
        wider = prune(crowd.features, annotations=np.c_[crowd.annotations, guesses])
        other = scored(wider.original, wider.candidates, crowd.labels)
        # These are other sets, so there is no target.
        yield {"case": f"{crowd.name}, with their labels", "with": cell(other)} | missed()


def rules(folder: Path) -> Rows:
    for follow_features in (False, True):
        for has_features in (True, False):
            leads, majorities = [], []
            alphas: list[float] = []
            betas: list[float] = []
            for seed in range(100, 105):
                crowd = made_up_rules(folder, seed, follow_features, has_features)
                result = prune(crowd.features, annotations=crowd.annotations)
                majorities.append(crowd.majority())
                leads.append(crowd.accuracy(result.best_labels) - majorities[-1])
                alpha, beta = scored(result.original, result.candidates, crowd.labels)
                alphas, betas = [*alphas, alpha], [*betas, beta]
            yield {
                "rules fire": "by the features" if follow_features else "by the class",
                "features": "real" if has_features else "noise",
                "majority": f"{np.mean(majorities):.1f}",
                "our lead": f"{min(leads):+.1f} to {max(leads):+.1f}",
                "alpha": f"{min(alphas):.2f} to {max(alphas):.2f}",
                "beta": f"{np.mean(betas):.2f}",
            } | missed(lead=min(leads) >= -1)


def print_part(description: str, *functions: Callable[[Path], Rows]) -> int:
    """The table of the one that the command line names, and an exit status."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("part", nargs="?", choices=parts, default=next(iter(parts)))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = list(parts[options.part](options.data))
    print(tabulate(rows, "keys", "github", disable_numparse=True))
    return int(any(row["missed"] for row in rows))


if __name__ == "__main__":
    raise SystemExit(print_part(__doc__, names, voters, calibration, easy, leaks, hostile, rules))
