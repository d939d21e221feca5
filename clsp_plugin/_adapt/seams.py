"""Choose the call after which the training sets exist."""

import inspect
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .._core.errors import listing
from .._host import reach
from .._host.holders import is_array
from .._host.reach import Place
from .._plugins.adapter import Call
from . import reading
from .first_step import Served
from .messages import Finding
from .reading import Reading
from .sightings import Sighting, as_sighting

NO_SETS = "At its first step the script had nothing that looks like candidate sets"
_SIMPLE = (bool, str, int, float, type(None))


@dataclass(frozen=True, eq=False)
class Finished:
    """One call of a function of the repo."""

    code: CodeType
    names: dict[str, Any]
    """Its module's."""
    options: dict[str, Any]
    """Its plain arguments."""
    readings: dict[bytes, Reading]
    """For each of the sets that it made."""


class History:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.calls: list[Finished] = []
        self._born: dict[bytes, int] = {}
        """When some sets were first seen."""

    @property
    def has_sets(self) -> bool:
        return bool(self._born)

    def add(
        self, code: CodeType, names: dict[str, Any], call: Call, entered: int, now: int
    ) -> None:
        near = list(reach.walk(reach.of_call(call, with_variables=False), self.root))
        made = {
            seen.key
            for seen in filter(None, map(as_sighting, near))
            if self._born.setdefault(seen.key, now) >= entered
        }
        readings: dict[bytes, Reading] = {}
        if made:
            places = list(reach.walk(reach.of_call(call), self.root, repeats=True))
            places.sort(key=lambda place: place.path.startswith("call.variables"))
            for seen in filter(None, map(as_sighting, places)):
                if seen.key in made and seen.key not in readings:
                    readings[seen.key] = reading.read(seen, places)
        options = {k: v for k, v in call.arguments.items() if isinstance(v, _SIMPLE)}
        self.calls.append(Finished(code, names, options, readings))


def choose(
    history: History, served: Served, counts: Counter[CodeType]
) -> tuple[list[Finding], str]:
    """The possible seams, or else why there is none."""
    root = history.root
    places = list(reach.walk(reach.of_script(root), root))
    choices = _training_sets(history, served, places)
    if not choices:
        tables = [p for p in places if is_array(p.value) and len(p.value.shape) == 2]
        shown = [f"{p.describe()} {tuple(p.value.shape)}" for p in tables if not _is_weight(p)]
        return [], (
            f"{NO_SETS}: an (n, C) matrix of zeros and ones or of equal weights, or a list of "
            f"labels per row. Its matrices were: {listing(shown) or 'none'}."
        )
    if len(choices) > 1:
        shown = [f"{one.place.describe()} {one.sets.shape}" for one in choices]
        return [], f"Any of these could be the training sets: {listing(shown)}."
    (seen,), findings, faults = choices, [], []
    makers = [call for call in history.calls if seen.key in call.readings]
    # Best is a call that has all it needs, then one with rawer images, then an inner one.
    makers.sort(
        key=lambda call: (call.readings[seen.key].needs_variables, call.readings[seen.key].rank)
    )
    for call in makers:
        found = _as_finding(call, seen, history, counts)
        if isinstance(found, Finding):
            findings.append(found)
        else:
            faults.append(f"\n  {call.code.co_name}() cannot be the seam: {found}.")
    if not makers:
        faults.append(
            " No function of the repo makes them and returns before training. Move the lines that "
            "do into one, or call prune_dataset after them."
        )
    what = f"The sets are {seen.place.describe()}, of shape {seen.sets.shape}."
    return findings, "" if findings else what + "".join(faults)


def _is_weight(place: Place) -> bool:
    return getattr(place.value, "requires_grad", False)


def _training_sets(history: History, served: Served, places: list[Place]) -> list[Sighting]:
    """One of each group of equal sets, narrowed down by every test that leaves some."""
    choices = list({s.key: s for s in filter(None, map(as_sighting, reversed(places)))}.values())
    inside = reach.walk([Place("", served.dataset)], history.root)
    served_keys = {seen.key for seen in filter(None, map(as_sighting, inside))}
    rows = len(served.dataset) if hasattr(served.dataset, "__len__") else None
    readings = [pair for call in history.calls for pair in call.readings.items()]
    most = max((len(one.sets) for one in choices), default=0)
    made = [one for one in choices if any(key == one.key for key, _ in readings)]
    # Rows that the script slices off by itself are pruned with the sets that they come from.
    parts = {part.key: whole for part in choices for whole in made if _is_part(part, whole, made)}
    served_keys |= {parts[key].key for key in served_keys & parts.keys()}
    lengths = {
        rows,
        *(
            len(parts[one.key].sets)
            for one in choices
            if one.key in parts and len(one.sets) == rows
        ),
    }
    choices = [one for one in choices if one.key not in parts]
    tests = [
        lambda one: len(one.sets) in lengths,
        lambda one: any(key == one.key and found.has_labels for key, found in readings),
        lambda one: one.key in served_keys,
        lambda one: one in made,  # not a batch
        lambda one: rows is None and len(one.sets) == most,
    ]
    for test in tests:
        choices = list(filter(test, choices)) or choices
    return choices


def _is_part(part: Sighting, whole: Sighting, made: list[Sighting]) -> bool:
    if part in made or part.sets.shape[1] != whole.sets.shape[1]:
        return False
    some, every = (Counter(map(bytes, one.sets.dense())) for one in (part, whole))
    return some <= every


def _as_finding(
    call: Finished, seen: Sighting, history: History, counts: Counter[CodeType]
) -> Finding | str:
    found = call.readings[seen.key]
    name, function = _find_function(call)
    if function is None:
        return "it is defined inside another function"
    if found.fault:
        return found.fault
    others = [one for one in history.calls if one.code is call.code and one is not call]
    skip_if = _telling_apart(call, others) if others else ""
    if skip_if is None or counts[call.code] > len(others) + 1:
        return "it is also called for other rows, and no argument tells those calls apart"
    file, module = Path(call.code.co_filename).resolve(), call.names["__name__"]
    module = file.stem if module in reach.MAIN_NAMES else module
    depth = module.count(".") + (file.name == "__init__.py")
    return Finding(
        target=f"{module}:{name}",
        file=str(file),
        import_root=str(file.parents[depth]),
        parameters=", ".join(inspect.signature(function).parameters),
        rows=len(seen.sets),
        classes=seen.sets.shape[1],
        fields=found.fields,
        skip_if=skip_if,
        notes=found.notes,
    )


def _find_function(call: Finished) -> tuple[str, Any]:
    """Its name in its module, and itself."""
    named = dict(call.names)
    for name, value in call.names.items():
        if type(value) is not FunctionType and inspect.isclass(value):
            named |= {f"{name}.{member}": item for member, item in vars(value).items()}
    for name, value in named.items():
        if type(value) in (FunctionType, staticmethod, classmethod):
            function = getattr(value, "__func__", value)
            if getattr(inspect.unwrap(function), "__code__", None) is call.code:
                return name, function
    return "", None


def _telling_apart(call: Finished, others: list[Finished]) -> str | None:
    """A condition on a switch or a name, which holds in the other calls. Numbers vary by run."""
    for kind in (bool, str):
        for name, value in call.options.items():
            if type(value) is kind and all(one.options.get(name) != value for one in others):
                argument = f'call.arguments["{name}"]'
                if kind is bool:
                    return f"not {argument}" if value else argument
                if "train" in str(value).lower() and "/" not in str(value):
                    return f"{argument} != {value!r}"
    return None
