"""Leave the caller's process as we found it."""

import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def undisturbed() -> Iterator[None]:
    """Restore the random states, logging, warning filters and environment afterwards."""
    import torch

    root = logging.getLogger()
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_available() else ()
        undo.enter_context(torch.random.fork_rng(devices=list(gpus)))
        undo.enter_context(warnings.catch_warnings())
        undo.callback(setattr, root, "handlers", root.handlers[:])
        undo.callback(root.setLevel, root.level)
        # A host that logs at DEBUG would otherwise show every request of a model download.
        undo.callback(logging.disable, root.manager.disable)
        logging.disable(max(logging.INFO, root.manager.disable))
        undo.callback(_restore_environment, dict(os.environ))
        # Libraries expect real streams, and a host's may have only write and flush.
        for name in ("stdout", "stderr"):
            if not hasattr(stream := getattr(sys, name), "isatty"):
                undo.callback(setattr, sys, name, stream)
                setattr(sys, name, getattr(sys, f"__{name}__"))
        yield


def _restore_environment(saved: dict[str, str]) -> None:
    for name in os.environ.keys() - saved:
        del os.environ[name]
    os.environ.update(saved)
