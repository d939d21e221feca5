"""What a release promised: its results on some data, and its public surface.

`python -m tests.released FOLDER`, with that release installed, writes both. The copies in
tests/samples/released-* must never be written again.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import io
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse

import clsp_plugin

from .helpers import clusters, main, python


def _data(kind):
    features, sets, labels = clusters(rows=1100, classes=6, spread=1.4, width=12)
    if kind == "many classes":
        features, sets, labels = clusters(rows=1050, classes=210, rate=0.01, width=12)
    elif kind == "instance-dependent":
        centers = np.stack([features[labels == label].mean(axis=0) for label in range(6)])
        alike = np.linalg.norm(features[:, None] - centers, axis=2).argsort(axis=1)[:, :2]
        sets = np.eye(6, dtype=bool)[np.c_[alike, labels]].any(axis=1)
    elif kind == "popular label":
        sets = np.c_[sets, np.random.default_rng(9).random(len(sets)) < 0.9]
    elif kind == "missing labels":
        features = clusters(rows=1100, classes=6, width=12)[0]
        robbed = np.flatnonzero(sets.sum(axis=1) > 1)[::8]
        sets[robbed, labels[robbed]] = False
    elif kind == "shuffled":
        features = np.random.default_rng(0).permutation(features)
    elif kind == "few rows":
        features, sets, labels = features[:90], np.pad(sets[:90], ((0, 0), (0, 2))), labels[:90]
    return features, sets, labels


KINDS = ["many classes", "instance-dependent", "popular label", "missing labels", "shuffled"]
CASES = [
    *((kind, method) for kind in ("uniform", "many classes") for method in ("vote", "verified")),
    *((kind, "auto") for kind in ("uniform", "few rows", *KINDS)),
]


def outputs(kind, method, sparse=False):
    features, sets, labels = _data(kind)
    checked = clsp_plugin.sample_to_verify(len(sets), min(300, len(sets)))
    options = {
        "auto": {},
        "vote": {"k": 20, "tau": 0.9},
        "verified": {"max_error": 0.03, "verified": {row: labels[row] for row in checked}},
    }[method]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", clsp_plugin.ClspWarning)
        given = scipy.sparse.csr_matrix(sets) if sparse else sets
        result = clsp_plugin.prune(features, given, **options)
    names = "method", "revision", "k", "tau", "search", "recall", "reliable", "warnings"
    return {
        "kept": result.candidates[sets],
        "probabilities": result.probabilities[sets],
        "votes": result.votes[sets].astype(np.int8),
        "suspect_rows": result.suspect_rows,
        "estimated_error": result.estimated_error,
        "facts": json.dumps({name: getattr(result, name) for name in names}),
    }


def _parameters(function):
    """Positions count too, so each positional parameter carries its own."""
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        is_plain = isinstance(one.default, str | int | float | tuple | None)
        default = "" if one.default is one.empty else f"={one.default!r}" if is_plain else "=..."
        where = f" at {place}" if one.kind == one.POSITIONAL_OR_KEYWORD else ""
        yield f"{one.name}{default} {one.kind.name.lower()}{where}"
        if default:  # One that gains a default can still be given.
            yield f"{one.name} {one.kind.name.lower()}{where}"


def _names():
    for module in ("", ".theory", ".generators", ".datasets", ".testing", ".repairs"):
        module = importlib.import_module(f"clsp_plugin{module}")
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path
            is_class = inspect.isclass(thing) and not issubclass(thing, Exception)
            # Users get a result, and never make one.
            if inspect.isfunction(thing) or (is_class and name != "PruneResult"):
                yield from (f"{path}({one})" for one in _parameters(thing))
            if is_class:
                fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
                members = {*dir(thing), *(field.name for field in fields)}
                yield from (f"{path}.{one}" for one in members if not one.startswith("_"))


def _printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main(list(map(str, words)))
    return text.getvalue()


def _flags(folder):
    for command in re.findall(r"^    (\w+) ", _printed("--help"), re.M):
        for flag in re.findall(r"--[a-z-]+[a-z]\b", _printed(command, "--help")):
            yield f"clsp {command} {flag}"
    yield from re.findall(r"--clsp[a-z-]*[a-z]\b", python(folder, "-c", "", "--clsp-help").stdout)


def _keys(value, path):
    yield path
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from _keys(inner, f"{path}.{key}")
    if isinstance(value, list) and value:
        yield from _keys(value[0], path)


def _record(folder):
    features, sets, labels = _data("few rows")
    np.savez(folder / "data.npz", features=features, candidates=sets, labels=labels)
    lines = ["row,true label", *(f"{row},{labels[row]}" for row in range(60))]
    (folder / "checked.csv").write_text("\n".join(lines))
    options = ["--verified", folder / "checked.csv", "--max-error", 0.1, "--out", folder / "out"]
    _printed("prune", folder / "data.npz", *options)
    yield from _keys(json.loads((folder / "out/summary.json").read_text()), "summary")
    for file in (folder / "out").glob("*"):
        yield file.name
        yield from (f"{file.name}: {n}" for n in (np.load(file) if file.suffix == ".npz" else ()))


@functools.cache
def surface():
    """One line per promise."""
    with tempfile.TemporaryDirectory() as folder:
        return {*_names(), *_flags(Path(folder)), *_record(Path(folder))}


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()
    arrays = {f"{k}, {m}: {n}": v for k, m in CASES for n, v in outputs(k, m).items()}
    np.savez_compressed(target / "outputs.npz", **arrays)
    (target / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface())))
