"""Measure what class names and voters add, beside their rivals. Exits with 1 on a missed target.

python benchmarks/evidence.py DATA [names | voters | hostile | rules]

The part `voters` needs `pip install crowd-kit cleanlab`, and downloads MiniLM.
"""

import argparse
import csv
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cases import missed
from tabulate import tabulate

from clsp_plugin import PartialLabelDataset, evaluate, prune
from clsp_plugin._core.dataset import Context

Rows = Iterator[dict[str, Any]]

# The highest alpha, in percent, and the lowest beta.
NAME_TARGETS = {"uniform": (0.75, 0.92), "hierarchical": (1.0, 0.70), "instance": (1.25, 0.78)}


class Crowd(NamedTuple):
    name: str
    features: Any
    annotations: Any
    labels: Any
    """-1 where unknown."""
    target: float = 0

    @property
    def counts(self) -> Any:
        return (self.annotations[:, :, None] == np.arange(self.annotations.max() + 1)).sum(axis=1)

    def accuracy(self, guesses: Any) -> float:
        return 100 * float(np.mean((guesses == self.labels)[self.labels >= 0]))

    def majority(self) -> float:
        """A tie counts by its share."""
        tops = self.counts == self.counts.max(axis=1, keepdims=True)
        shares = tops[np.arange(len(tops)), self.labels] / tops.sum(axis=1)
        return 100 * float(shares[self.labels >= 0].mean())


def crowds(folder: Path) -> Iterator[Crowd]:
    music, weather = np.load(folder / "music.npz"), np.load(folder / "weather.npz")
    yield Crowd("Music", music["features"], music["annotations"], music["labels"], 79.5)
    features, labels = weather["features"], weather["labels"]
    yield Crowd("Weather, 20 votes", features, weather["annotations"], labels, 95.5)
    yield Crowd("Weather, three votes", features, weather["three_annotations"], labels, 79.5)
    with (folder / "ag-news.csv").open(encoding="utf-8", newline="") as file:
        news = list(csv.DictReader(file))
    numbers = {"": -1} | {name: n for n, name in enumerate(sorted({r["vote1"] for r in news}))}
    votes = np.array([[numbers[row[f"vote{n}"]] for n in (1, 2, 3)] for row in news])
    texts = PartialLabelDataset(
        votes[:, :1].tolist(), context=Context(texts=[r["text"] for r in news])
    )
    yield Crowd("AG News", texts.features, votes, np.array([numbers[r["gold"]] for r in news]), 85)


def scored(sets: Any, pruned: Any, labels: Any) -> tuple[float, float]:
    """Alpha in percent, on the rows that have a label, and beta."""
    known = labels >= 0
    alpha = evaluate(sets[known], pruned[known], labels[known]).alpha
    return 100 * alpha, evaluate(sets, pruned, labels.clip(min=0)).beta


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
        sets = crowd.counts > 0
        result = prune(crowd.features, annotations=crowd.annotations)
        by_counts = prune(crowd.features, counts=crowd.counts).best_labels
        accuracies = {
            "majority": crowd.majority(),
            "crowd-kit": crowd.accuracy(dawid_skene(crowd)),
            "cleanlab": crowd.accuracy(crowdlab(crowd)),
            "sets only": crowd.accuracy(prune(crowd.features, sets).best_labels),
            "counts": crowd.accuracy(by_counts),
            "annotations": (ours := crowd.accuracy(result.best_labels)),
            "target": crowd.target,
        }
        yield (
            {"data": crowd.name}
            | {name: f"{value:.1f}" for name, value in accuracies.items()}
            | {"alpha / beta": cell(scored(sets, result.candidates, crowd.labels))}
            | missed(accuracy=ours >= crowd.target)
        )


def dawid_skene(crowd: Crowd) -> Any:
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    rows, workers = np.nonzero(crowd.annotations >= 0)
    votes = pd.DataFrame(
        {"task": rows, "worker": workers, "label": crowd.annotations[rows, workers]}
    )
    return DawidSkene(n_iter=100).fit_predict(votes).sort_index().to_numpy()


def crowdlab(crowd: Crowd) -> Any:
    """With the held-out probabilities of a logistic regression on the majority's labels."""
    from cleanlab import multiannotator
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import scale

    votes = np.where(crowd.annotations >= 0, crowd.annotations, np.nan)
    votes = votes[:, (crowd.annotations >= 0).any(axis=0)]
    predicted = cross_val_predict(
        LogisticRegression(C=0.01, max_iter=1000),
        scale(crowd.features.astype(float)),
        multiannotator.get_majority_vote_label(votes),
        cv=5,
        method="predict_proba",
    )
    found = multiannotator.get_label_quality_multiannotator(votes, predicted, verbose=False)
    return found["label_quality"]["consensus_label"].to_numpy()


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
    for crowd in crowds(folder):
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


def made_up_rules(folder: Path, seed: int, follow_features: bool, has_features: bool) -> Crowd:
    """Three rules for each class of Fashion-MNIST, and up to three copies of four of them."""
    random, data = np.random.default_rng(seed), np.load(folder / "fashion.npz")
    features, labels = data["features"][:2000].astype(float), data["labels"][:2000]
    columns = []
    for label in np.arange(30) // 3:
        if follow_features:
            center = features[random.choice(np.flatnonzero(labels == label), 8)].mean(axis=0)
            far = np.square(features - center).sum(axis=1) * random.lognormal(0, 0.25, 2000)
            fires = far < np.quantile(far, random.uniform(0.04, 0.12))
        else:
            rates = random.uniform(0.3, 0.7), random.uniform(0.01, 0.05)
            fires = random.random(2000) < np.where(labels == label, *rates)
        columns.append(np.where(fires, label, -1))
    for original in random.choice(30, 4, replace=False):
        for _ in range(random.integers(1, 4)):
            columns.append(np.where(random.random(2000) < 0.03, -1, columns[original]))
    votes = np.stack(columns, axis=1)
    features = features if has_features else random.normal(size=(2000, 20))
    rows = (votes >= 0).any(axis=1)
    return Crowd("", features[rows], votes[rows], labels[rows])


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
    raise SystemExit(print_part(__doc__, names, voters, hostile, rules))
