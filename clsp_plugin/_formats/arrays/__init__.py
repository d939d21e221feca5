"""Files of named arrays in three families, behind one interface."""

from pathlib import Path

from . import array_files, matlab
from .bundle import Bundle

READERS = {
    ".npy": array_files.read_numpy,
    ".npz": array_files.read_numpy,
    ".pt": array_files.read_tensors,
    ".pth": array_files.read_tensors,
    ".mat": matlab.read,
}


def read_bundle(path: Path) -> Bundle:
    return READERS[path.suffix.lower()](path)
