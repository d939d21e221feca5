"""Train a small MLP on the shared feature cases. Exits with 1 if a target is missed.

python benchmarks/mlp.py DATA [PART] [--seeds N]

In the part `weaker` the host sees a random projection of the features that we prune with. In
`stronger` the roles are exchanged, and in `same` both see the same. `penalizing` is `stronger` with
a loss like CRDPLL's, and the flatter weights that the flag gives it.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from cases import load
from tabulate import tabulate
from torch import nn

from clsp_plugin import ClspWarning, prune
from clsp_plugin._host.soft import flattened

CIFAR = [
    "cifar10-uniform-0.6",
    "cifar10-instance-dependent",
    "cifar10-long-tailed",
    "cifar100-uniform-0.1",
    "cifar100-hierarchical-0.5",
    "cifar100-instance-dependent",
    "cifar100-long-tailed",
]
PARTS = {
    "weaker": CIFAR,
    "stronger": CIFAR,
    "same": ["fashion-uniform-0.7", "lost", "MSRCv2"],
    "penalizing": CIFAR,
}
# By the number of classes.
ROWS, PROJECTED = {10: 5000, 100: 10_000}, {10: 32, 100: 64}
TEST_ROWS = 5000
HIDDEN, EPOCHS, BATCH = 128, 20, 128
LEAST_CLOSED, MOST_BEHIND = 0.85, 0.5


class Task(NamedTuple):
    ours: Any
    """The features that we prune with."""
    hosts: Any
    candidates: Any
    labels: Any
    test: Any
    test_labels: Any
    rate: float
    decay: float
    penalizes: bool


def task_of(folder: Path, part: str, name: str, seed: int) -> Task:
    """The seed draws the split and the projection."""
    random, (features, sets, labels) = np.random.default_rng(seed), load(folder, name)
    order, classes = random.permutation(len(labels)), sets.shape[1]
    train, rest = np.split(order, [len(order) * 4 // 5 if part == "same" else ROWS[classes]])
    test, test_labels = features[rest[:TEST_ROWS]], labels[rest[:TEST_ROWS]]
    if "long-tailed" in name:
        test, test_labels = balanced_test_set(folder, name, train)
    ours = hosts = features[train].astype(np.float32)
    if part != "same":
        projection = random.normal(size=(ours.shape[1], PROJECTED[classes])).astype(np.float32)
        if part == "weaker":
            hosts, test = hosts @ projection, test @ projection
        else:
            ours = ours @ projection
    mean, spread = hosts.mean(axis=0), hosts.std(axis=0) + 1e-6
    hosts, test = (hosts - mean) / spread, (test - mean) / spread
    # On all 384 features the MLP needs more decay, or it would learn its false candidates by heart.
    rate, decay = (1e-3, 0.1 / classes) if part in ("stronger", "penalizing") else (3e-3, 1e-4)
    return Task(
        ours,
        hosts,
        sets[train],
        labels[train],
        test,
        test_labels,
        rate,
        decay,
        part == "penalizing",
    )


def balanced_test_set(folder: Path, name: str, train: Any) -> tuple[Any, Any]:
    """Equally many of each class, from the rows that are not trained on."""
    whole = dict(np.load(folder / f"{name.partition('-')[0]}.npz"))
    labels, rows = whole["labels"], np.load(folder / "cases" / f"{name}.npz")["rows"]
    unused = np.delete(np.arange(len(labels)), rows[train])
    pools = [unused[labels[unused] == label] for label in np.unique(labels)]
    count = min(TEST_ROWS // len(pools), *map(len, pools))
    test = np.concatenate([pool[:count] for pool in pools])
    return whole["features"][test], labels[test]


def accuracy(task: Task, handed: Any, seed: int) -> float:
    """Under the risk-consistent loss, which multiplies its confidences by the matrix."""
    torch.manual_seed(seed)
    x, test, matrix = (torch.tensor(a).float() for a in (task.hosts, task.test, handed))
    confidence = matrix / matrix.sum(1, keepdim=True)
    model = nn.Sequential(
        nn.Linear(x.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, matrix.shape[1])
    )
    optimizer = torch.optim.Adam(model.parameters(), task.rate, weight_decay=task.decay, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for epoch in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH):
            scores = model(x[rows]).log_softmax(1)
            loss = -(confidence[rows] * scores).sum(1).mean()
            if task.penalizes:
                against = (1.0000001 - scores.exp()).log() * (1 - matrix[rows])
                loss = 3 * min(2 * epoch / EPOCHS, 1) * loss - against.sum(1).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            confidence[rows] = (scores.detach() + matrix[rows].log()).softmax(1)
        schedule.step()
    with torch.no_grad():
        return 100 * float(np.mean(model(test).argmax(1).numpy() == task.test_labels))


def arms_of(task: Task, part: str, seed: int) -> dict[str, float]:
    result, truth = prune(task.ours, task.candidates), np.eye(task.candidates.shape[1])[task.labels]
    weights = flattened(result.soft_candidates) if task.penalizes else result.soft_candidates
    found = {
        "none": accuracy(task, task.candidates, seed),
        "mask": accuracy(task, result.candidates, seed),
        "weights": accuracy(task, weights, seed),
        "truth": accuracy(task, truth, seed),
    }
    if part in ("weaker", "stronger"):
        bolder = prune(task.ours, task.candidates, max_error=0.02)
        found["mask, 2%"] = accuracy(task, bolder.candidates, seed)
    return found


def run_part(folder: Path, part: str, seeds: int) -> bool:
    """Prints its table, with every run, and says whether its target holds."""
    rows, closed, behind = [], [], []
    for name in PARTS[part]:
        runs = [arms_of(task_of(folder, part, name, seed), part, seed) for seed in range(seeds)]
        arms = {arm: np.array([run[arm] for run in runs]) for arm in runs[0]}
        gain, gap = (np.mean(arms[arm] - arms["none"]) for arm in ("weights", "truth"))
        cells = {arm: ", ".join(f"{one:.1f}" for one in values) for arm, values in arms.items()}
        rows.append({"Case": name} | cells | {"Gain": f"{gain:+.1f} ({gain / gap:.0%})"})
        closed.append(gain / gap)
        behind.append(-gain)
    print(f"{part}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}\n")
    print(
        f"Weights close {np.mean(closed):.0%} of the gap, and gain {-max(behind):+.2f} at least.\n"
    )
    is_safe = max(behind) <= MOST_BEHIND
    return is_safe and (part != "weaker" or np.mean(closed) >= LEAST_CLOSED)


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", ClspWarning)
    parts = [options.part] if options.part else PARTS
    holds = [run_part(options.data, part, options.seeds) for part in parts]
    return int(not all(holds))


if __name__ == "__main__":
    raise SystemExit(main())
