"""How to run each official repo small, and which structure its loss reads."""

from collections.abc import Callable
from dataclasses import dataclass

from . import data

CHECKOUTS = {"pico": "PiCO", "proden": "PRODEN"}


@dataclass(frozen=True)
class Case:
    adapter: str
    name: str
    command: str
    prepare: Callable
    """Gets the checkout, which is also the run's home folder."""
    reads: str
    """Evaluated where the script calls backward(): the batch's rows, then what the loss read."""


def pico(script, dataset, prepare, options=""):
    command = (
        f"{script} --dataset {dataset} --dist-url file://{{repo}}/meeting --seed 123 "
        "--multiprocessing-distributed --world-size 1 --rank 0 --epochs 1 -b 16 --moco_queue 32 "
        f"--prot_start 0 --cosine {options}"
    )
    name = f"{script}-{dataset}"
    return Case("pico", name, command, prepare, "index, loss_fn.confidence[index], Y")


def pico_cub(repo):
    data.cub_pickles(repo / "data/cub200")
    data.untrained_imagenet_weights(repo)


def proden(dataset, model, prepare):
    command = f"main.py -ds {dataset} -model {model} -ep 1 -bs 20 -partial_rate 0.5"
    return Case("proden", dataset, command, prepare, "indexes, labels")


def proden_files(*folders):
    return lambda repo: [data.processed_files(repo / folder) for folder in folders]


def cifar10_in(folder, *sizes):
    return lambda repo: data.cifar10(repo / folder, *sizes)


def cifar100_in(folder, *sizes):
    return lambda repo: data.cifar100(repo / folder, *sizes)


PICO_SCRIPTS = {"train.py": "", "train_pico_plus.py": "--chosen_neighbors 4"}

# Every training script, run to its end.
SCRIPTS = [
    *(
        pico(script, "cifar10", cifar10_in("data"), f"--partial_rate 0.5 {options}")
        for script, options in PICO_SCRIPTS.items()
    ),
    proden("fashion", "mlp", proden_files("fashion", "fashionmnist")),
]

# Every other data set, run to its first step.
DATASETS = [
    *(
        case
        for script, options in PICO_SCRIPTS.items()
        for case in (
            pico(
                script,
                "cifar100",
                cifar100_in("data"),
                f"--num-class 100 --hierarchical --partial_rate 0.5 {options}",
            ),
            pico(script, "cub200", pico_cub, f"--num-class 200 {options}"),
        )
    ),
    proden("mnist", "linear", proden_files("mnist")),
    proden("kmnist", "linear", proden_files("kmnist")),
    proden("cifar10", "resnet", cifar10_in("cifar10", 50000, 10000)),
]
