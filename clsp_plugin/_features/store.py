"""The feature cache of one extractor: a folder of shards that are written once.

Each shard also holds the features of one fixed probe image. Shards whose probes disagree came
from different weights behind the same name, and are never mixed.
"""

import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import numpy as np

from .._data.cache import KEY_BYTES, cache_dir, digest
from .._data.errors import ClspError, say
from .._data.files import read_arrays, write_arrays
from .._data.inputs import Floats

FORMAT_VERSION = 1
# A partial file that is younger may belong to a live process, which need not hold the lock.
_ABANDONED_SECONDS = 3600


class FeatureStore:
    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._folder = cache_dir() / f"features-v{FORMAT_VERSION}" / digest(identity).hex()
        self._writable = True

    def read(self, wanted: Collection[bytes], probe: Floats | None = None) -> dict[bytes, Floats]:
        """The cached features among `wanted`. Without a probe, the newest weights count."""
        found: dict[bytes, Floats] = {}
        for shard in sorted(self._folder.glob("*.npz"), reverse=True):
            # A damaged shard fails its checksum. Its images then count as missing.
            with suppress(ClspError, KeyError):
                head = read_arrays(shard, "keys", "probe")
                probe = head["probe"] if probe is None else probe
                keys = [key.tobytes() for key in head["keys"]]
                if _same_weights(probe, head["probe"]) and any(key in wanted for key in keys):
                    features = read_arrays(shard, "features")["features"]
                    found |= {k: row for k, row in zip(keys, features, strict=True) if k in wanted}
        return found

    def write(self, keys: Sequence[bytes], features: Floats, probe: Floats) -> None:
        arrays = {
            "format_version": FORMAT_VERSION,
            "extractor": self._identity,
            "keys": np.frombuffer(b"".join(keys), dtype=np.uint8).reshape(-1, KEY_BYTES),
            "features": features,
            "probe": probe,
        }
        if self._writable:
            with self._optional():
                # Sorts by age, and differs between processes that write at the same moment.
                name = f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.npz"
                write_arrays(self._folder / name, arrays)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One process extracts at a time. The system frees the lock if that process dies."""
        lock = filelock.FileLock(self._folder / "lock")
        with self._optional():
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=1)
            except filelock.Timeout:
                say("waiting for another process that is extracting features")
                lock.acquire()
            _remove_leftovers(self._folder)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writable = False
            say(f"warning: features are not cached ({error}). Point CLSP_CACHE_DIR elsewhere.")


def _remove_leftovers(folder: Path) -> None:
    for partial in folder.glob(".*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


def _same_weights(probe: Floats, other: Floats) -> bool:
    # Loose enough for another device or precision.
    return probe.shape == other.shape and bool(
        np.linalg.norm(probe - other) <= 0.02 * np.linalg.norm(probe)
    )
