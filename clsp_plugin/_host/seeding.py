"""--clsp-seed: make two runs of a host draw the same random numbers."""

import random
import sys

import wrapt


def seed_on_import(seed: int) -> None:
    """Cover what the host draws before its loader returns, unless it seeds that itself."""
    random.seed(seed)
    wrapt.register_post_import_hook(lambda module: module.seed(seed), "numpy.random")
    wrapt.register_post_import_hook(lambda module: module.manual_seed(seed), "torch")


def seed_training(seed: int, fold: int) -> None:
    """Restart every generator after the loader, so that the seed also counts in a host that
    fixes its own or takes it from the clock. Each fold gets other draws, or a script
    that splits at random would repeat one split."""
    import numpy as np

    torch = sys.modules.get("torch")
    distributed = torch and torch.distributed.is_available() and torch.distributed.is_initialized()
    rank = torch.distributed.get_rank() if torch and distributed else 0
    # Not `seed` itself: training would repeat the draws that made the candidate sets.
    derived = int(np.random.SeedSequence([seed, rank, fold]).generate_state(1)[0])
    random.seed(derived)
    np.random.seed(derived)
    if torch:
        torch.manual_seed(derived)
