"""What torch.save made of a tensor, or of a dictionary of tensors."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..._core.errors import ClspError
from ..._core.files import read_torch
from ..._core.inputs import to_numpy
from ..limits import check_archive, check_unpacked, opening
from .bundle import ONLY, Bundle


def read(path: Path) -> Bundle:
    import torch

    with opening(path, "a file of tensors"):
        check_archive(path)
    saved = read_torch(path)
    if not isinstance(saved, dict | torch.Tensor):
        raise ClspError(
            f"{path} holds a {type(saved).__name__}. Save one tensor, or a dictionary like "
            "{'candidates': ..., 'features': ...}."
        )
    values = saved if isinstance(saved, dict) else {ONLY: saved}

    def load(name: str) -> Any:
        with opening(path, "a file of tensors"):
            if isinstance(value := values[name], torch.Tensor):
                # A sparse or expanded tensor can be far larger than its file.
                check_unpacked(path, value.numel() * value.element_size())
            return to_numpy(value)

    def like(old: Any, matrix: Any) -> Any:
        if not isinstance(old, torch.Tensor):
            return matrix if isinstance(old, np.ndarray) else matrix.tolist()
        new = torch.from_numpy(matrix)
        new = new.to(old.dtype) if old.dtype.is_signed or matrix.min() >= 0 else new
        if old.layout == torch.strided:
            return new
        return new.to_sparse() if old.is_sparse else new.to_sparse_csr()

    def write(file: BinaryIO, changes: dict[str, Any]) -> None:
        model = values[next(iter(changes))]
        new = {name: like(values.get(name, model), matrix) for name, matrix in changes.items()}
        torch.save(values | new if isinstance(saved, dict) else new[ONLY], file)

    return Bundle(path, [name for name in values if isinstance(name, str)], load, write)
