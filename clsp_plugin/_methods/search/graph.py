"""Choose a route for the search, and fall back when it fails."""

from dataclasses import dataclass

import numpy as np

from ..._data.errors import ClspError, is_out_of_memory, say
from ..._data.inputs import Floats, Ints
from . import exact, gpu
from .cells import Cells
from .faiss_routes import InvertedLists
from .recall import Sample

# From here on a CPU searches approximately, unless told otherwise.
MOST_EXACT_ROWS = 200_000
# Misses fall on outlying rows, whose labels are the ones at risk: at 0.92, vote lost a quarter
# more true labels on CIFAR.
WANTED_RECALL = 0.99
# Of all rows, those that each is compared with. Beyond the last, exact search costs little more.
SHARES = 2.0 ** np.arange(-9, -1.9, 0.5)


@dataclass(frozen=True, eq=False)
class Graph:
    neighbors: Ints
    """(n, k) other rows, nearest first."""
    route: str
    recall: float | None = None
    """Of an approximate route."""


def choose_route(rows: int, search: str) -> str:
    if search == "auto":
        return "exact" if rows <= MOST_EXACT_ROWS or gpu.is_available() else "approximate"
    return search


def find_graph(unit: Floats, k: int, route: str) -> Graph:
    if k == 0:
        return Graph(np.empty((len(unit), 0), np.int32), "exact")
    if route != "exact":
        try:
            return _approximate(InvertedLists(unit) if route == "faiss" else Cells(unit), unit, k)
        except Exception as error:
            # A broken faiss can raise anything. Faults of our own must show.
            if route != "faiss" and not isinstance(error, ClspError):
                raise
            say(f"warning: the search is exact instead of {route}. {error}")
    if len(unit) >= gpu.FEWEST_ROWS and gpu.is_available():
        try:
            return Graph(gpu.nearest(unit, k), "exact on a GPU")
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            say("warning: the GPU has too little free memory, so the CPU searches.")
    return Graph(exact.nearest(unit, k), "exact")


def _approximate(index: Cells | InvertedLists, unit: Floats, k: int) -> Graph:
    rows = np.arange(len(unit))
    sample = Sample(unit, rows, k)
    for share in SHARES:
        if (recall := sample.recall(index.search(sample.rows, k, share))) >= WANTED_RECALL:
            return Graph(index.search(rows, k, share), index.route, recall)
    raise ClspError(f"That would find only {recall:.1%} of the neighbors.")
