"""The benchmark's fourteen cases with their targets, and generated ones beside them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
from scipy.sparse import csr_matrix
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression


class Data(NamedTuple):
    features: Any
    candidates: Any
    labels: Any


class Reference(NamedTuple):
    """Alpha is in percent."""

    k: int
    tau: float
    vote_alpha: float
    vote_beta: float
    most_alpha: float
    least_beta: float


REFERENCES = {
    "cifar10-uniform-0.4": Reference(150, 0.6, 1.63, 0.692, 0.6, 0.92),
    "cifar10-uniform-0.6": Reference(150, 0.6, 1.96, 0.647, 0.6, 0.88),
    "cifar10-label-dependent": Reference(50, 0.6, 3.71, 0.893, 0.6, 0.98),
    "cifar10-long-tailed": Reference(50, 0.2, 0.46, 0.241, 0.75, 0.88),
    "cifar10-instance-dependent": Reference(5, 0.2, 1.36, 0.258, 1.0, 0.60),
    "cifar10-crowd": Reference(5, 0.1, 1.59, 0.780, 1.0, 0.82),
    "cifar100-uniform-0.05": Reference(150, 0.6, 2.02, 0.629, 0.6, 0.91),
    "cifar100-uniform-0.1": Reference(150, 0.6, 2.53, 0.596, 0.6, 0.87),
    "cifar100-hierarchical-0.5": Reference(150, 0.6, 7.87, 0.818, 1.0, 0.65),
    "cifar100-long-tailed": Reference(50, 0.2, 0.72, 0.189, 1.0, 0.85),
    "cifar100-instance-dependent": Reference(5, 0.2, 1.18, 0.086, 1.5, 0.25),
    "fashion-uniform-0.7": Reference(150, 0.6, 4.42, 0.641, 1.0, 0.35),
    "lost": Reference(5, 0.1, 8.29, 0.503, 2.0, 0.50),
    "MSRCv2": Reference(5, 0.1, 11.04, 0.269, 2.5, 0.0),
}

# The highest alpha, in percent, and the lowest beta.
AMBIGUOUS = {
    "fashion-one-way": (1.25, 0.70),
    "cifar10-one-way": (1.0, 0.80),
    "fashion-easy-singletons": (1.25, 0.30),
    "ordinal-estimates": (1.5, 0.0),
    "cifar10-missing-0.1": (1.0, 0.88),
    "cifar10-missing-0.3": (1.0, 0.85),
    "cifar100-missing-0.2": (1.0, 0.85),
}


def missed(**checks: bool) -> dict[str, str]:
    """A table's cell that names the checks that failed."""
    return {"missed": ", ".join(name for name, holds in checks.items() if not holds)}


def load(folder: Path, name: str, *, standardize: bool = False) -> Data:
    """`standardize` applies to the .mat files only, as the reference figures for vote need."""
    if (folder / f"{name}.mat").exists():
        mat = scipy.io.loadmat(folder / f"{name}.mat")
        features = mat["data"]
        if standardize:
            features = (features - features.mean(axis=0)) / features.std(axis=0)
        sets, truth = (csr_matrix(mat[key]).T.toarray() for key in ("partial_target", "target"))
        return Data(features, sets > 0, truth.argmax(axis=1))
    data = np.load(folder / f"{name.partition('-')[0]}.npz")
    case = np.load(folder / "cases" / f"{name}.npz")
    rows = case.get("rows", slice(None))
    return Data(data["features"][rows], case["candidates"], data["labels"][rows])


# Source, rows, noise, its strength, and what is wrong besides.
GENERATED = [
    "cifar10 200 uniform 0.3",
    "cifar10 400 instance 20",
    "cifar10 1500 uniform 0.7",
    "cifar10 8000 uniform 0.8",
    "cifar10 3000 uniform 0.4 weak",
    "cifar10 3000 uniform 0.5 missing",
    "cifar10 3000 uniform 0.4 random",
    "cifar10 3000 uniform 0.4 duplicates",
    "cifar10 6000 instance 50",
    "cifar10 6000 instance 5 weak",
    "cifar10 3000 pairs 0.8",
    "cifar10 3000 pairs 1.0",
    "cifar10 3000 popular 0.9",
    "cifar10 3000 context 0.7",
    "cifar100 1000 uniform 0.05",
    "cifar100 8000 uniform 0.2",
    "cifar100 8000 instance 60",
    "cifar100 8000 next 0.5",
    "fashion 1200 uniform 0.5 scales",
    "fashion 3000 instance 8",
    "fashion 3000 pairs 0.7",
    "fashion 3000 popular 0.7",
    "digits 1797 uniform 0.5",
    "digits 1797 context 0.9",
    "wine 178 uniform 0.5",
    "cancer 569 uniform 0.6",
]


def generate(folder: Path, description: str, seed: int = 1) -> Data:
    source, rows, noise, strength, *faults = description.split()
    random = np.random.default_rng([seed, *description.encode()])
    loaders = {"digits": load_digits, "wine": load_wine, "cancer": load_breast_cancer}
    if source in loaders:
        features, labels = loaders[source](return_X_y=True)
    else:
        features, labels = (
            np.load(folder / f"{source}.npz")[key] for key in ("features", "labels")
        )
    chosen = random.permutation(len(labels))[: int(rows)]
    if "duplicates" in faults:
        chosen = np.resize(chosen[: len(chosen) // 3], len(chosen))
    features, labels = features[chosen].astype(float), labels[chosen].astype(int)
    truth = np.eye(labels.max() + 1, dtype=bool)[labels]
    rates = _false_rates(noise, float(strength), features, truth, random)
    candidates = truth | (random.random(truth.shape) < rates)
    if "missing" in faults:
        robbed = (random.random(len(labels)) < 0.1) & (candidates.sum(axis=1) > 1)
        candidates[robbed] &= ~truth[robbed]
    if "weak" in faults:
        features = features @ random.normal(size=(features.shape[1], 20))
    if "random" in faults:
        features = random.normal(size=features.shape)
    if "scales" in faults:
        features = (features + 1000) * 10 ** random.uniform(-4, 4, features.shape[1])
    return Data(features, candidates, labels)


def _false_rates(noise: str, strength: float, features: Any, truth: Any, random: Any) -> Any:
    rows, classes = truth.shape
    if noise == "uniform":
        return strength
    if noise == "next":
        return strength * np.roll(truth, 1, axis=1)
    if noise == "pairs":
        return strength * truth[:, np.arange(classes) ^ 1] + 0.1
    if noise == "popular":  # a few labels are candidates nearly everywhere
        return strength * 0.6 ** random.permutation(classes)
    centered = features - features.mean(axis=0)
    if noise == "context":  # small clusters share their false candidates
        cluster = (centered @ centered[: rows // 40].T).argmax(axis=1)
        return strength * (random.random((rows // 40, classes)) < 1.5 / classes)[cluster]
    # The mistakes of a classifier that sees `strength` random directions of these very features.
    seen = centered @ random.normal(size=(features.shape[1], int(strength)))
    seen /= seen.std(axis=0)
    model = LogisticRegression(C=0.03).fit(seen, truth.argmax(axis=1))
    mistakes = model.predict_proba(seen) * ~truth
    return 4 / classes * mistakes / mistakes.mean(axis=1, keepdims=True)
