"""What torch.save made of a tensor, or of a dictionary of tensors."""

from pathlib import Path
from typing import Any, BinaryIO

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

    def write(file: BinaryIO, name: str, matrix: Any) -> None:
        old, new = values[name], torch.from_numpy(matrix)
        if not isinstance(old, torch.Tensor):
            new = matrix.tolist()
        elif old.layout == torch.strided:
            new = new.to(old.dtype)
        else:
            new = new.to(old.dtype)
            new = new.to_sparse() if old.is_sparse else new.to_sparse_csr()
        torch.save(values | {name: new} if isinstance(saved, dict) else new, file)

    return Bundle(path, [name for name in values if isinstance(name, str)], load, write)
