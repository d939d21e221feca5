"""Small data files in the layouts that the repos read.

The images are real: CIFAR-10 from CLSP_TEST_DATA and Fashion-MNIST from Debian's package. They
also fill the files of the other data sets, whose labels are then made up.
"""

import os
import pickle
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.layouts import (
    Split,
    made,
    read_idx,
    write_cifar10,
    write_cifar_batch,
    write_idx,
    write_processed,
)

from ..helpers import python

FASHION = Path(os.environ.get("CLSP_TEST_FASHION", "/usr/share/datasets/fashion-mnist"))


def balanced(images, labels, rows, classes=10):
    """`rows` images that cycle through the classes, repeated if there are too few."""
    members = [np.flatnonzero(labels == label) for label in range(10)]
    fewest = min(map(len, members))
    chosen = images[[members[i % 10][i // 10 % fewest] for i in range(rows)]]
    return Split(chosen, np.arange(rows) % classes)


@cache
def colour(rows, classes=10):
    data = np.load(Path(os.environ["CLSP_TEST_DATA"], "cifar10-images.npz"))
    return balanced(data["images"], data["labels"], rows, classes)


@cache
def grey(rows, split):
    if not FASHION.exists():
        pytest.skip("install dataset-fashion-mnist, or point CLSP_TEST_FASHION at its files")
    return balanced(*read_idx(FASHION, split), rows)


def idx_files(folder, rows=200):
    write_idx(folder, grey(rows, "train"), grey(50, "t10k"))


def processed_files(folder, rows=200):
    write_processed(folder, grey(rows, "train"), grey(50, "t10k"))


def cifar10(root, rows=60, test_rows=20):
    write_cifar10(root, colour(rows), colour(test_rows))


def cifar100(root, rows=300):
    folder = made(root / "cifar-100-python")
    write_cifar_batch(folder / "train", colour(rows, 100), "fine_labels")
    write_cifar_batch(folder / "test", colour(100, 100), "fine_labels")
    names = np.load(Path(os.environ["CLSP_TEST_DATA"], "cifar100.npz"))["classes"].tolist()
    # Protocol 2 of Python 2 read as text or as bytes, and the repos do both.
    meta = {"fine_label_names": names, b"fine_label_names": [name.encode() for name in names]}
    (folder / "meta").write_bytes(pickle.dumps(meta))


def thirteen_classes(folder, sizes, split):
    """Class folders of 48 x 40 photos: Fashion-MNIST's ten, and three of CIFAR-10."""
    clothes, things = grey(10 * max(sizes), split), colour(2000)
    for label, size in enumerate(sizes):
        images, labels = clothes if label < 10 else things
        own = images[labels == label % 10]
        for number, image in enumerate((own if split == "train" else own[::-1])[:size]):
            file = made(folder / f"class {'abcdefghijklm'[label]}") / f"{number}.png"
            Image.fromarray(image).resize((48, 40)).save(file)


def cub_pickles(folder):
    for name, rows in (("train", 5994), ("test", 5794)):
        images, labels = colour(rows, 200)
        sizes_vary = [image[: 24 + i % 8] for i, image in enumerate(images)]
        pair = pickle.dumps((sizes_vary, labels.tolist()))
        (made(folder / "processed") / f"{name}.pkl").write_bytes(pair)


def untrained_imagenet_weights(home):
    import torch
    import torchvision

    folder = made(home / ".cache/torch/hub/checkpoints")
    for name in ("resnet18-f37072fd.pth", "resnet18-5c106cde.pth"):
        torch.save(torchvision.models.resnet18().state_dict(), folder / name)


def svhn(root):
    import scipy.io

    for name, rows in (("train", 64), ("test", 20)):
        images, labels = colour(rows)
        contents = {"X": images.transpose(1, 2, 3, 0), "y": labels[:, None] + 1}
        scipy.io.savemat(made(root) / f"{name}_32x32.mat", contents)


def cub_folder(root, rows=220):
    folder = root / "CUB_200_2011"
    images, labels = colour(rows, 200)
    for row, image in enumerate(images):
        Image.fromarray(image).save(made(folder / "images") / f"{row}.png")
    columns = {
        "images": [f"{row}.png" for row in range(rows)],
        "image_class_labels": labels + 1,
        "train_test_split": (np.arange(rows) < rows - 10).astype(int),
    }
    for name, values in columns.items():
        (folder / f"{name}.txt").write_text("".join(f"{i} {v}\n" for i, v in enumerate(values)))


def sun397(root):
    """Its loader holds out 50 images of each class."""
    images, _ = colour(397 * 2)
    for label in range(397):
        folder = made(root / f"SUN397/a/scene{label}")
        for number in range(52):
            file = folder / f"sun_{number}.jpg"
            if number < 2:
                Image.fromarray(images[2 * label + number]).save(file)
            else:
                file.hardlink_to(folder / f"sun_{number % 2}.jpg")
    (root / "SUN397/ClassName.txt").write_text("".join(f"/a/scene{i}\n" for i in range(397)))


def real_mat(folder, name):
    source = {"Lost": "lost.mat"}.get(name, f"{name}.mat")
    shutil.copyfile(Path(os.environ["CLSP_TEST_DATA"], source), made(folder) / f"{name}.mat")


def plcifar10(root, rows=300):
    cifar10(root, rows)
    others = np.random.default_rng(0).integers(10, size=(rows, 3)).tolist()
    sets = {row: [[row % 10, *others[row][:2]], others[row][2:]] for row in range(rows)}
    (made(root / "plcifar10") / "plcifar10.pkl").write_bytes(pickle.dumps(sets))


def untrained_weights(repo, file, module, constructor):
    """Stands in for the network that a repo draws its candidates with."""
    made((repo / file).parent)
    script = (
        f"import torch; from {module} import *; torch.manual_seed(0); "
        f"torch.save({constructor}.state_dict(), {file!r})"
    )
    python(repo, "-B", "-c", script)


_SMALL_CLIP = """
import torch
from clip.model import CLIP

torch.manual_seed(0)
weights = torch.nn.Module()
for name, value in CLIP(64, 224, 1, 64, 32, 77, 49408, 64, 1, 1).state_dict().items():
    *parents, last = name.split(".")
    owner = weights
    for parent in parents:
        if not hasattr(owner, parent):
            owner.add_module(parent, torch.nn.Module())
        owner = getattr(owner, parent)
    owner.register_buffer(last, value)
torch.jit.script(weights).save("untrained-clip.pt")
"""


def untrained_clip(repo):
    """One layer of random weights, which the spy hands out in place of a download."""
    python(repo, "-B", "-c", _SMALL_CLIP)
