"""Sets as the bool (n, C) arrays of an .npz, a few rows at a time: a whole one can be gigabytes."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .files import atomic_write
from .sets import Sets, row_blocks


def write_masks(path: Path, masks: Mapping[str, Sets], others: Mapping[str, Any]) -> None:
    with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in others.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)
        for name, sets in masks.items():
            rows, classes = map(int, sets.shape)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": "|b1", "fortran_order": False, "shape": (rows, classes)}
                npy.write_array_header_1_0(member, header)
                for block in row_blocks(rows, classes):
                    member.write(sets.take(np.arange(block.start, block.stop))[0].dense().tobytes())


def read_mask(path: Path, name: str) -> Sets:
    """Raises ValueError if the file is damaged, and KeyError if it has no such array."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            npy.read_magic(member)
            shape, is_by_column, dtype = npy.read_array_header_1_0(member)
            lines, width = shape[::-1] if is_by_column else shape
            cells = [np.arange(0)]
            for block in row_blocks(lines, width):
                count = (block.stop - block.start) * width
                values = np.frombuffer(member.read(count * dtype.itemsize), dtype, count)
                cells.append(block.start * width + np.flatnonzero(values))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path.name}: {error}") from error
    line, place = np.divmod(np.concatenate(cells), max(width, 1))
    rows, labels = (place, line) if is_by_column else (line, place)
    return Sets.of_pairs(rows, labels, (shape[0], shape[1]))
