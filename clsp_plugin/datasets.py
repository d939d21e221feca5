"""The training images of the field's benchmarks, raw and in one form."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._core.errors import ClspError, is_network_error, suggest
from ._core.inputs import Ints, Mask, to_numpy

__all__ = ["LabelledImages", "load"]

_TORCHVISION = {
    "cifar10": "CIFAR10",
    "cifar100": "CIFAR100",
    "mnist": "MNIST",
    "fashion-mnist": "FashionMNIST",
    "kmnist": "KMNIST",
}
_NAMES = (*_TORCHVISION, "tiny-imagenet", "voc")


@dataclass(frozen=True, eq=False)
class LabelledImages:
    images: Any
    """A uint8 array, or a list of paths."""
    labels: Ints
    class_names: list[str]
    superclasses: Ints | None = None
    """Of each class, for CIFAR-100."""
    candidates: Mask | None = None
    """The real sets, for VOC."""


def load(
    name: str, root: str | os.PathLike[str] = "data", *, download: bool = False
) -> LabelledImages:
    """Load a data set from `root`, or any folder of class folders by its path.

    The names are cifar10, cifar100, mnist, fashion-mnist and kmnist, which torchvision can
    `download`; tiny-imagenet, unpacked as tiny-imagenet-200; and voc, the release of the RECORDS
    authors, with images_PLL.csv somewhere below `root`.
    """
    root = Path(root).expanduser()
    if name in _TORCHVISION:
        return _from_torchvision(name, root, download)
    if name == "tiny-imagenet":
        return _from_class_folders(root / "tiny-imagenet-200" / "train")
    if name == "voc":
        return _voc(root)
    if not Path(name).is_dir():
        raise ClspError(f"{name} is neither a data set nor a folder. {suggest(str(name), _NAMES)}")
    return _from_class_folders(Path(name))


def _from_torchvision(name: str, root: Path, download: bool) -> LabelledImages:
    import torchvision

    try:
        data = getattr(torchvision.datasets, _TORCHVISION[name])(str(root), download=download)
    except (RuntimeError, OSError) as error:
        fix = "Check its files" if download else "Let it download"
        # torchvision tries each mirror of the MNIST family, and then keeps only this text.
        if is_network_error(error) or "Error downloading" in str(error):
            fix = "Check your connection"
        raise ClspError(
            f"Cannot load {name} from {root} ({error}). {fix}, or name another root."
        ) from error
    labels, superclasses = to_numpy(data.targets).astype(np.int64), None
    if name == "cifar100":
        # torchvision has just checked this file's checksum and unpickled it, but drops these.
        with (root / data.base_folder / "train").open("rb") as file:
            superclasses = np.zeros(len(data.classes), np.int64)
            superclasses[labels] = pickle.load(file, encoding="latin1")["coarse_labels"]
    return LabelledImages(to_numpy(data.data), labels, list(data.classes), superclasses)


def _from_class_folders(folder: Path) -> LabelledImages:
    import torchvision

    try:
        data = torchvision.datasets.ImageFolder(str(folder))
    except OSError as error:
        raise ClspError(f"{folder} must hold a folder of images per class ({error}).") from error
    return LabelledImages([path for path, _ in data.samples], np.array(data.targets), data.classes)


def _voc(root: Path) -> LabelledImages:
    from ._formats.options import ReadOptions
    from ._formats.reading import read_source

    if not (tables := sorted(root.rglob("images_PLL.csv"))):
        raise ClspError(f"There is no images_PLL.csv below {root}. Unpack the VOC release there.")
    options = ReadOptions(
        images=tables[0].parent / "images", truth_in="label", separator="space", layout="sets"
    )
    source = read_source(tables[0], options)
    labels = np.asarray(source.true_labels)
    return LabelledImages(source.images, labels, source.classes.names, None, source.sets.dense())
