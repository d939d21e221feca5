"""Choose a route for the search, and fall back when it fails."""

from dataclasses import dataclass

import numpy as np

from .._data.inputs import Floats, Ints
from .._util.device import CPU, Device
from .._util.errors import say
from . import exact

# With fewer rows, the CPU is done before a GPU has started.
FEWEST_GPU_ROWS = 10_000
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


def find_graph(unit: Floats, k: int, search: str, device: Device) -> Graph:
    """Try the routes that `search` allows, best first. The last one cannot refuse."""
    if k == 0:
        return Graph(np.empty((len(unit), 0), np.int32), "exact")
    if search in ("approximate", "faiss") and (graph := _approximate(unit, k, search)):
        return graph
    if graph := _on_gpu(unit, k, device, use_faiss=search == "faiss-gpu"):
        return graph
    is_huge = search in ("auto", "faiss-gpu") and len(unit) > MOST_EXACT_ROWS
    if is_huge and (graph := _approximate(unit, k, "approximate")):
        return graph
    return Graph(exact.nearest(unit, k), "exact")


def _on_gpu(unit: Floats, k: int, device: Device, *, use_faiss: bool) -> Graph | None:
    if len(unit) < FEWEST_GPU_ROWS and not (device.asked or use_faiss):
        return None
    if device.name == CPU:
        if use_faiss:
            say("warning: faiss-gpu needs a CUDA GPU, so the CPU searches.")
        return None
    from . import faiss_gpu, gpu

    if use_faiss and (found := gpu.on_every_rank(faiss_gpu.nearest, unit, k, device)) is not None:
        return Graph(found, "faiss-gpu")
    if (found := gpu.on_every_rank(gpu.nearest, unit, k, device)) is not None:
        return Graph(found, "exact on a GPU")
    return None


def _approximate(unit: Floats, k: int, route: str) -> Graph | None:
    from .approximate import Cells, Sample
    from .faiss_routes import InvertedLists

    rows = np.arange(len(unit))
    sample = Sample(unit, rows, k)
    try:
        index = InvertedLists(unit) if route == "faiss" else Cells(unit)
        for share in SHARES:
            if (recall := sample.recall(index.search(sample.rows, k, share))) >= WANTED_RECALL:
                return Graph(index.search(rows, k, share), route, recall)
        reason = f"That would find only {recall:.1%} of the neighbors."
    except Exception as error:
        # A broken faiss can raise anything. Faults of our own must show.
        if route != "faiss":
            raise
        reason = str(error)
    say(f"warning: the search is exact instead of {route}. {reason}")
    return None
