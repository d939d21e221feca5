"""The cells of the paper's accuracy tables, and how each method's repo is run for one."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

REAL = "real"


class Cell(NamedTuple):
    data: str
    sets: str
    """As --clsp-sets spells them, or "real"."""
    method: str


class Recipe(NamedTuple):
    checkout: str
    command: str
    """From the repo's instructions for CIFAR. `dataset` is what the data stands in for."""
    mark: str = ""
    """What a command must hold to run this method, where the repo has several."""
    many_classes: str = ""
    """Further arguments, for a hundred classes or more."""


_ONE_GPU = "--world-size 1 --rank 0 --dist-url {meeting} --multiprocessing-distributed"
_COSINE = "--lr 0.01 --wd 1e-3 --cosine --seed 123"

RECIPES = {
    "CC": Recipe("RCCC", "main.py -ds cifar10 -mo densenet -lo cc -lr 1e-3 -wd 1e-3", "-lo cc"),
    "PRODEN": Recipe("PRODEN", "main.py -ds cifar10 -model resnet -lr 0.05 -wd 1e-3"),
    "LWS": Recipe(
        "LW-loss-for-partial-label",
        "main-cv_sgd_best.py -ds cifar10 -mo cnn -lo lws -lw 1 -lr 0.05 -wd 0.001",
        "-lo lws",
    ),
    "CAVL": Recipe("CAVL", "main.py -ds cifar10 -mo resnet"),
    "PiCO": Recipe(
        "PiCO",
        f"train.py --dataset {{dataset}} --prot_start 1 --epochs 800 {_COSINE} {_ONE_GPU}",
        "train.py",
    ),
    "CRDPLL": Recipe("PLCR", "main.py --dataset {dataset} --model widenet"),
    "ABLE": Recipe(
        "ABLE", f"main.py --dataset cifar10 --temperature 0.1 -b 64 --epochs 500 {_COSINE}"
    ),
    "IDGP": Recipe(
        "idgp",
        "main_idgp_benchmark.py --ds {dataset} --mo resnet",
        many_classes="--T_1 9.96 --T_2 8.32 --alpha 100 --beta 0.01 --theta 0.1 --warm_up 5 "
        "--lr 0.001 --wd 0.001",
    ),
    "POP": Recipe("POP", "main.py -dt benchmark -ds {dataset}"),
    "SoLar": Recipe(
        "SoLar",
        "train.py --dataset {dataset} --est_epochs 100 --rho_range 0.2,0.6 --gamma 0.1,0.01",
        many_classes="--est_epochs 20 --rho_range 0.2,0.5 --gamma 0.05,0.01",
    ),
    "RECORDS": Recipe(
        "RECORDS-LTPLL",
        f"train.py --dataset {{dataset}}_im --records --upd_start 1 --epochs 800 {_COSINE} "
        "--world_size 1 --rank 0 --dist_url {meeting} --multiprocessing_distributed",
        "--records",
    ),
}


@cache
def published() -> dict[Cell, tuple[float, float]]:
    """Test accuracy in percent, before and after the paper's rule on BLIP-2 features."""
    with Path(__file__).with_name("published.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    pairs = {Cell(r["data"], r["sets"], name): r[name].split() for r in rows for name in RECIPES}
    return {cell: (float(pair[0]), float(pair[1])) for cell, pair in pairs.items() if pair}


def method_of(adapter: str, command: list[str]) -> str:
    """The paper's name for what a command trains, or else the adapter's."""
    for name, recipe in RECIPES.items():
        if name.lower() == adapter and recipe.mark in " ".join(command).replace("=", " "):
            return name
    return adapter


def table_of(data: str, sets: str) -> str:
    """The title of the table that a setting belongs in."""
    if data in ("cifar10", "cifar100"):
        return "Long-tailed CIFAR" if "long-tailed" in sets else "CIFAR"
    return {"tiny-imagenet": "Tiny-ImageNet", "voc": "PASCAL VOC"}.get(data, "Other data")
