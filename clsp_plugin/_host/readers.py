"""Feed torchvision's CIFAR and MNIST classes, and repos' copies of them, other images.

Each gets files in its own format, so that its constructor runs as it always does.
"""

import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

TORCHVISION = ("torchvision.datasets.cifar:CIFAR10", "torchvision.datasets.mnist:MNIST")

_CHECKS = ("download", "_check_integrity", "_check_exists", "_check_legacy_exist", "_load_meta")


def shape_of(reader: Any) -> tuple[int, ...]:
    return (32, 32, 3) if hasattr(reader, "train_list") else (28, 28)


def construct_from(reader: Any, construct: Callable[[], None], train: Any, test: Any) -> None:
    """`train` and `test` are pairs of images and labels."""
    with tempfile.TemporaryDirectory(prefix="clsp-") as folder:
        # The readers join these to their root, which an absolute path overrides.
        files = str(Path(folder, "train")), str(Path(folder, "test"))
        is_cifar = len(shape_of(reader)) == 3
        for file, (images, labels) in zip(files, (train, test), strict=True):
            (_write_cifar if is_cifar else _write_mnist)(Path(file), images, labels)
        overrides: dict[str, Any] = dict.fromkeys(_CHECKS, lambda: True)
        overrides |= {"train_list": [(files[0], None)], "test_list": [(files[1], None)]}
        overrides |= {"training_file": files[0], "test_file": files[1]}
        vars(reader).update(overrides)
        try:
            construct()
        finally:
            for name in overrides:  # a loader's workers get the reader as a pickle
                vars(reader).pop(name, None)


def _write_cifar(file: Path, images: Any, labels: Any) -> None:
    rows = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    file.write_bytes(pickle.dumps({"data": rows, "labels": labels.tolist()}))


def _write_mnist(file: Path, images: Any, labels: Any) -> None:
    import torch

    torch.save((torch.tensor(images), torch.tensor(labels)), file)


def held_by(reader: Any) -> tuple[Any, Any]:
    """The images and labels of a constructed reader of training data."""
    from .._core.inputs import to_numpy

    names = ("data", "targets") if "data" in vars(reader) else ("train_data", "train_labels")
    return to_numpy(vars(reader)[names[0]]), to_numpy(vars(reader)[names[1]])
