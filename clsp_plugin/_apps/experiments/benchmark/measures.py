"""The measurements of `clsp bench`, and the journal from which they resume."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .... import theory
from ...._api.run import run
from ...._builtin.pruning.methods import REVISIONS
from ...._builtin.pruning.metrics import Scores, evaluate, score
from ...._builtin.pruning.vote import down_votes, keep_by_vote, paper_setting
from ...._core.adapter import TrainingSet
from ...._core.dataset import Context
from ...._core.registry import installed
from ...._data.inputs import Ints, Mask, as_sets
from ...._search import neighbors
from ...._search.neighbors import depth_for_votes, graph_of, unit_rows
from ...._util.cache import cache_beside, digest
from ...._util.errors import say
from ...._util.files import atomic_write
from ..comparison.arms import Arm
from ..comparison.store import paths_of
from .data import Data
from .paper import EXTRACTORS, INSTANCE, PRESETS, Case, cases_of

FORMAT_VERSION = 1

Row = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "journal.json"
        self._entries: dict[str, list[Row]] = {}
        # It only saves time, so a damaged one is started afresh.
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._file.read_bytes())
            self._entries = saved["entries"] if saved["format_version"] == FORMAT_VERSION else {}

    def measure(self, title: str, job: Callable[..., list[Row]], *inputs: Any) -> list[Row]:
        """`job(*inputs)`, unless that was done before."""
        key = digest(job.__name__, REVISIONS, neighbors.REVISION, *inputs).hex()
        if key not in self._entries:
            say(title)
            self._entries[key] = job(*inputs)
            saved = {"format_version": FORMAT_VERSION, "entries": self._entries}
            with atomic_write(self._file) as file:
                file.write(json.dumps(saved).encode())
        return self._entries[key]


KS = (5, 20, 50, 100, 150, 200)
TAUS = (0.1, 0.2, 0.4, 0.6, 0.8, 1.0)
DELTAS, RHOS = (0.2, 0.4, 0.6, 0.8), (0.2, 0.8)

Tables = dict[str, list[Row]]


def measure(
    data: Data, arms: list[Arm], generators: Collection[str], seed: int, journal: Journal
) -> Tables:
    tables: Tables = defaultdict(list)
    chosen = (case for case in cases_of(data.name, data.classes) if case.generator in generators)
    cases = [(case, *data.draw(case, seed)) for case in chosen]
    # One extractor at a time, so that its cases share their neighbors.
    for (extractor, features), (case, rows, sets) in product(data.features.items(), cases):
        inputs = features[rows], sets, data.labels[rows]
        k, tau = paper_setting(data.name, case.generator)
        k = min(k, len(sets) - 1)
        head, title = (
            {"data": data.name, "sets": case.name},
            f"{data.name}, {case.name}, {extractor}",
        )
        swept = journal.measure(f"{title}: sweep", _sweep, *inputs, (k, *KS), (tau, *TAUS))
        tables["extractors"].append(
            head | {"extractor": extractor} | _only(swept[0], "same class", "F")
        )
        measured = {}
        for arm in arms:
            options = ({"k": k, "tau": tau} if arm.method == "vote" else {}) | arm.with_shared({})
            if "plugins" in options or paths_of(options) or "zero_shot" in options:
                # The journal could not tell that their code, files or images have changed.
                say(f"{title}: {arm.name}")
                (row,) = _pruning(*inputs, options, data, rows)
            else:
                (row,) = journal.measure(f"{title}: {arm.name}", _pruning, *inputs, options)
            setting = {name: options.get(name) for name in ("k", "tau")}
            setting |= {"settings": arm.spec} if arm.spec != arm.name else {}
            measured[arm.name] = setting | {"size before": float(sets.sum(axis=1).mean())} | row
        f_scores = {name: row["F"] for name, row in measured.items()}
        published = {"published": _published_f(case, extractor)}
        tables["methods"].append(head | {"extractor": extractor} | published | f_scores)
        if extractor != next(iter(data.features)):
            continue
        tables["pruning"] += [head | {"method": name} | row for name, row in measured.items()]
        tables["pruning"] += _published(head, case, data.name)
        if not case.imbalance:
            grid = {
                (row["k"], row["tau"]): _only(row, "k", "tau", "alpha", "beta", "F")
                for row in swept
            }
            tables["sweep"] += [head | grid[key] for key in product(KS, TAUS) if key in grid]
            rates = journal.measure(f"{title}: delta and rho", _rates, *inputs)
            tables["distinguishability"] += [head | row for row in rates]
    for case, _, _ in cases:
        for name, f_score in zip(EXTRACTORS, case.f_scores, strict=False):
            row = {"extractor": f"{name} (paper)", "same class": None, "F": f_score}
            tables["extractors"].append({"data": data.name, "sets": case.name} | row)
    return tables


def _only(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def _cells(scores: Scores) -> Row:
    return {"alpha": 100 * scores.alpha, "beta": scores.beta, "F": 100 * scores.f_score}


def _published(head: Row, case: Case, data: str) -> list[Row]:
    if not case.published:
        return []
    figures = zip(("size before", "size after", "alpha", "beta"), case.published, strict=True)
    setting = paper_setting(data, case.generator)._asdict()
    return [head | {"method": "paper"} | setting | dict(figures) | {"F": case.f_scores[-1]}]


def _published_f(case: Case, extractor: str) -> float | None:
    """The paper's instance-dependent sets are not ours."""
    scores = dict(zip(PRESETS, case.f_scores, strict=False))
    return None if case.generator == INSTANCE else scores.get(extractor.partition(":")[0])


