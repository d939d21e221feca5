"""Features for a set of images, extracting only what the cache lacks."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
from tqdm import tqdm

from .._data.errors import ClspError, is_out_of_memory, name_rows
from .._data.inputs import Floats
from .batches import Feeder
from .extractor import Encode, Extractor
from .images import Images
from .store import FeatureStore

# The most work that a killed extraction loses, besides the batch under way.
SAVE_SECONDS = 10.0

_PROBE = (np.arange(32 * 32 * 3) * 7 % 251).astype(np.uint8).reshape(32, 32, 3)


def extract(images: Images, extractor: Extractor, name: str, *, lock: bool = True) -> Floats:
    """One float32 row per image; shape (0, 0) for no images.

    With `lock`, processes take turns, so that those given the same images extract them once.
    Processes that were each given other images should turn it off.
    """
    if not len(images):
        return np.empty((0, 0), np.float32)
    store = FeatureStore(extractor.identity)
    row_of = {key: row for row, key in enumerate(images.keys)}
    known = store.read(row_of)
    if len(known) < len(row_of):
        images.check(row for key, row in row_of.items() if key not in known)
        with store.locked() if lock else nullcontext():
            # Another process may have done the work while we waited.
            known = store.read(row_of)
            if len(known) < len(row_of):
                known = _complete(store, row_of, images, extractor, name)
                _free_the_gpu()
    return np.array([known[key] for key in images.keys])


def _complete(
    store: FeatureStore, row_of: dict[bytes, int], images: Images, extractor: Extractor, name: str
) -> dict[bytes, Floats]:
    feeder = Feeder(images, _load(extractor, name), name)
    probe = feeder.encode([_PROBE])[0]
    known = store.read(row_of, probe)
    missing = [row for key, row in row_of.items() if key not in known]
    for rows, features in _stretches(images, missing, feeder, name):
        keys = [images.keys[row] for row in rows]
        store.write(keys, features, probe)
        known.update(zip(keys, features, strict=True))
    return known


def _load(extractor: Extractor, name: str) -> Encode:
    try:
        return extractor.load()
    except ClspError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        fix = (
            "Free some memory, or choose a smaller extractor."
            if is_out_of_memory(error)
            else "Check its name and your connection. Offline, name a local folder (hf:FOLDER), "
            "use the extractor pixels, or pass ready features."
        )
        raise ClspError(
            f"Cannot load the extractor {name} ({type(error).__name__}: {reason}). {fix}"
        ) from error


def _stretches(
    images: Images, rows: list[int], feeder: Feeder, name: str
) -> Iterator[tuple[list[int], Floats]]:
    """Extract `rows`, handing over what is done every few seconds."""
    done: list[Floats] = []
    first, end, last_saved = 0, 0, time.monotonic()
    # The real stream: a host's replacement for sys.stderr may be a log file.
    stream = sys.__stderr__ or sys.stderr
    pace = 0.2 if stream.isatty() else 30
    with tqdm(
        desc=f"clsp: {name}", total=len(rows), unit="image", file=stream, mininterval=pace, delay=1
    ) as progress:
        for features in feeder.features(rows):
            if len(bad := np.flatnonzero(~np.isfinite(features).all(axis=1))):
                named = name_rows([images.source_row(rows[end + i]) for i in bad])
                raise ClspError(
                    f"The extractor {name} gave NaN or infinity for {named}. "
                    "Check those images, or choose another extractor."
                )
            done.append(features)
            end += len(features)
            progress.update(len(features))
            if end == len(rows) or time.monotonic() - last_saved > SAVE_SECONDS:
                yield rows[first:end], np.concatenate(done)
                done, first, last_saved = [], end, time.monotonic()


def _free_the_gpu() -> None:
    """Training comes next, perhaps in other processes."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()
