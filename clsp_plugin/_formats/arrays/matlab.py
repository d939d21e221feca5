"""MATLAB's .mat: up to version 7 through scipy, and version 7.3, which is HDF5."""

import io
import math
import shutil
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io
import scipy.sparse

from ..._core.errors import ClspError, import_extra
from ..limits import check_unpacked, opening
from .bundle import Bundle

_KIND = "a MATLAB file"
_HEADER_BYTES = 128


def read(path: Path) -> Bundle:
    with opening(path, _KIND):
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        if header[-4:] == b"\0\2IM":
            return _read_hdf5(path)
        if header[-4:] != b"\0\1IM":
            raise ClspError(f"{path} is not a MATLAB file of version 5 to 7.3. Save it with -v7.")
        contents = scipy.io.whosmat(str(path))
    check_unpacked(path, sum(math.prod(shape) for _, shape, kind in contents if kind != "sparse"))

    def load(name: str) -> Any:
        with opening(path, _KIND):
            value = scipy.io.loadmat(str(path), variable_names=[name], mat_dtype=True)[name]
            if scipy.sparse.issparse(value):
                value = value.tocsc()
                value.check_format()
            elif value.dtype == object:  # a cell array of names
                value = np.array([cell.item() if cell.size else "" for cell in value.ravel()])
            return value

    def write(file: BinaryIO, name: str, matrix: Any) -> None:
        new = io.BytesIO()
        scipy.io.savemat(new, {name: matrix}, do_compression=True)
        file.write(new.getvalue()[:_HEADER_BYTES])
        # The other variables are copied unread, so they stay exactly as they were.
        with path.open("rb") as old:
            old.seek(_HEADER_BYTES)
            for other, _, _ in contents:
                tag = old.read(8)  # its type, then its length
                variable = tag + old.read(int.from_bytes(tag[4:], "little"))
                file.write(new.getvalue()[_HEADER_BYTES:] if other == name else variable)

    return Bundle(path, [name for name, _, _ in contents], load, write)


def _read_hdf5(path: Path) -> Bundle:
    h5py = import_extra("h5py", "mat")

    def member(group: Any, name: str) -> Any:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is a link")
        return group[name]

    def values(dataset: Any) -> Any:
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"{dataset.name} is stored in another file")
        check_unpacked(path, dataset.nbytes)
        return dataset[()]

    def load(name: str) -> Any:
        with opening(path, _KIND), h5py.File(path, "r") as file:
            node = member(file, name)
            if "MATLAB_sparse" in node.attrs:
                parts = [values(member(node, part)) for part in ("data", "ir", "jc")]
                shape = int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1
                matrix = scipy.sparse.csc_matrix(tuple(parts), shape)
                matrix.check_format()
                return matrix
            array = values(node).T  # MATLAB stores columns first
            if array.dtype == object:  # a cell array of names
                cells = (values(file[reference]).astype("<u2") for reference in array.ravel())
                return np.array([cell.tobytes().decode("utf-16-le") for cell in cells])
            return array

    def write(file: BinaryIO, name: str, matrix: Any) -> None:
        with path.open("rb") as old:
            shutil.copyfileobj(old, file)
        with h5py.File(file, "r+") as copy:
            if not scipy.sparse.issparse(matrix):
                copy[name][...] = matrix.T
                return
            for part, new in (("data", matrix.data), ("ir", matrix.indices), ("jc", matrix.indptr)):
                new = new.astype(copy[name][part].dtype)
                del copy[name][part]
                copy[name][part] = new

    with h5py.File(path, "r") as file:
        return Bundle(path, [name for name in file if not name.startswith("#")], load, write)
