"""Extraction by an extractor's name, on all the ranks that there are."""

import numpy as np

from .._data.inputs import Floats, Ints
from .._features.extract import extract
from .._features.images import Images
from .._work import team
from .registry import installed

# Rows go to the ranks in runs of whole batches, so each batch is what one process would form.
_RUN = 64


def extract_named(images: Images, name: str) -> Floats:
    if team.size() == 1:
        return extract(images, installed().extractor(name), name)
    _ = images.keys  # lists every missing file at once, and saves each rank the reading
    parts = [part for part in team.share(_extract_part, images, name) if len(part[0])]
    features = np.empty((len(images), parts[0][1].shape[1]), np.float32)
    for rows, found in parts:
        features[rows] = found
    return features


def _extract_part(part: team.Part, images: Images, name: str) -> tuple[Ints, Floats]:
    rows = np.flatnonzero(np.arange(len(images)) // _RUN % part.ranks == part.rank)
    some = images.subset(rows.tolist())
    return rows, extract(some, installed().extractor(name), name, lock=False)
