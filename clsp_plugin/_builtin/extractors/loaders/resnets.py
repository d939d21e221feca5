"""ResNets that were trained on the data set itself, with labels or by SimCLR."""

from pathlib import Path

import torch
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet

from ..network import Network
from ..preprocessing import IMAGENET, RAW, Preprocessing, Statistics
from .checkpoints import Weights, count_blocks, load_strictly, read_weights, under, wrong_layout

_CIFAR: Statistics = ([0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010])
_VOC: Statistics = ([0.2554, 0.2243, 0.2070], [0.2414, 0.2207, 0.2104])
_HEADS = ("fc.", "linear.", "head.")


def _own_size(statistics: Statistics) -> Preprocessing:
    return Preprocessing([224], [224, 224], *statistics, "bilinear", keep_small=True)


_PREPROCESSING = {
    "cifar": _own_size(_CIFAR),
    "tiny-imagenet": _own_size(IMAGENET),
    "imagenet": Preprocessing([256], [224, 224], *IMAGENET, "bilinear"),
    "voc": Preprocessing([128], [128, 128], *_VOC, "bilinear", pad=True),
    "raw": _own_size(RAW),
}


def load_supervised(file: Path, chosen: str, named: str, size: int | None) -> Network:
    """`chosen` is the user's preprocessing, and `named` the one that the file's name suggests."""
    weights = read_weights(file)
    if "conv1.weight" not in weights:
        raise wrong_layout(file, weights, "resnet-s", "it has no conv1.weight")
    usual = named if _has_small_stem(weights) else "imagenet"
    steps = _PREPROCESSING[usual if chosen == "auto" else chosen]
    return Network(_resnet(weights, file), steps.at(size))


def load_simclr(file: Path, chosen: str, named: str, size: int | None) -> Network:
    weights = read_weights(file)
    # The paper's code normalises its input, and sthalles/SimCLR does not.
    if "enc.conv1.weight" in weights:
        prefix, usual = "enc.", named
    elif "backbone.conv1.weight" in weights:
        prefix, usual = "backbone.", "raw"
    else:
        raise wrong_layout(file, weights, "simclr", "it has no ResNet under enc. or backbone.")
    steps = _PREPROCESSING[usual if chosen == "auto" else chosen]
    return Network(_resnet(under(prefix, weights), file), steps.at(size))


def _has_small_stem(weights: Weights) -> bool:
    return weights["conv1.weight"].shape[-1] == 3


def _resnet(weights: Weights, file: Path) -> torch.nn.Module:
    """torchvision's ResNet of the checkpoint's depth and stem, up to the pooled features."""
    block = Bottleneck if "layer1.0.conv3.weight" in weights else BasicBlock
    model = ResNet(block, [count_blocks(f"layer{stage}.", weights) for stage in (1, 2, 3, 4)])
    model.fc = torch.nn.Identity()
    if _has_small_stem(weights):
        model.conv1 = torch.nn.Conv2d(3, 64, kernel_size=3, padding=1, bias=False)
        model.maxpool = torch.nn.Identity()
    body = {
        key.replace(".shortcut.", ".downsample."): value
        for key, value in weights.items()
        if not key.startswith(_HEADS)
    }
    load_strictly(model, body, file, "a standard ResNet of four stages")
    return model
