"""MATLAB's .mat of version 7.3, which is HDF5."""

import shutil
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse

from ..._core.errors import import_extra
from ..limits import check_unpacked, opening
from .bundle import Bundle

KIND = "a MATLAB file"


def read(path: Path) -> Bundle:
    h5py = import_extra("h5py", "mat")

    def member(group: Any, name: str) -> Any:
        for part in name.split("."):
            if not isinstance(group.get(part, getlink=True), h5py.HardLink):
                raise ValueError(f"{name} is a link")
            group = group[part]
        return group

    def values(dataset: Any) -> Any:
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"{dataset.name} is stored in another file")
        check_unpacked(path, dataset.nbytes)
        return dataset[()]

    def load(name: str) -> Any:
        with opening(path, KIND), h5py.File(path, "r") as file:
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

    def write(file: BinaryIO, changes: dict[str, Any]) -> None:
        with path.open("rb") as old:
            shutil.copyfileobj(old, file)
        with h5py.File(file, "r+") as copy:
            for name, matrix in changes.items():
                _replace(copy, name.replace(".", "/"), matrix)

    def names_in(group: Any, prefix: str = "") -> list[str]:
        found = []
        for name in group:
            is_own = isinstance(group.get(name, getlink=True), h5py.HardLink)
            facts = group[name].attrs if is_own else {}
            if facts.get("MATLAB_class") == b"struct" and not prefix:
                found += names_in(group[name], f"{name}.")
            elif not name.startswith("#") and "MATLAB_object_decode" not in facts:
                found.append(prefix + name)
        return found

    with h5py.File(path, "r") as file:
        return Bundle(path, names_in(file), load, write)


def _replace(file: Any, name: str, matrix: Any) -> None:
    if scipy.sparse.issparse(matrix):
        for part, new in (("data", matrix.data), ("ir", matrix.indices), ("jc", matrix.indptr)):
            new = new.astype(file[name][part].dtype)
            del file[name][part]
            file[name][part] = new
    elif name in file and (file[name].shape, file[name].dtype) == (matrix.T.shape, matrix.dtype):
        file[name][...] = matrix.T
    else:
        file.pop(name, None)
        file[name] = np.atleast_2d(matrix.T).astype(np.float64)
        file[name].attrs["MATLAB_class"] = np.bytes_("double")
