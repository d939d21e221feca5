"""Augmenting an image costs more than training on it, so all trainings share their views."""

import hashlib
import random
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from filelock import FileLock

SETUP = """
    PRAGMA page_size = 65536; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS views (key INTEGER PRIMARY KEY, side INTEGER, pixels BLOB)
"""


class SharedViews:
    """The nth view of an image under a transform is the same, whichever training makes it."""

    def __init__(self, file: str) -> None:
        self._store = sqlite3.connect(file, timeout=600, isolation_level=None)
        with FileLock(f"{file}.lock"):  # SQLite does not wait its turn to change the journal mode
            self._store.executescript(SETUP)
        self._seen: Counter[tuple[Any, bytes]] = Counter()
        self._fixed: dict[tuple[Any, bytes], torch.Tensor] = {}

    def transformed(self, real: Any, transform: Any, args: Any, _: Any) -> torch.Tensor:
        (image,) = args
        content, recipe = np.asarray(image).tobytes(), _recipe(transform)
        pair = transform, content
        if b"Random" in recipe:
            self._seen[pair] += 1
        elif pair in self._fixed:  # the test images, which every epoch asks for again
            return self._fixed[pair]
        view = self._stored(b"%b %d %b" % (recipe, self._seen[pair], content), lambda: real(image))
        if b"Random" not in recipe:
            self._fixed[pair] = view
        return view

    def _stored(self, name: bytes, make: Callable[[], torch.Tensor]) -> torch.Tensor:
        key = int.from_bytes(hashlib.sha1(name).digest()[:7], "big")
        row = self._store.execute("SELECT side, pixels FROM views WHERE key = ?", [key]).fetchone()
        if row is None:
            with _seeded(key):
                view = make()
            row = view.shape[-1], view.half().numpy().tobytes()
            self._store.execute("INSERT OR IGNORE INTO views VALUES (?, ?, ?)", [key, *row])
        side, pixels = row
        return torch.frombuffer(bytearray(pixels), dtype=torch.half).float().view(-1, side, side)


@cache
def _recipe(transform: Any) -> bytes:
    return re.sub(r" at 0x\w+", "", repr(transform)).encode()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The script's own draws must not depend on which views were stored already."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    yield
    random.setstate(states[0])
    np.random.set_state(states[1])
    torch.set_rng_state(states[2])
