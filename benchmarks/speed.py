"""Time the search and both methods against the authors' route. Exits with 1 if a target is missed.

python benchmarks/speed.py DATA [exact | wide | large | approximate | gpu]

Each timing has a process of its own, whose peak memory includes the data and the imports.
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from cases import Data, load, missed
from tabulate import tabulate

from clsp_plugin import ClspWarning, evaluate, prune
from clsp_plugin._core.inputs import as_sets
from clsp_plugin._rules import vote
from clsp_plugin._search import neighbors

K, TAU = 150, 0.6
Rows = Iterator[dict[str, Any]]


class Timing(NamedTuple):
    seconds: float
    gigabytes: float
    result: Any

    def cells(self) -> dict[str, str]:
        return {"seconds": f"{self.seconds:.1f}", "peak GB": f"{self.gigabytes:.2f}"}


def timed(route: Callable[[Data], Any], make: Callable[[], Data]) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time, route, make).result()


def _time(route: Callable[[Data], Any], make: Callable[[], Data]) -> Timing:
    warnings.simplefilter("ignore", ClspWarning)
    data = make()
    with contextlib.redirect_stderr(io.StringIO()):  # a first small run does the imports
        route(Data(*(part[: min(2000, len(data.labels) // 2)] for part in data)))
    started = time.perf_counter()
    result = route(data)
    seconds = time.perf_counter() - started
    return Timing(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, result)


def cifar(folder: Path, doubled: bool = False) -> Data:
    data = load(folder, "cifar100-uniform-0.1")
    others = [np.load(folder / "cifar10.npz")["features"]] * doubled
    return data._replace(features=np.hstack([data.features, *others]))


def made_up(rows: int, classes: int = 1000, width: int = 384, false_labels: int = 10) -> Data:
    """Overlapping classes in groups of twenty. The columns' variance falls off like a model's."""
    random = np.random.default_rng(0)
    centers = random.normal(size=(classes // 20, width)).repeat(20, axis=0)
    centers = (0.45 * centers + 0.3 * random.normal(size=centers.shape)).astype(np.float32)
    labels = random.integers(classes, size=rows)
    features = random.standard_normal((rows, width), dtype=np.float32)
    for start in range(0, rows, 10_000):
        features[start : start + 10_000] += centers[labels[start : start + 10_000]]
    features *= np.arange(1, width + 1, dtype=np.float32) ** -0.3
    members = np.c_[labels, random.integers(classes, size=(rows, false_labels))]
    parts = np.ones(members.size), members.ravel(), np.arange(rows + 1) * members.shape[1]
    return Data(features, scipy.sparse.csr_matrix(parts, shape=(rows, classes)), labels)


def authors(data: Data) -> Any:
    """faiss's flat index, then the votes as one n x k x C tensor."""
    import faiss
    import torch

    unit = torch.nn.functional.normalize(torch.tensor(data.features).float()).numpy()
    flat = faiss.IndexFlatL2(unit.shape[1])
    flat.add(unit)
    nearest = flat.search(unit, K + 1)[1][:, 1:]
    holds = torch.tensor(data.candidates).float()
    ((1 - holds)[torch.from_numpy(nearest)] * holds[:, None]).sum(dim=1)
    return nearest


def search_and_votes(data: Data) -> Any:
    nearest = neighbors.graph_of(data.features, neighbors.unit_rows, K, "exact").neighbors
    sets = as_sets(data.candidates)
    vote.keep_by_vote(sets, vote.down_votes(sets, nearest), TAU)
    return nearest


def pruned(data: Data, **options: Any) -> dict[str, Any]:
    result = prune(data.features, data.candidates, **options)
    scores = evaluate(data.candidates, result.candidates, data.labels)
    return {
        "search": result.search,
        "recall": result.recall,
        "alpha %": 100 * scores.alpha,
        "beta": scores.beta,
    }


METHODS: dict[str, dict[str, Any]] = {"vote": {"k": K, "tau": TAU}, "auto": {}}


def _differ_beyond_ties(features: Any, ours: Any, theirs: Any) -> int:
    unit = neighbors.unit_rows(features)
    rows = np.flatnonzero((ours != theirs).any(axis=1))
    return sum(np.abs((unit[ours[i]] - unit[theirs[i]]) @ unit[i]).max() > 2e-6 for i in rows)


def exact(folder: Path) -> Rows:
    for doubled in (False, True):
        make = partial(cifar, folder, doubled)
        case = {"columns": (features := make().features).shape[1]}
        theirs, ours = timed(authors, make), timed(search_and_votes, make)
        yield case | {"route": "the authors' search and votes"} | theirs.cells()
        ratio = theirs.seconds / ours.seconds
        same = not _differ_beyond_ties(features, ours.result, theirs.result)
        checks = missed(ratio=ratio >= 4, memory=ours.gigabytes < 1.2, neighbors=same)
        yield case | {"route": "ours"} | ours.cells() | {"ratio": f"{ratio:.1f}"} | checks
        for name, options in METHODS.items():
            whole = timed(partial(pruned, **options), make)
            row = case | {"route": f"all of {name}"} | whole.cells()
            ratio = theirs.seconds / whole.seconds
            yield row | {"ratio": f"{ratio:.1f}"} | missed(ratio=ratio >= 2.5)


def wide(_: Path) -> Rows:
    """Needs no data."""
    for rows in (400, 4000):
        makers = [partial(made_up, rows, 20, width, 3) for width in (600, 6000)]
        narrow, broad = (timed(pruned, make) for make in makers)
        yield {"rows": rows, "columns": 600} | narrow.cells()
        checks = missed(time=broad.seconds <= 10 * narrow.seconds)
        yield {"rows": rows, "columns": 6000} | broad.cells() | checks


def large(folder: Path) -> Rows:
    theirs = timed(authors, partial(cifar, folder))
    yield {"route": "the authors', 50,000 rows"} | theirs.cells()
    for name, options in METHODS.items():
        ours = timed(partial(pruned, **options), partial(made_up, 500_000))
        checks = missed(time=ours.seconds <= 10 * theirs.seconds, memory=ours.gigabytes <= 6)
        yield {"route": f"{name}, 500,000 rows"} | ours.cells() | ours.result | checks


def approximate(folder: Path) -> Rows:
    for case in ("cifar10-uniform-0.4", "cifar100-uniform-0.1"):
        for name, options in METHODS.items():
            truth = None
            for search in ("exact", "approximate", "faiss"):
                ours = timed(partial(pruned, search=search, **options), partial(load, folder, case))
                truth = truth or ours.result
                alpha, beta = (abs(ours.result[key] - truth[key]) for key in ("alpha %", "beta"))
                checks = missed(
                    alpha=alpha <= 0.1, beta=beta <= 0.01, route=ours.result["search"] == search
                )
                yield {"case": case, "method": name} | ours.cells() | ours.result | checks


def gpu(_: Path) -> Rows:
    """Needs no data."""
    for rows, methods in ((50_000, ["vote"]), (1_300_000, ["auto"])):
        make = partial(made_up, rows)
        for name in methods:
            ours = timed(partial(pruned, **METHODS[name]), make)
            checks = missed(route=ours.result["search"] == "exact on a GPU")
            yield {"rows": rows, "route": f"all of {name}"} | ours.cells() | ours.result | checks


def main() -> int:
    parts = {part.__name__: part for part in (exact, wide, large, approximate, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("part", nargs="?", choices=parts, default="exact")
    options = parser.parse_args()
    rows = list(parts[options.part](options.data))
    print(tabulate(rows, "keys", "github", floatfmt=".3f"))
    return int(any(row.get("missed") for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
