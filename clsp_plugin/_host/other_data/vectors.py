"""A source of --clsp-data that has feature vectors. The script splits it as it would its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.options import Settings
from ..._data.inputs import UNKNOWN, Ints, to_numpy
from ..._data.sets import Sets
from ..._util.cache import digest
from ..._util.errors import ClspError
from . import drawing, sources
from .specs import SetsSpec, SourceName


@dataclass(frozen=True, eq=False)
class VectorData:
    features: Any
    sets: Sets
    labels: Ints
    class_names: list[str]
    facts: dict[str, Any]
    """For the record."""
    warnings: tuple[str, ...]


def read_vectors(settings: Settings) -> VectorData | None:
    """None for a source that has images, or no features."""
    assert settings.data is not None
    name = SourceName.parse(settings.data)
    if name.data_set or name.path.is_dir():
        return None
    source = sources.read_file(name)
    if source.features is None or source.images is not None:
        return None
    if source.true_labels is None or (source.true_labels == UNKNOWN).any():
        raise ClspError(
            f"The script chooses its own test rows among those of {name.path}, so each needs a "
            "true label. To prune without them, use `clsp prune`."
        )
    if settings.test_data:
        raise ClspError("With feature vectors, the script splits the data. Leave out test_data.")
    features, labels, sets = to_numpy(source.features), source.true_labels, source.sets
    if settings.sets:
        spec, seed = SetsSpec.parse(settings.sets), settings.seed or 0
        sets = Sets.of(drawing.draw_for_vectors(features, labels, sets.shape[1], spec, seed))
    facts = {
        "name": name.path.name,
        "training_rows": len(sets),
        "test_rows": None,
        "test_origin": "the script's own split",
        "fitted_to": None,
        "read_as": [f"{name.path.name}: {', '.join(source.found)}"],
        "content": digest(features, labels.astype(np.int64)).hex(),
    }
    return VectorData(features, sets, labels, source.classes.names, facts, tuple(source.warnings))
