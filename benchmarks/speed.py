"""Time the search and both methods against the authors' route. Exits with 1 if a target is missed.

python benchmarks/speed.py DATA [exact | wide | approximate | gpu]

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

from clsp_plugin import ClspWarning, PruneResult, evaluate, prune

K, TAU, RUNS = 150, 0.6, 3
LEAST_RATIOS = {"vote": 5.0, "auto": 2.5}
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
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return Timing(seconds, gigabytes, result)


def cifar(folder: Path) -> Data:
    return load(folder, "cifar100-uniform-0.1")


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
    votes = ((1 - holds)[torch.from_numpy(nearest)] * holds[:, None]).sum(dim=1)
    return nearest, votes.numpy()


def pruned(data: Data, **options: Any) -> PruneResult:
    return prune(data.features, data.candidates, **options)


def scored(result: PruneResult, data: Data) -> dict[str, Any]:
    scores = evaluate(data.candidates, result.candidates, data.labels)
    return {
        "search": result.search,
        "recall": result.recall,
        "alpha %": 100 * scores.alpha,
        "beta": scores.beta,
    }


METHODS: dict[str, dict[str, Any]] = {"vote": {"method": "vote", "k": K, "tau": TAU}, "auto": {}}


def _against_the_authors(data: Data, ours: PruneResult, nearest: Any, votes: Any) -> dict[str, int]:
    """The rows whose sets differ, and those of them that no tie among the neighbors explains."""
    removable = -(-round(10 * TAU) * (data.candidates.sum(axis=1) - 1) // 10)
    most = np.take_along_axis(-np.sort(-votes), removable[:, None], axis=1)
    rows = np.flatnonzero((ours.candidates != data.candidates & (votes <= most)).any(axis=1))
    unit = data.features / np.linalg.norm(data.features, axis=1, keepdims=True)

    def has_a_tie(row: Any) -> bool:
        swapped = np.setxor1d(ours.neighbors[row], nearest[row])
        return len(swapped) > 0 and np.ptp(unit[swapped] @ unit[row]) < 2e-6

    return {"other sets": len(rows), "without a tie": sum(not has_a_tie(row) for row in rows)}


def exact(folder: Path) -> Rows:
    make = partial(cifar, folder)
    for run in range(1, RUNS + 1):
        theirs = timed(authors, make)
        yield {"run": run, "route": "the authors' search and votes"} | theirs.cells()
        for name, options in METHODS.items():
            ours = timed(partial(pruned, **options), make)
            ratio = theirs.seconds / ours.seconds
            row = {"run": run, "route": f"all of {name}"} | ours.cells() | {"ratio": f"{ratio:.2f}"}
            if name == "vote":
                row |= _against_the_authors(make(), ours.result, *theirs.result)
            yield row | missed(ratio=ratio >= LEAST_RATIOS[name], sets=not row.get("without a tie"))


def wide(_: Path) -> Rows:
    """Needs no data."""
    for rows in (400, 4000):
        makers = [partial(made_up, rows, 20, width, 3) for width in (600, 6000)]
        narrow, broad = (timed(pruned, make) for make in makers)
        yield {"rows": rows, "columns": 600} | narrow.cells()
        checks = missed(time=broad.seconds <= 10 * narrow.seconds)
        yield {"rows": rows, "columns": 6000} | broad.cells() | checks


def approximate(folder: Path) -> Rows:
    for case in ("cifar10-uniform-0.4", "cifar100-uniform-0.1"):
        make = partial(load, folder, case)
        for name, options in METHODS.items():
            truth = None
            for search in ("exact", "approximate", "faiss"):
                ours = timed(partial(pruned, search=search, **options), make)
                scores = scored(ours.result, make())
                truth = truth or scores
                alpha, beta = (abs(scores[key] - truth[key]) for key in ("alpha %", "beta"))
                route = scores["search"] == search
                checks = missed(alpha=alpha <= 0.1, beta=beta <= 0.01, route=route)
                yield {"case": case, "method": name} | ours.cells() | scores | checks


def gpu(_: Path) -> Rows:
    """Needs no data. A GPU's time includes importing torch and starting CUDA."""
    make = partial(made_up, 50_000, 100)
    for name, options in METHODS.items():
        cpu, ours = (timed(partial(pruned, device=d, **options), make) for d in ("cpu", None))
        case = {"rows": 50_000, "method": name}
        yield case | cpu.cells() | scored(cpu.result, make())
        other_sets = (ours.result.candidates != cpu.result.candidates).any(axis=1).sum()
        yield case | _on_a_gpu(ours, make()) | {"other sets": other_sets}
    make = partial(made_up, 1_280_000)
    yield {"rows": 1_280_000, "method": "auto"} | _on_a_gpu(timed(pruned, make), make())


def _on_a_gpu(ours: Timing, data: Data) -> dict[str, Any]:
    checks = missed(route=ours.result.search == "exact on a GPU")
    return ours.cells() | scored(ours.result, data) | checks


def main() -> int:
    parts = {part.__name__: part for part in (exact, wide, approximate, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of benchmark features and cases")
    parser.add_argument("part", nargs="?", choices=parts, default="exact")
    options = parser.parse_args()
    rows = list(parts[options.part](options.data))
    print(tabulate(rows, "keys", "github", floatfmt=".3f"))
    return int(any(row.get("missed") for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
