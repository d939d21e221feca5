"""numpy's .npy and .npz, and scipy's sparse .npz."""

import shutil
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse

from ..._core.files import read_array
from ..limits import check_archive, check_unpacked, opening
from .bundle import ONLY, Bundle


def read(path: Path) -> Bundle:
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
