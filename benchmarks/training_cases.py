"""The settings of the training benchmark. Options that a command omits are its repo's defaults."""

from dataclasses import dataclass

SEEDS = (0, 1, 2)
# By their headings. The last two are for repos whose loss does not keep weights.
ARMS = {
    "none": "none",
    "vote": "vote",
    "mask": "auto:soft=off",
    "weights": "auto",
    "truth": "truth",
    "mask, 2%": "auto:max-error=0.02:soft=off",
    "forced weights": "auto:soft=on",
}
USUAL_ARMS = ("none", "vote", "mask", "weights", "truth")
LONGER_ARMS, STRETCH = ("none", "weights"), 4
LAST_EPOCHS = 10
TEST_PER_CLASS = 200


@dataclass(frozen=True)
class Sets:
    spec: str
    per_class: int
    """Training images, before a long tail is cut."""
    k: int
    tau: float


# k and tau are the paper's for CIFAR-10, except that k 150 would exceed a class of 100.
UNIFORM = Sets("uniform:0.6", 100, k=40, tau=0.6)
LONG_TAILED = Sets("uniform:0.5,long-tailed:10", 250, k=50, tau=0.2)
INSTANCE_DEPENDENT = Sets("instance-dependent", 100, k=5, tau=0.2)


@dataclass(frozen=True)
class Case:
    checkout: str
    sets: Sets
    command: str
    schedule: dict[str, int]
    """The options that count epochs."""
    arms: tuple[str, ...] = USUAL_ARMS
    has_longer_run: bool = False

    @property
    def default(self) -> str:
        """The arm that the bare flag gives."""
        return "weights" if "weights" in self.arms else "mask"

    def words(self, seed: int, stretch: int) -> list[str]:
        schedule = [f"{option} {stretch * epochs}" for option, epochs in self.schedule.items()]
        return " ".join([self.command.format(seed=seed), *schedule]).split()


COSINE = "-b 64 --lr 0.05 --wd 1e-3 --cosine --seed {seed}"

CASES = {
    "PiCO": Case(
        "PiCO",
        UNIFORM,
        f"train.py --dataset cifar10 {COSINE} --prot_start 1 --moco_queue 512 --moco_m 0.99 "
        "--multiprocessing-distributed --world-size 1 --rank 0 --dist-url file:meeting",
        {"--epochs": 100},
        has_longer_run=True,
    ),
    "SoLar": Case(
        "SoLar",
        LONG_TAILED,
        f"train.py --dataset cifar10 {COSINE} --rho_range 0.2,0.6 --queue_length 8",
        {"--est_epochs": 20, "--warmup_epoch": 10, "--epochs": 100},
        has_longer_run=True,
    ),
    "RECORDS": Case(
        "RECORDS-LTPLL",
        LONG_TAILED,
        f"train.py --dataset cifar10_im --records {COSINE} "
        "--multiprocessing_distributed --world_size 1 --rank 0 --dist_url file:meeting",
        {"--epochs": 100},
        arms=("none", "vote", "mask", "forced weights", "truth", "mask, 2%"),
    ),
    "ABLE": Case(
        "ABLE",
        INSTANCE_DEPENDENT,
        f"main.py --dataset cifar10 --temperature 0.1 {COSINE}",
        {"--epochs": 100},
    ),
    "PRODEN": Case(
        "PRODEN",
        UNIFORM,
        "main.py -ds cifar10 -model convnet -bs 64 -lr 0.05 -wd 1e-3 -decayrate 0.1",
        {"-decaystep": 40, "-ep": 100},
        arms=(*USUAL_ARMS, "mask, 2%"),
    ),
    "CRDPLL": Case("PLCR", UNIFORM, "main.py --dataset fmnist --model lenet", {"--epochs": 200}),
}
