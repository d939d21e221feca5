"""What the features alone achieve, for comparison with the trained repos."""

from typing import Any

import torch
from numpy.typing import NDArray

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
