"""Lets an unedited repo train on a subset, beside other trainings. Every arm gets the same."""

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


wrapt.register_post_import_hook(skip_checksums, "torchvision.datasets.utils")
wrapt.register_post_import_hook(load_without_workers, "torch.utils.data")
