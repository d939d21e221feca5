"""The settings of the training benchmark. Options that a command omits are its repo's defaults."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from layouts import Split, write_cifar10, write_idx, write_processed

SEEDS = (0, 1, 2)
ARMS = ("none", "vote", "auto")
# Training and test images of each class.
PER_CLASS = {
    "fashion-mnist": (400, 200),
    "fashion-mnist-small": (100, 50),
    "cifar10": (200, 50),
    "cifar10-small": (100, 50),
}

# The paper has no Fashion-MNIST, so these are its CIFAR-10 settings for such sets.
UNIFORM_VOTE = "--k 150 --tau 0.6"
SMALL_VOTE = "--k 40 --tau 0.6"  # k must stay below the size of a class
INSTANCE_VOTE = "--k 5 --tau 0.2"


@dataclass(frozen=True)
class Generator:
    """The network that a repo draws its candidates with, and the pixel scale that it feeds it."""

    module: str
    constructor: str
    arguments: tuple[int, ...]
    mean: float = 0.0
    std: float = 1.0
    epochs: int = 5


@dataclass(frozen=True)
class Case:
    checkout: str
    data: str
    command: str
    layout: dict[str, Callable[[Path, Split, Split], None]] = field(default_factory=dict)
    vote: str = ""
    generator: Generator | None = None


# These repos print running means, so only a line per step ends on the whole epoch's.
SCHEDULE = "--lr 0.01 --wd 1e-3 --cosine -b 16 -p 1"

CASES = {
    "CC": Case(
        "RCCC",
        "fashion-mnist",
        "main.py -ds fashion -mo mlp -lo cc -ep 25 -seed {seed}",
        {"data/FashionMnist/FashionMNIST/raw": write_idx},
        UNIFORM_VOTE,
    ),
    "PRODEN": Case(
        "PRODEN",
        "fashion-mnist",
        "main.py -ds fashion -model mlp -partial_rate 0.7 -lr 0.01 -ep 10",
        {"fashion": write_processed, "fashionmnist": write_processed},
        UNIFORM_VOTE,
    ),
    "LWS": Case(
        "LW-loss-for-partial-label",
        "fashion-mnist",
        "main-cv_sgd_best.py -ds fashion -mo mlp -pr 03 -lo lws -lw 1 -lr 0.1 -wd 0.001 -ep 15 "
        "-seed {seed}",
        {"datasets/fashion_mnist/FashionMNIST/raw": write_idx},
        UNIFORM_VOTE,
    ),
    "CAVL": Case(
        "CAVL",
        "fashion-mnist",
        "main.py -ds fashion -mo mlp -ep 12",
        {"data/FashionMnist/FashionMNIST/raw": write_idx},
        UNIFORM_VOTE,
    ),
    "CRDPLL": Case(
        "PLCR",
        "fashion-mnist-small",
        "main.py --dataset fmnist --model lenet --rate 0.7 --epochs 4",
        {"data": write_processed, "data/FashionMNIST/raw": write_idx},
        SMALL_VOTE,
    ),
    "IDGP": Case(
        "idgp",
        "fashion-mnist-small",
        "main_idgp_benchmark.py --ds fmnist --mo lenet --bs 32 --warm_up 1 --ep 2 --seed {seed}",
        {"data/FashionMNIST/raw": write_idx},
        INSTANCE_VOTE,
        Generator("partial_models_ins.linear_mlp_models", "mlp_model", (784, 10), 33.3, 78.6),
    ),
    "POP": Case(
        "POP",
        "fashion-mnist-small",
        "main.py -dt benchmark -ds fmnist -partial_type random -bs 32 -ep 4",
        {"data/benchmark/FashionMNIST/raw": write_idx},
        SMALL_VOTE,
    ),
    "PLENCH": Case(
        "PLENCH",
        "lost",
        "-m plench.train --data_dir data --dataset Lost --algorithm PRODEN --steps 1000 "
        "--checkpoint_freq 200 --skip_model_save --seed {seed} --trial_seed {seed}",
    ),
    "PiCO": Case(
        "PiCO",
        "cifar10-small",
        f"train.py --dataset cifar10 --partial_rate 0.6 --prot_start 1 {SCHEDULE} --epochs 2 "
        "--moco_queue 256 --multiprocessing-distributed --world-size 1 --rank 0 "
        "--dist-url file:meeting --seed {seed}",
        {"data": write_cifar10},
        SMALL_VOTE,
    ),
    "ABLE": Case(
        "ABLE",
        "fashion-mnist-small",
        "main.py --dataset fmnist --temperature 0.1 --wd 1e-3 --cosine -b 16 --epochs 2 "
        "--seed {seed}",
        {"data/FashionMNIST/raw": write_idx},
        INSTANCE_VOTE,
        Generator("utils.utils_mlp", "mlp_partialize", (784, 10)),
    ),
    "SoLar": Case(
        "SoLar",
        "cifar10",
        "train.py --dataset cifar10 --partial_rate 0.5 --imb_ratio 10 --rho_range 0.2,0.6 "
        f"{SCHEDULE} --est_epochs 0 --warmup_epoch 2 --epochs 2 --seed {{seed}}",
        {"data": write_cifar10},
    ),
    "RECORDS": Case(
        "RECORDS-LTPLL",
        "cifar10",
        "train.py --dataset cifar10_im --partial_rate 0.5 --imb_factor 0.1 --records "
        f"{SCHEDULE} --epochs 2 --multiprocessing_distributed --world_size 1 --rank 0 "
        "--dist_url file:meeting --seed {seed}",
        {"data": write_cifar10},
    ),
}
