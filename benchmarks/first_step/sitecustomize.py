"""For cells.py: runs an unedited repo on stand-in data, up to its first optimiser step."""

import os
from pathlib import Path
from typing import Any

import wrapt


def skip_checksums(module: Any) -> None:
    module.check_integrity = lambda path, *_, **__: Path(path).is_file()


def load_without_workers(module: Any) -> None:
    real_init = module.DataLoader.__init__

    def init(loader: Any, *args: Any, **options: Any) -> None:
        real_init(loader, *args, **options | {"num_workers": 0})

    module.DataLoader.__init__ = init


def stop_at_the_first_step(torch: Any) -> None:
    """It notes the widths of the trained layers, and saves time on the way there."""

    def stop(optimizer: Any, *_: Any) -> None:
        trained = [
            p for group in optimizer.param_groups for p in group["params"] if p.grad is not None
        ]
        widths = {len(p) for p in trained if p.ndim == 2 and p.isfinite().all()}
        Path(os.environ["FIRST_STEP_FILE"]).write_text(" ".join(map(str, widths)))
        os._exit(3)

    def first_batches(real: Any, loader: Any, *_: Any) -> Any:
        """Some scripts score the untrained model on all rows first, and one has a huge network."""
        if loader.drop_last or loader.batch_size == len(loader.dataset):
            return real()
        return iter([[part[:8] for part in next(real())]])

    from torch.optim.optimizer import register_optimizer_step_post_hook

    register_optimizer_step_post_hook(stop)
    wrapt.wrap_function_wrapper(torch.utils.data.DataLoader, "__iter__", first_batches)


wrapt.register_post_import_hook(stop_at_the_first_step, "torch")
wrapt.register_post_import_hook(skip_checksums, "torchvision.datasets.utils")
wrapt.register_post_import_hook(load_without_workers, "torch.utils.data")
