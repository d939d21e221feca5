"""The keys that name cached files."""

import hashlib
from typing import Any

import numpy as np

KEY_BYTES = 16


def digest(*parts: Any) -> bytes:
    """A key for arrays, bytes and plain values. Stored formats depend on it: never change it."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else repr(part).encode()
            hasher.update(f"{len(data)}:".encode() + data)
    return hasher.digest()[:KEY_BYTES]
