"""Extraction by an extractor's name, on all the ranks that there are."""

import re

import numpy as np

from .._core import team
from .._core.device import Device
from .._core.errors import ClspError
from .._core.inputs import Ints
from .._features import models, text_models
from .._features.extract import Extracted, extract
from .._features.extractor import Extractor
from .._features.inputs import Inputs
from .._features.store import same_weights
from .registry import installed

# Rows go to the ranks in runs of whole batches, so each batch is what one process would form.
_RUN = 64


def extract_named(inputs: Inputs, name: str, device: Device) -> Extracted:
    if team.size() == 1:
        return extract(inputs, _extractor(inputs, name), name, device)
    _ = inputs.keys  # lists every missing file at once, and saves each rank the reading
    # A rank that has all its rows cached loads no model, and so cannot notice new weights.
    for check_weights in (False, True):
        shared = team.share(_extract_part, inputs, name, device, check_weights)
        parts = [(rows, part) for rows, part in shared if len(rows)]
        first = parts[0][1]
        if all(_agree(first, part) for _, part in parts):
            break
    else:
        raise ClspError(
            f"The ranks have different weights for the extractor {name}, so their features cannot "
            "be compared. Give every machine the same copy of the model."
        )
    features = np.empty((len(inputs), first.features.shape[1]), np.float32)
    for rows, part in parts:
        features[rows] = part.features
    origins = {origin for _, part in parts for origin in part.origins}
    return Extracted(features, first.identity, origins, first.probe)


def reads_text_itself(name: str) -> bool:
    """Whether this extractor is a plugin's, which gets the texts as they are."""
    return re.split("[:@]", name)[0] not in models.factories()


def _extractor(inputs: Inputs, name: str) -> Extractor:
    if name.startswith(text_models.ZERO_SHOT):
        return text_models.zero_shot_towers(name.removeprefix(text_models.ZERO_SHOT))[0]
    if inputs.noun == "text" and not reads_text_itself(name):
        return text_models.sentence_encoder(name)
    return installed().extractor(name)


def _agree(one: Extracted, other: Extracted) -> bool:
    return one.probe is None or other.probe is None or same_weights(one.probe, other.probe)


def _extract_part(
    part: team.Part, inputs: Inputs, name: str, device: Device, check_weights: bool
) -> tuple[Ints, Extracted]:
    rows = np.flatnonzero(np.arange(len(inputs)) // _RUN % part.ranks == part.rank)
    some, extractor = inputs.subset(rows.tolist()), _extractor(inputs, name)
    return rows, extract(some, extractor, name, device, lock=False, check_weights=check_weights)
