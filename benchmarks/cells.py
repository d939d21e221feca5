"""Take each command of `clsp cells` to its first optimiser step, on small stand-ins for the data.

    python benchmarks/cells.py CHECKOUTS DATA WORK --jobs 2

The stand-ins have the real data sets' layouts and classes, with CIFAR-10's images and made-up
labels. It resumes, and exits with 1 if any command fails.
"""

import argparse
import os
import pickle
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from layouts import Split, made, write_cifar10, write_cifar_batch
from PIL import Image

from clsp_plugin._apps.experiments.comparison.paper import RECIPES

HERE = Path(__file__).parent
CLASSES = {"cifar10": 10, "cifar100": 100, "tiny-imagenet": 200, "voc": 20}
VOC = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


def write_stand_ins(data: Path, root: Path) -> None:
    """Enough rows that the longest tail still fills a batch of 256."""
    images = np.load(data / "cifar10-images.npz")["images"]
    cifar100 = np.load(data / "cifar100.npz")

    def splits(classes: int, rows: int) -> tuple[Split, Split]:
        tested = max(classes, 20)
        labels = np.arange(rows) % classes
        return Split(images[:rows], labels), Split(images[-tested:], labels[:tested])

    write_cifar10(root, *splits(10, 1400))
    folder = made(root / "cifar-100-python")
    for name, split in zip(("train", "test"), splits(100, 1500), strict=True):
        write_cifar_batch(folder / name, split, "fine_labels")
        batch = pickle.loads((folder / name).read_bytes())
        batch["coarse_labels"] = cifar100["superclass"][split.labels].tolist()
        (folder / name).write_bytes(pickle.dumps(batch))
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": cifar100["classes"].tolist()}))
    write_tiny_imagenet(root / "tiny-imagenet-200", *splits(200, 600))
    write_voc(root / "VOC2017/PLL", *splits(20, 400))


def write_tiny_imagenet(folder: Path, train: Split, test: Split) -> None:
    for row, (image, label) in enumerate(zip(*train, strict=True)):
        file = made(folder / f"train/n{label:08}/images") / f"n{label:08}_{row}.JPEG"
        Image.fromarray(image).resize((64, 64)).convert("RGB" if row % 50 else "L").save(file)
        (file.parents[1] / f"n{label:08}_boxes.txt").write_text(f"{file.name}\t0\t0\t63\t63\n")
    lines = []
    for row, (image, label) in enumerate(zip(*test, strict=True)):
        for split in ("val", "test"):
            file = made(folder / split / "images") / f"{split}_{row}.JPEG"
            Image.fromarray(image).resize((64, 64)).save(file)
        lines.append(f"val_{row}.JPEG\tn{label:08}\t0\t0\t63\t63\n")
    (folder / "val/val_annotations.txt").write_text("".join(lines))
    (folder / "wnids.txt").write_text("".join(f"n{label:08}\n" for label in range(200)))


def write_voc(folder: Path, train: Split, test: Split) -> None:
    names = VOC.split()
    for split, table in ((train, "train_var/images_PLL.csv"), (test, "test/images_uniform.csv")):
        lines = ["name,label" + ",label set" * (split is train)]
        for row, (image, label) in enumerate(zip(*split, strict=True)):
            file = made((folder / table).parent / "images") / f"{row}.jpg"
            Image.fromarray(image).resize((40 + row % 30, 60)).save(file)
            others = " ".join(sorted({names[label], names[row * 7 % 20], "person"}))
            lines.append(f"{file.name},{names[label]}" + f",{others}" * (split is train))
        (folder / table).write_text("\n".join(lines) + "\n")


def first_step(line: str) -> bool:
    """Run a line as it is. The training ends at its first step, so the line itself then fails."""
    words = shlex.split(line)
    out, data = (words[words.index(flag) + 1] for flag in ("--out", "--data"))
    mark = Path(f"{out}.step")
    if not mark.exists():
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(HERE / "first_step"),
            "FIRST_STEP_FILE": str(mark),
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        }
        subprocess.run(line, shell=True, env=environment, capture_output=True)
    widths = mark.read_text().split() if mark.exists() else []
    is_right = str(CLASSES[data.partition(":")[0]]) in widths
    print("ok    " if is_right else "FAILED", Path(out).name, flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkouts", "data", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help="the commands that hold this text")
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    if not (work / "data").exists():
        write_stand_ins(arguments.data, work / "data")
    for recipe in RECIPES.values():
        if not (copy := work / "repos" / recipe.checkout).exists():
            shutil.copytree(arguments.checkouts / recipe.checkout, copy)
    listing = [sys.executable, "-m", "clsp_plugin", "cells", "repos"]
    lines = subprocess.check_output(listing, cwd=work, text=True).splitlines()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(first_step, [line for line in lines if arguments.only in line]))
    print(f"{sum(results)} of {len(results)} reached their first step. Logs are in {work}/cells.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
