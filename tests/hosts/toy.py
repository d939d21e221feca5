"""The data and the training that the small hosts share."""

import json
import random
from pathlib import Path

import numpy as np
import torch

ROWS, CLASSES = 120, 6


def examples(rate=0.5):
    """Fixed images with a pattern per class, and sets drawn from numpy's global generator."""
    fixed = np.random.RandomState(0)
    labels = np.arange(ROWS) % CLASSES
    patterns = fixed.randint(0, 200, (CLASSES, 8, 8, 3))
    images = (patterns[labels] + fixed.randint(0, 56, (ROWS, 8, 8, 3))).astype(np.uint8)
    sets = np.random.rand(ROWS, CLASSES) < rate
    sets[np.arange(ROWS), labels] = True
    return images, torch.tensor(sets).float(), torch.tensor(labels)


def train(*matrices, **facts):
    """Fit logits to the first matrix, and write down what was seen."""
    targets = torch.as_tensor(matrices[0]).float()
    logits = torch.randn(targets.shape, requires_grad=True)
    losses = []
    for _ in range(3):
        loss = -(targets * logits.log_softmax(dim=1)).sum(dim=1).mean()
        loss.backward()
        logits.data -= logits.grad
        losses.append(loss.item())
    facts |= {
        "matrices": [matrix.tolist() for matrix in matrices],
        "types": [str(matrix.dtype) for matrix in matrices],
        "losses": losses,
        "draws": [random.random(), np.random.rand(), torch.rand(1).item()],
    }
    Path("trained.json").write_text(json.dumps(facts))
    return losses
