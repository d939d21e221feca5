"""The data of a made-up research repo that knows nothing of pruning."""

import torch
from sklearn.datasets import load_digits

TRAINING_ROWS = 1200


def load_all() -> tuple[torch.Tensor, torch.Tensor]:
    digits = load_digits()
    return torch.tensor(digits.images / 16).float(), torch.tensor(digits.target)


def load_partial(rate: float) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    images, labels = (part[:TRAINING_ROWS] for part in load_all())
    candidates = (torch.rand(len(labels), 10) < rate).float()
    candidates[torch.arange(len(labels)), labels] = 1
    return images, candidates, labels
