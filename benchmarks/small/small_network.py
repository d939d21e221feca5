"""Three convolutions that turn 32 x 32 pixels into 512 features, as many as ResNet-18 has."""

from itertools import pairwise

import torch
from torch import nn

WIDTHS = (3, 16, 32, 32)
FEATURES = 4 * 4 * WIDTHS[-1]


def encoder() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise(WIDTHS):
        convolution = nn.Conv2d(before, after, 3, stride=2, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    network = nn.Sequential(*layers, nn.Flatten())
    return network.to(memory_format=torch.channels_last)


def classifier(classes: int) -> nn.Module:
    return nn.Sequential(encoder(), nn.Linear(FEATURES, classes))
