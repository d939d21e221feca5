"""numpy's .npy and .npz, scipy's sparse .npz, and tensors from torch.save."""

import shutil
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse

from ..._data.inputs import to_numpy
from ..._util.errors import ClspError
from ..._util.files import read_array, read_torch
from ..options import check_archive, check_unpacked, opening
from .bundle import ONLY, Bundle


def read_numpy(path: Path) -> Bundle:
    with opening(path, "an .npy or .npz file"):
        check_unpacked(path, path.stat().st_size)
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if not is_archive:
            return Bundle(
                path,
                [ONLY],
                lambda _: read_array(path, ONLY),
                lambda file, new: np.save(file, new[ONLY]),
            )
        check_archive(path)
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
        if {"format", "shape", "data"} <= set(names):
            matrix = scipy.sparse.load_npz(path)
            # Indices out of range would crash scipy's compiled code.
            getattr(matrix, "check_format", lambda: None)()
            return Bundle(
                path,
                [ONLY],
                lambda _: matrix,
                lambda file, new: scipy.sparse.save_npz(file, new[ONLY]),
            )

    def write(file: BinaryIO, changes: dict[str, Any]) -> None:
        # The other members are copied unread, so even pickled ones are kept.
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(file, "w") as new:
            for member in old.infolist():
                new.compression = member.compress_type
                with new.open(member.filename, "w", force_zip64=True) as copy:
                    if (name := member.filename.removesuffix(".npy")) in changes:
                        np.save(copy, changes[name])
                    else:
                        with old.open(member) as original:
                            shutil.copyfileobj(original, copy)
            for name in changes.keys() - set(names):
                with new.open(f"{name}.npy", "w", force_zip64=True) as copy:
                    np.save(copy, changes[name])

    return Bundle(path, names, lambda name: read_array(path, name), write)


def read_tensors(path: Path) -> Bundle:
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
