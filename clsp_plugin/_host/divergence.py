"""Tell `clsp compare` whether a training's last loss was a number. Few scripts print theirs."""

import functools
import os
from pathlib import Path
from types import ModuleType
from typing import Any

VARIABLE = "CLSP_DIVERGED_FILE"


def watch(torch: ModuleType) -> None:
    """The file exists for as long as the loss is not finite."""
    file, backward, was_finite = Path(os.environ[VARIABLE]), torch.autograd.backward, True

    @functools.wraps(backward)
    def watched(tensors: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal was_finite
        losses = [tensors] if isinstance(tensors, torch.Tensor) else tensors
        is_finite = all(torch.isfinite(loss).all() for loss in losses)
        if is_finite != was_finite:
            file.unlink(missing_ok=True) if is_finite else file.touch()
            was_finite = is_finite
        return backward(tensors, *args, **kwargs)

    torch.autograd.backward = watched