def _pruning(
    features: Any,
    sets: Mask,
    labels: Ints,
    options: Row,
    data: Data | None = None,
    rows: Any = None,
) -> list[Row]:
    """`data` lends the images of its `rows`, and its class names."""
    given = TrainingSet(candidates=sets, features=features)
    if data and data.images:
        images = data.images.subset(np.arange(len(data.labels))[rows].tolist())
        given = replace(given, images=images, class_names=data.class_names)
    context = Context(cache=cache_beside(features))
    result = run(given, installed().settings(options), context).result
    size = {"size after": float(result.candidates.sum(axis=1).mean())}
    estimate: Row = {"estimated alpha": 100 * result.estimated_error, "reliable": result.reliable}
    if not result.has_estimate:  # only our own step makes one
        estimate = dict.fromkeys(estimate)
    return [size | _cells(evaluate(sets, result.candidates, labels)) | estimate]


def _same_class(features: Any, labels: Ints, k: int) -> tuple[Ints, float]:
    """The k nearest rows, and the share of them that has the row's class."""
    depth = depth_for_votes(k, len(labels))
    nearest = graph_of(features, unit_rows, depth, cache=cache_beside(features)).neighbors[:, :k]
    return nearest, float(np.mean(labels[nearest] == labels[:, None]))


def _sweep(
    features: Any,
    mask: Mask,
    labels: Ints,
    ks: tuple[int, ...],
    taus: tuple[float, ...],
) -> list[Row]:
    """The rule alone, without the estimate that `prune` adds to it."""
    sets, rows = as_sets(mask), []
    for k in dict.fromkeys(k for k in ks if k < len(sets)):
        votes = down_votes(sets, _same_class(features, labels, k)[0])
        purity = {"same class": _same_class(features, labels, 5)[1]}
        for tau in dict.fromkeys(taus):
            scores = score(sets, keep_by_vote(sets, votes, tau), labels)
            rows.append({"k": k, "tau": tau} | _cells(scores) | purity)
    return rows


def _rates(features: Any, sets: Mask, labels: Ints) -> list[Row]:
    measured = theory.distinguishability(features, sets, labels, [k for k in KS if k < len(sets)])
    return [
        one._asdict() | {"delta by class": 1 - _same_class(features, labels, one.k)[1]}
        for one in measured
    ]


def bounds() -> Tables:
    """At the values of the paper's plots."""
    first = [
        {"rho": rho, "delta": delta, "k": k, "bound": theory.error_bound(k, delta, rho, 3, 1)}
        for rho, delta, k in product(RHOS, DELTAS, range(5, 201, 5))
    ]
    second = [
        {"k": k, "rho": rho, "delta": delta, "gamma": gamma}
        | {"bound": theory.error_bound(k, delta, rho, 6, gamma)}
        | {"extra": theory.extra_error_bound(k, delta, rho, 6, gamma - 1, gamma)}
        for k, rho, delta, gamma in product((20, 50), RHOS, DELTAS, range(1, 6))
    ]
    return {"theorem1": first, "theorem2": second}
