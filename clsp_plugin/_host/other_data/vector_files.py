"""--clsp-data for a script that trains on feature vectors: stand in for the file that it loads."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core.adapter import TrainingSet
from ..._data.inputs import to_numpy
from ..._util.errors import ClspError, listing
from ..found_sets import codes_of
from ..matrices import own_sets
from .supply import Supplied
from .vectors import VectorData


class VectorFiles:
    def __init__(self, data: VectorData) -> None:
        self.data = data
        one_hot = np.eye(data.sets.shape[1], dtype=bool)[data.labels]
        self._vectors = Vectors(data.features, data.sets.dense(), one_hot)
        self._was_served = False
        self._fault = "The script loads no .mat or .npz file."

    def instead_of(self, name: Any, load: Callable[[], Any]) -> Any:
        """What the script gets for the file `name`, which `load` reads."""
        if not any(map(os.path.exists, (name, f"{name}.mat"))):
            self._was_served = True
            return _in_the_usual_layouts(self._vectors)
        own = load()
        try:
            arrays = _in_the_layout_of(own, self._vectors, Path(name).name)
        except ClspError as error:  # it may be another of its files
            self._fault = str(error)
            return own
        self._was_served = True
        return arrays if isinstance(own, dict) else _as_npz(arrays)

    def at_the_seam(self, host: TrainingSet) -> Supplied:
        own, given = own_sets(host), self.data.sets
        if not self._was_served:
            raise ClspError(f"--clsp-data found nothing to stand in for. {self._fault}")
        if own.shape[1] != given.shape[1] or not np.isin(codes_of(own), codes_of(given)).all():
            raise ClspError(
                "The script's training sets are not those of --clsp-data. With its own arguments, "
                "choose a data set whose sets it reads from a file."
            )
        data = replace(host, class_names=self.data.class_names, dataset=None, generator=None)
        return Supplied(data, warnings=self.data.warnings, facts=self.data.facts)


def _as_npz(arrays: dict[str, Any]) -> Any:
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    return np.lib.npyio.NpzFile(file, allow_pickle=True)


class Vectors(NamedTuple):
    """Each has a row per example."""

    features: Any
    sets: Any
    one_hot_labels: Any


def _in_the_usual_layouts(data: Vectors) -> dict[str, Any]:
    """The field's two ways to keep Lost, MSRCv2 and their kin in a .mat file."""
    from scipy.sparse import csc_matrix

    features, sets, labels = (np.array(one, float) for one in data)
    by_column = {"partial_target": csc_matrix(sets.T), "target": csc_matrix(labels.T)}
    by_row = {"features": features, "p_labels": sets, "logitlabels": labels}
    return {"data": features, **by_column, **by_row}


def _in_the_layout_of(own: Mapping[str, Any], data: Vectors, name: str) -> dict[str, Any]:
    """With the names, directions and types that the script's own file has."""
    tables = {
        k: to_numpy(v) for k, v in own.items() if getattr(v, "dtype", np.dtype("O")).kind in "biuf"
    }
    shapes = [
        t.shape for t in tables.values() if t.ndim == 2 and min(t.shape) > 1 and _is_binary(t)
    ]
    rows, classes = sorted(max(shapes, key=max, default=(0, 0)), reverse=True)
    found, roles = dict(own), []
    for key, table in tables.items():
        if rows not in table.shape or table.ndim > 2:
            continue
        is_by_column = table.shape[0] != rows
        role, new = _stand_in(table.T if is_by_column else table, classes, data)
        if role is None:
            del found[key]  # such as the row numbers of a split, which fit no other data
            continue
        new = (new.T if is_by_column else new).astype(float if role == "features" else table.dtype)
        new = new.astype(table.dtype) if table.dtype.kind == "f" else new
        found[key] = type(own[key])(new) if hasattr(own[key], "toarray") else new
        roles.append(role)
    if roles.count("features") != 1 or roles.count("sets") != 1:
        raise ClspError(
            f"The arrays of {name}, {listing(tables)}, are not one table of features and one of "
            "sets. Save your data in that file's layout instead."
        )
    return found


def _is_binary(table: Any) -> bool:
    return bool(np.isin(table, (0, 1)).all())


def _stand_in(table: Any, classes: int, data: Vectors) -> tuple[str | None, Any]:
    if table.ndim == 1 or table.shape[1] == 1:
        first = int(table.max() == classes)
        is_labels = np.isin(table - first, np.arange(classes)).all() and table.max() >= classes - 1
        labels = data.one_hot_labels.argmax(axis=1).reshape(-1, *table.shape[1:]) + first
        return "labels" if is_labels else None, labels
    if table.shape[1] != classes or not _is_binary(table):
        return "features", np.array(data.features)
    is_truth = table.sum(axis=1).max() == 1
    return ("labels", data.one_hot_labels) if is_truth else ("sets", data.sets)
