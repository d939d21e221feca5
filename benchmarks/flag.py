"""Time what the flag adds to a repeated run on 50,000 images. Exits with 1 from 5 seconds on.

python benchmarks/flag.py DATA

The script is the tests' small stand-in for PiCO. Its images are noise, and the cache is given
CIFAR-100's real features for them: a repeated run loads no model, so it cannot tell.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cases import load

from clsp_plugin._builtin.extractors.options import DEFAULT_EXTRACTOR
from clsp_plugin._builtin.extractors.store import FeatureStore, Known
from clsp_plugin._core.registry import installed
from clsp_plugin._data.extractor import Origin
from clsp_plugin._data.images import Images

HOST = Path(__file__).resolve().parent.parent / "tests/hosts/pico"
LIMIT_SECONDS = 5
ROUNDS = 5

SCRIPT = """
import time, torch, torchvision
from utils.cifar10 import load_cifar10

_, matrix, _, _ = load_cifar10(partial_rate=0.1, batch_size=256)
# What the search for stale copies has to look through.
model, confidence, logits = torchvision.models.resnet50(), matrix / 2, torch.randn(matrix.shape)
paths = [(f"{row}.png", row % 100) for row in range(len(matrix))]
started = time.perf_counter()
(matrix * torch.ones(1, requires_grad=True)).sum().backward()
open("first-step.txt", "w").write(str(time.perf_counter() - started))
"""
DATA_MODULE = """
import numpy, torch

def examples(rate):
    data = numpy.load("data.npz")
    return data["images"], torch.tensor(data["sets"]).float(), torch.tensor(data["labels"])
"""


def prepare(data_folder: Path, repo: Path) -> None:
    shutil.copytree(HOST, repo)
    (repo / "short.py").write_text(SCRIPT)
    (repo / "toy.py").write_text(DATA_MODULE)
    features, sets, labels = load(data_folder, "cifar100-uniform-0.1")
    images = np.random.default_rng(0).integers(256, size=(len(sets), 32, 32, 3), dtype=np.uint8)
    np.savez(repo / "data.npz", images=images, sets=sets, labels=labels.astype(int))
    store = FeatureStore(installed().extractor(DEFAULT_EXTRACTOR).identity)
    store.add(Known(probe=np.ones(1)), Images(images).keys, features.astype(np.float32), Origin())


def seconds(repo: Path, *flags: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "short.py", *flags], cwd=repo, check=True, capture_output=True)
    return time.perf_counter() - started


def main(data_folder: Path) -> int:
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["CLSP_CACHE_DIR"] = str(Path(temporary, "cache"))
        prepare(data_folder, repo := Path(temporary, "repo"))
        first = seconds(repo, "--clsp")
        pairs = [(seconds(repo), seconds(repo, "--clsp")) for _ in range(ROUNDS)]
        first_step = float((repo / "first-step.txt").read_text())
    bare, repeated = map(statistics.median, zip(*pairs, strict=True))
    print(f"The script alone takes {bare:.1f} s. With its features cached, the flag adds")
    print(f"{first - bare:.1f} s the first time, and {repeated - bare:.1f} s from then on.")
    print(f"The first step, with the search for stale copies, takes {first_step:.2f} s.")
    return int(repeated - bare >= LIMIT_SECONDS or first_step >= 1)


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
