"""Read real images, and write them in the file layouts that the official repos load."""

import gzip
import pickle
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Split(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[Any]


def read_idx(folder: Path, name: str) -> Split:
    """The split "train" or "t10k" of the MNIST family's four .gz files."""
    images = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return Split(
        np.frombuffer(images, np.uint8).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8)
    )


def made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_idx(folder: Path, train: Split, test: Split) -> None:
    for name, (images, labels) in (("train", train), ("t10k", test)):
        header = struct.pack(">4i", 2051, *images.shape)
        (made(folder) / f"{name}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        header = struct.pack(">2i", 2049, len(labels))
        (folder / f"{name}-labels-idx1-ubyte").write_bytes(header + bytes(labels.tolist()))


def write_processed(root: Path, train: Split, test: Split) -> None:
    """The MNIST family as old releases of torchvision kept it."""
    import torch

    for name, split in (("training", train), ("test", test)):
        torch.save(tuple(map(torch.tensor, split)), made(root / "processed") / f"{name}.pt")


def write_cifar_batch(file: Path, split: Split, key: str = "labels") -> None:
    images, labels = split
    rows = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    file.write_bytes(pickle.dumps({"data": rows, key: labels.tolist()}))


def write_cifar10(root: Path, train: Split, test: Split) -> None:
    folder = made(root / "cifar-10-batches-py")
    images, labels = train
    for number, rows in enumerate(np.array_split(np.arange(len(labels)), 5), start=1):
        write_cifar_batch(folder / f"data_batch_{number}", Split(images[rows], labels[rows]))
    write_cifar_batch(folder / "test_batch", test)
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": list("abcdefghij")}))
