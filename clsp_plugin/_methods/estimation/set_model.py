"""How likely each false label is to be a candidate, given the true class."""

import torch

FOLDS = 5


def false_rates(soft: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
    """(C, C): P(j is a candidate | class y) at [y, j], with zeros on the diagonal."""
    counts, sizes = _counts(soft, sets)
    return _shrunk(counts, sizes, *_prior(counts, sizes))


def varies_by_class(soft: torch.Tensor, sets: torch.Tensor) -> bool:
    """Whether a typical class's own rows outweigh the overall rate."""
    counts, sizes = _counts(soft, sets)
    return _prior(counts, sizes)[1] < float(sizes.mean())


def set_likelihood(soft: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
    """(n, C): P(row i's set | class y), up to a factor per row. Zero outside the set."""
    parts = [_counts(soft[fold::FOLDS], sets[fold::FOLDS]) for fold in range(FOLDS)]
    counts, sizes = (torch.stack(each).sum(dim=0) for each in zip(*parts, strict=True))
    prior = _prior(counts, sizes)
    log_likelihood = torch.empty_like(sets)
    for fold, (own_counts, own_sizes) in enumerate(parts):
        # From the other folds, or a rare class would be fitted to the very sets that it explains.
        rates = _shrunk(counts - own_counts, sizes - own_sizes, *prior)
        log_odds = rates.logit(eps=1e-6).fill_diagonal_(0)
        log_likelihood[fold::FOLDS] = sets[fold::FOLDS] @ log_odds.T + (-rates).log1p().sum(dim=1)
    log_likelihood.masked_fill_(sets == 0, -torch.inf)
    return (log_likelihood - log_likelihood.amax(dim=1, keepdim=True)).exp()


def _counts(soft: torch.Tensor, sets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return (soft.T @ sets).double(), soft.sum(dim=0).double()[:, None]


def _shrunk(counts: torch.Tensor, sizes: torch.Tensor, rate: float, weight: float) -> torch.Tensor:
    rates = (counts + weight * rate) / (sizes + weight)
    return rates.clamp(1e-6, 1 - 1e-6).float().fill_diagonal_(0)


def _prior(counts: torch.Tensor, sizes: torch.Tensor) -> tuple[float, float]:
    """The overall rate, and how many rows it is worth. Uniform noise makes that very many."""
    pairs = ~torch.eye(len(counts), dtype=torch.bool)
    hits, trials = counts[pairs], sizes.expand_as(counts)[pairs]
    rate = float((hits.sum() / trials.sum()).clamp(1e-4, 1 - 1e-4))
    misses = (trials - hits).clamp(min=0)

    def beta_binomial(weight: float) -> float:
        yes, no = hits.new_tensor([weight * rate, weight * (1 - rate)])
        after = (hits + yes).lgamma() + (misses + no).lgamma() - (trials + weight).lgamma()
        return float((after - yes.lgamma() - no.lgamma() + (yes + no).lgamma()).sum())

    return rate, max(torch.logspace(-0.5, 5, 23).tolist(), key=beta_binomial)
