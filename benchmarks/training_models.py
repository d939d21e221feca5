"""The two models that the training benchmark fits itself."""

import importlib
import sys
from pathlib import Path
from typing import Any

import torch
from layouts import Split
from numpy.typing import NDArray
from training_cases import Generator

PROBE_DECAY = 0.01


def linear_probe(features: NDArray[Any], sets: NDArray[Any], test: NDArray[Any]) -> NDArray[Any]:
    """Classes for `test`, from a softmax regression that maximises the probability of each set."""
    mean, std = features.mean(axis=0), features.std(axis=0)
    inputs, allowed = torch.tensor((features - mean) / std), torch.tensor(sets)
    weights = torch.zeros(inputs.shape[1], allowed.shape[1], requires_grad=True)
    bias = torch.zeros(allowed.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=200, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        scores = (inputs @ weights + bias).log_softmax(1).masked_fill(~allowed, -torch.inf)
        loss = PROBE_DECAY / 2 * weights.square().sum() - scores.logsumexp(1).mean()
        loss.backward()
        return loss

    optimizer.step(objective)
    return (torch.tensor((test - mean) / std) @ weights + bias).argmax(1).numpy()


def train_generator(generator: Generator, checkout: Path, train: Split, file: Path) -> None:
    """Stands in for weights that a repo does not ship. The network's class is the repo's own."""
    sys.path.insert(0, str(checkout))
    sys.dont_write_bytecode = True
    torch.manual_seed(0)
    constructor = getattr(importlib.import_module(generator.module), generator.constructor)
    network = constructor(*generator.arguments)
    images = (torch.tensor(train.images).flatten(1) - generator.mean) / generator.std
    labels = torch.tensor(train.labels)
    optimizer = torch.optim.Adam(network.parameters())
    for _ in range(generator.epochs):
        for rows in torch.randperm(len(labels)).split(100):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(images[rows]), labels[rows]).backward()
            optimizer.step()
    torch.save(network.state_dict(), file)
