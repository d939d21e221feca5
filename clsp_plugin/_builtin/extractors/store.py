"""The feature cache of one extractor: a folder of shards that are written once.

Each shard also holds the features of one fixed probe. Shards whose probes disagree came
from different weights behind the same name, and are never mixed.
"""

import json
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from ..._data.extractor import Origin
from ..._data.inputs import Floats
from ..._util.cache import KEY_BYTES, digest
from ..._util.errors import ClspError, say
from ..._util.files import cache_dir, file_lock, read_arrays, write_arrays

FORMAT_VERSION = 1
# A partial file that is younger may belong to a live process, which need not hold the lock.
_ABANDONED_SECONDS = 3600


@dataclass(eq=False)
class Known:
    """Features by key, all from the weights that gave `probe`."""

    probe: Floats | None
    features: dict[bytes, Floats] = field(default_factory=dict)
    origins: set[Origin] = field(default_factory=set)


class FeatureStore:
    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._folder = cache_dir() / f"features-v{FORMAT_VERSION}" / digest(identity).hex()
        self._writable = True

    def read(self, wanted: Collection[bytes], probe: Floats | None = None) -> Known:
        """The cached features among `wanted`. Without a probe, the newest weights count."""
        known = Known(probe)
        for shard in sorted(self._folder.glob("*.npz"), reverse=True):
            # A damaged shard fails its checksum. Its rows then count as missing.
            with suppress(ClspError, KeyError):
                head = read_arrays(shard, "keys", "probe", "origin")
                known.probe = head["probe"] if known.probe is None else known.probe
                keys = [key.tobytes() for key in head["keys"]]
                if same_weights(known.probe, head["probe"]) and any(key in wanted for key in keys):
                    rows = zip(keys, read_arrays(shard, "features")["features"], strict=True)
                    known.features |= {key: row for key, row in rows if key in wanted}
                    origin = json.loads(str(head.get("origin", "{}")))
                    known.origins.add(Origin(*map(origin.get, Origin._fields)))
        return known

    def add(self, known: Known, keys: Sequence[bytes], features: Floats, origin: Origin) -> None:
        """Add new features to `known` and to the cache."""
        known.features.update(zip(keys, features, strict=True))
        known.origins.add(origin)
        arrays = {
            "format_version": FORMAT_VERSION,
            "extractor": self._identity,
            "keys": np.frombuffer(b"".join(keys), dtype=np.uint8).reshape(-1, KEY_BYTES),
            "features": features,
            "probe": known.probe,
            "origin": json.dumps(origin._asdict()),
        }
        # Sorts by age, and differs between processes that write at the same moment.
        name = f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.npz"
        try:
            if self._writable:
                write_arrays(self._folder / name, arrays)
        except OSError as error:
            self._writable = False
            say(f"warning: features are not cached ({error}). Point CLSP_CACHE_DIR elsewhere.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One process extracts at a time."""
        waiting = "waiting for another process that is extracting features"
        with file_lock(self._folder / "lock", waiting):
            for partial in self._folder.glob(".*.partial"):
                with suppress(OSError):
                    if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                        partial.unlink()
            yield


def same_weights(probe: Floats, other: Floats) -> bool:
    # Loose enough for another device or precision.
    return probe.shape == other.shape and bool(
        np.linalg.norm(probe - other) <= 0.02 * np.linalg.norm(probe)
    )
