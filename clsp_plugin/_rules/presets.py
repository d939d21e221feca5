"""The k and tau that the paper used."""

from typing import NamedTuple


class VoteSetting(NamedTuple):
    k: int
    tau: float


CAUTIOUS = VoteSetting(5, 0.1)

_PUBLISHED = {
    ("cifar10", "uniform"): VoteSetting(150, 0.6),
    ("cifar10", "label-dependent"): VoteSetting(50, 0.6),
    ("cifar10", "instance-dependent"): VoteSetting(5, 0.2),
    ("cifar10", "long-tailed"): VoteSetting(50, 0.2),
    ("cifar100", "uniform"): VoteSetting(150, 0.6),
    ("cifar100", "hierarchical"): VoteSetting(150, 0.6),
    ("cifar100", "instance-dependent"): VoteSetting(5, 0.2),
    ("cifar100", "long-tailed"): VoteSetting(50, 0.2),
    ("tiny-imagenet", "uniform"): VoteSetting(150, 0.4),
    ("tiny-imagenet", "instance-dependent"): VoteSetting(50, 0.2),
    ("voc", "real"): CAUTIOUS,
}


def paper_setting(dataset: str | None, generator: str | None) -> VoteSetting:
    """The paper's (k, tau) for, say, "cifar10" and "uniform"; else its cautious (5, 0.1)."""
    return _PUBLISHED.get((dataset or "", generator or ""), CAUTIOUS)
