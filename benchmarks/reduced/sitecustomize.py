"""Lets an unedited repo train on a subset, beside other trainings. Every arm gets the same."""

import os
from pathlib import Path
from typing import Any

import wrapt


def skip_checksums(module: Any) -> None:
    module.check_integrity = lambda path, *_, **__: Path(path).is_file()


def limit_workers(module: Any) -> None:
    real_init = module.DataLoader.__init__

    def init(loader: Any, *args: Any, **options: Any) -> None:
        workers = min(options.get("num_workers", 0), int(os.environ["LOADER_WORKERS"]))
        # Spawned workers would import torch anew in every epoch, which outlasts a short one.
        context = "fork" if workers else None
        options |= {"num_workers": workers, "multiprocessing_context": context}
        real_init(loader, *args, **options)

    module.DataLoader.__init__ = init


wrapt.register_post_import_hook(skip_checksums, "torchvision.datasets.utils")
wrapt.register_post_import_hook(limit_workers, "torch.utils.data")
