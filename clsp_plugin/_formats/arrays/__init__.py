"""Files of named arrays in three families, behind one interface."""

from pathlib import Path

from . import matlab, numpy_files, torch_files
from .bundle import Bundle

READERS = {
    ".npy": numpy_files.read,
    ".npz": numpy_files.read,
    ".pt": torch_files.read,
    ".pth": torch_files.read,
    ".mat": matlab.read,
}


def read_bundle(path: Path) -> Bundle:
    return READERS[path.suffix.lower()](path)
