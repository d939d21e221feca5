"""Candidate sets as people make them, each kind drawn on real features where there are some."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import Data
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict


class Maker:
    """Each method draws one kind of sets."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.random = folder, np.random.default_rng(list(name.encode()))

    def rows(self, source: str, count: int) -> tuple[Any, Any, Any]:
        """Features, labels, and the labels as sets."""
        data = np.load(self.folder / f"{source}.npz")
        chosen = self.random.permutation(len(data["labels"]))[:count]
        labels = data["labels"][chosen].astype(int)
        return data["features"][chosen].astype(float), labels, _sets(labels[:, None])

    def opinions(self, features: Any, labels: Any, directions: int) -> Any:
        """The probabilities of a classifier that sees some random directions of the features."""
        seen = features @ self.random.normal(size=(features.shape[1], directions))
        seen = (seen - seen.mean(axis=0)) / seen.std(axis=0)
        model = LogisticRegression(C=0.1, max_iter=500)
        return cross_val_predict(model, seen, labels, cv=2, method="predict_proba")

    def by_class(self, source: str, count: int, rates: Any) -> Data:
        features, labels, truth = self.rows(source, count)
        return Data(features, truth | (self.random.random(truth.shape) < rates[labels]), labels)

    def grades(self, count: int, raters: int, blur: float, spread: float, pull: float = 0) -> Data:
        """Raters and features both see how an example looks, which is only near its grade."""
        normal, grades = self.random.normal, self.random.beta(2, 3, 2000) * count
        looks = grades + blur * normal(size=2000)
        seen = looks + blur * normal(size=2000)
        features = np.tanh(
            np.outer((seen - seen.mean()) / seen.std(), normal(size=10)) + normal(size=10)
        )
        features = np.c_[features + 0.1 * normal(size=features.shape), normal(size=(2000, 5))]
        guesses = looks[:, None] + pull * (count / 2 - looks[:, None])
        guesses = (guesses + spread * normal(size=(2000, raters))).clip(0, count - 0.01)
        return Data(features, _sets(np.c_[grades, guesses].astype(int)), grades.astype(int))

    def hard_left_wide(self, source: str, easy_share: float, width: int) -> Data:
        features, labels, truth = self.rows(source, 3000)
        opinions = self.opinions(features, labels, 80)
        is_hard = opinions[truth] <= np.quantile(opinions[truth], 1 - easy_share)
        return Data(features, truth | (_top(opinions, width) & is_hard[:, None]), labels)

    def strict_and_lenient_raters(self) -> Data:
        features, progress = load_diabetes(return_X_y=True)
        grades = 6 * progress.argsort().argsort() / len(progress)
        guesses = grades[:, None] + [-0.7, 0, 0.7] + 0.6 * self.random.normal(size=(len(grades), 3))
        return Data(
            features, _sets(np.c_[grades, guesses.clip(0, 5.9)].astype(int)), grades.astype(int)
        )

    def age_bands(self) -> Data:
        features, ages, truth = self.rows("ordinal", 1500)
        return Data(features, ages[:, None] // 5 == np.arange(truth.shape[1]) // 5, ages)

    def age_intervals(self) -> Data:
        features, ages, truth = self.rows("ordinal", 1500)
        below, above = self.random.poisson([[1], [4]], (2, len(ages)))[..., None]
        offsets = np.arange(truth.shape[1]) - ages[:, None]
        return Data(features, (-below <= offsets) & (offsets <= above), ages)

    def confusable_groups(self) -> Data:
        features, labels, truth = self.rows("fashion", 4000)
        groups = np.array([0, 1, 0, 3, 0, 5, 0, 5, 8, 5])  # tops, and shoes
        is_vague = self.random.random((len(labels), 1)) < 0.8
        return Data(features, truth | (is_vague & (groups[labels, None] == groups)), labels)

    def captions(self) -> Data:
        rates = 0.7 * (self.random.random((100, 100)) < 0.025)
        rates[:, self.random.permutation(100)[:3]] = [0.5, 0.3, 0.2]
        return self.by_class("cifar100", 6000, rates)

    def superclass_if_hard(self) -> Data:
        features, labels, truth = self.rows("cifar100", 6000)
        groups = np.load(self.folder / "cifar100.npz")["superclass"]
        is_hard = self.opinions(features, labels, 60).argmax(axis=1) != labels
        return Data(features, truth | (is_hard[:, None] & (groups[labels, None] == groups)), labels)

    def top_three(self) -> Data:
        features, labels, truth = self.rows("cifar10", 4000)
        return Data(features, truth | _top(self.opinions(features, labels, 30), 3), labels)

    def conformal(self) -> Data:
        features, labels, truth = self.rows("cifar10", 4000)
        opinions = self.opinions(features, labels, 15)
        sets = (opinions >= np.quantile(opinions[truth], 0.1)) | _top(opinions, 1)
        return Data(features, sets, labels)

    def chain(self) -> Data:
        rates = np.full((10, 10), 0.05)
        rates[6, 4] = rates[4, 2] = rates[2, 0] = 0.95  # shirt, coat, pullover, T-shirt
        return self.by_class("fashion", 4000, rates)

    def ticked_by_default(self) -> Data:
        rates = np.full((10, 10), 0.15)
        rates[:, 3] = 0.97
        return self.by_class("cifar10", 4000, rates)

    def bags(self) -> Data:
        features, labels, _ = self.rows("fashion", 3000)
        order = np.argsort(labels + 3 * self.random.normal(size=3000))  # related classes meet
        return Data(
            features[order], _sets(labels[order].reshape(-1, 3)).repeat(3, 0), labels[order]
        )

    def specialists(self) -> Data:
        features, labels, truth = self.rows("cifar10", 4000)
        known = (self.random.random((6, 10)) < 0.5)[self.random.integers(6, size=4000)]
        return Data(features, np.where(known[truth][:, None], truth, ~known), labels)

    def spammers(self) -> Data:
        features, labels, _ = self.rows("fashion", 4000)
        opinions = self.opinions(features, labels, 40).cumsum(axis=1)
        careful = (self.random.random((2, 4000, 1)) > opinions[:, :-1]).sum(axis=2).T
        spam = np.where(self.random.random(4000) < 0.7, 0, self.random.integers(10, size=4000))
        return Data(features, _sets(np.c_[careful, spam]), labels)

    def votes(self, source: str, key: str) -> Data:
        data = np.load(self.folder / f"{source}.npz")
        sets = (data[key][..., None] == np.arange(len(data["classes"]))).any(axis=1)
        return Data(data["features"], sets, data["labels"])


def _sets(labels: Any) -> Any:
    """From (n, voters) class numbers."""
    return np.eye(labels.max() + 1, dtype=bool)[labels].any(axis=1)


def _top(opinions: Any, count: int) -> Any:
    return opinions >= np.sort(opinions, axis=1)[:, [-count]]


Kinds = dict[str, Callable[[Maker], Data]]

# Kinds like these were in view when the constants were chosen.
KNOWN: Kinds = {
    "5 grades, 3 raters": lambda make: make.grades(5, 3, 0.35, 0.5),
    "5 grades, 3 raters who shun extremes": lambda make: make.grades(5, 3, 0.28, 0.6, 0.3),
    "10 grades, 5 raters": lambda make: make.grades(10, 5, 0.7, 1, 0.2),
    "20 grades, 4 raters": lambda make: make.grades(20, 4, 1.4, 1.5),
    "cifar10, the hardest 30% hold all classes": lambda m: m.hard_left_wide("cifar10", 0.7, 10),
    "fashion, the hardest half hold a model's top 3": lambda m: m.hard_left_wide("fashion", 0.5, 3),
}
# These were made afterwards.
FURTHER: Kinds = {
    "diabetes, a strict, a fair and a lenient rater": Maker.strict_and_lenient_raters,
    "ordinal, fixed bands of five years": Maker.age_bands,
    "ordinal, intervals that overshoot": Maker.age_intervals,
    "fashion, all tops or all shoes": Maker.confusable_groups,
    "cifar100, captions with context words": Maker.captions,
    "cifar100, the superclass if hard": Maker.superclass_if_hard,
    "cifar10, a model's top 3 and the truth": Maker.top_three,
    "cifar10, a model's 90% conformal sets": Maker.conformal,
    "fashion, a chain of one-way confusions": Maker.chain,
    "cifar10, a label ticked by default": Maker.ticked_by_default,
    "fashion, bags of three share their labels": Maker.bags,
    "cifar10, raters who know half the classes": Maker.specialists,
    "fashion, two voters and a spammer": Maker.spammers,
    "music, real votes": partial(Maker.votes, source="music", key="annotations"),
}
