"""Features for a set of images, extracting only what the cache lacks."""

import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from .._data.errors import ClspError, name_rows
from .._data.inputs import Floats, to_numpy
from .extractor import Encode, Extractor
from .images import Images
from .pixels import Pixels
from .store import FeatureStore

BATCH = 32
# The most work that a killed extraction loses.
SAVE_SECONDS = 10.0

_PROBE = (np.arange(32 * 32 * 3) * 7 % 251).astype(np.uint8).reshape(32, 32, 3)


def extract(images: Images, extractor: Extractor, name: str) -> Floats:
    store = FeatureStore(extractor.identity)
    row_of = {key: row for row, key in enumerate(images.keys)}
    known = store.read(row_of)
    if len(known) < len(row_of):
        images.check(row for key, row in row_of.items() if key not in known)
        with store.locked():
            # Another rank may have done the work while we waited.
            known = store.read(row_of)
            if len(known) < len(row_of):
                encode = _load(extractor, name)
                probe = _encode(encode, [_PROBE], name)[0]
                known = store.read(row_of, probe)
                missing = [row for key, row in row_of.items() if key not in known]
                for rows, features in _stretches(images, missing, encode, name):
                    keys = [images.keys[row] for row in rows]
                    store.write(keys, features, probe)
                    known.update(zip(keys, features, strict=True))
    return np.stack([known[key] for key in images.keys])


def _load(extractor: Extractor, name: str) -> Encode:
    try:
        return extractor.load()
    except ClspError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise ClspError(
            f"Cannot load the extractor {name} ({type(error).__name__}: {reason}). Check its name "
            "and your connection. Offline, name a local folder (hf:FOLDER), use the extractor "
            "pixels, or pass ready features."
        ) from error


def _encode(encode: Encode, batch: Sequence[Pixels], name: str) -> Floats:
    features = to_numpy(encode(batch)).astype(np.float32)
    if features.ndim != 2 or len(features) != len(batch):
        raise ClspError(
            f"The extractor {name} gave shape {features.shape} for {len(batch)} images. "
            "It must give one vector per image."
        )
    return features


def _stretches(
    images: Images, rows: list[int], encode: Encode, name: str
) -> Iterator[tuple[list[int], Floats]]:
    """Extract `rows`, handing over what is done every few seconds."""
    done: list[Floats] = []
    first, last_saved = 0, time.monotonic()
    # The real stream: a host's replacement for sys.stderr may be a log file.
    stream = sys.__stderr__ or sys.stderr
    pace = 0.2 if stream.isatty() else 30
    with tqdm(
        desc=f"clsp: {name}", total=len(rows), unit="image", file=stream, mininterval=pace, delay=1
    ) as progress:
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            done.append(_encode(encode, [images[row] for row in batch], name))
            if len(bad := np.array(batch)[~np.isfinite(done[-1]).all(axis=1)]):
                raise ClspError(
                    f"The extractor {name} gave NaN or infinity for {name_rows(bad)}. "
                    "Check those images, or choose another extractor."
                )
            progress.update(len(batch))
            end = start + len(batch)
            if end == len(rows) or time.monotonic() - last_saved > SAVE_SECONDS:
                yield rows[first:end], np.concatenate(done)
                done, first, last_saved = [], end, time.monotonic()
