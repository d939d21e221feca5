"""Choose the call at which the training sets, and no other rows' sets, can be pruned."""

import inspect
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from ..._core.adapter import Call
from ..._data.sets import Sets
from ..._host import reach
from ..._host.folds import Fold, training_folds
from ..._host.found_sets import (
    FoundSets,
    codes_of,
    contains,
    key_of,
    sets_among,
    with_transposes,
)
from ..._host.matrix_views import is_array
from ..._host.reach import Place
from ..._host.steps import Step
from ..._util.errors import listing
from . import examples, reading
from .messages import Finding
from .reading import Reading

_SIMPLE = (bool, str, int, float, type(None))
_TRAINS = re.compile(r"(?i)train|fit")


@dataclass(frozen=True, eq=False)
class SeenCall:
    """The start or the end of one call of a function."""

    code: CodeType
    when: str
    names: dict[str, Any]
    """Its module's."""
    caller: dict[str, Any]
    """The name and file of its caller's module."""
    options: dict[str, Any]
    """Its plain arguments."""
    line: str
    readings: dict[bytes, list[Reading]]
    """For each of the sets that it made or was given, the best first."""


class History:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.calls: list[SeenCall] = []
        self._born: dict[bytes, int] = {}
        """When some sets were first seen."""

    @property
    def has_sets(self) -> bool:
        return bool(self._born)

    def add(
        self, code: CodeType, when: str, names: dict[str, Any], call: Call, entered: int, now: int
    ) -> None:
        near = list(reach.walk(reach.of_call(call, with_variables=False), self.root))
        # What the script made just before this call was not made in it.
        birth = now - 1 if when == "before" else now
        found_sets = list(sets_among(near))
        born = {seen.key: self._born.setdefault(seen.key, birth) for seen in found_sets}
        readings: dict[bytes, list[Reading]] = {}
        if born and (when == "before" or max(born.values()) >= entered):
            places = list(reach.walk(reach.of_call(call), self.root, repeats=True))
            places.sort(key=lambda place: place.path.startswith("call.variables"))
            places = list(with_transposes(places))
            for seen in {seen.key: seen for seen in reversed(found_sets)}.values():
                folds = [
                    one.place
                    for one in found_sets
                    if one.key != seen.key and abs(len(one.sets) - len(seen.sets)) <= 1
                ]
                is_new = when == "before" or born[seen.key] >= entered
                if is_new and not reading.is_one_of_many(seen.place, folds):
                    for key, found in reading.read(seen, places):
                        readings.setdefault(key, []).append(found)
        options = {k: v for k, v in call.arguments.items() if isinstance(v, _SIMPLE)}
        caller = {name: call.variables.get(name) for name in ("__name__", "__file__")}
        self.calls.append(SeenCall(code, when, names, caller, options, call.line, readings))


def possible_sets(history: History, step: Step, places: list[Place]) -> list[FoundSets]:
    """One of each group of equal sets, narrowed down by every test that leaves some."""
    choices = list({seen.key: seen for seen in sets_among(reversed(places))}.values())
    served = {seen.key for seen in sets_among(reach.walk([Place("", step.dataset)], None))}
    known = {key for call in history.calls for key in call.readings}
    places = list(with_transposes(places))

    def has_labels(seen: FoundSets) -> bool:
        readings = [one for call in history.calls for one in call.readings.get(seen.key, ())]
        return any(one.has_labels for one in readings) or any(
            examples.as_labels(place, seen.sets) is not None for place in places
        )

    tests = [
        lambda one: len(one.sets) == step.rows,
        lambda one: one.key in served,
        # Of a matrix and its parts, the whole. Which part trains is decided apart.
        lambda one: not any(_is_part(one.sets, other.sets) for other in choices),
        has_labels,
        lambda one: one.key in known,  # not a batch
        lambda one: len(one.sets) == max(len(other.sets) for other in choices),
    ]
    for test in tests:
        choices = list(filter(test, choices)) or choices
    return choices


def _is_part(part: Sets, whole: Sets) -> bool:
    is_smaller = len(part) < len(whole) and part.shape[1] == whole.shape[1]
    return is_smaller and contains(codes_of(whole), codes_of(part))


def innermost_folds(whole: Sets, step: Step, places: list[Place]) -> list[Fold]:
    """The training folds of `whole`. One that is split again comes after its own parts."""
    folds = training_folds(whole, step, places)
    inner = [one for fold in folds[:1] for one in training_folds(fold.sets, step, places)]
    return [*(one for one in inner if len(one.sets) > len(folds[0].sets) / 2), *folds]


def why_no_sets(choices: list[FoundSets], places: list[Place]) -> str:
    if choices:
        shown = [f"{one.place.describe()} {one.sets.shape}" for one in choices]
        return f"Any of these could be the training sets: {listing(shown)}."
    tables = [p for p in places if is_array(p.value) and len(p.value.shape) == 2]
    tables = [p for p in tables if not getattr(p.value, "requires_grad", False)]
    return (
        "At its first step the script had nothing that looks like candidate sets: an (n, C) matrix "
        "of zeros and ones or of equal weights, or a list of labels per row. Its matrices were: "
        f"{listing([f'{p.describe()} {tuple(p.value.shape)}' for p in tables]) or 'none'}."
    )


def choose(
    history: History, training: list[Sets], described: str, counts: Counter[CodeType], served: Any
) -> tuple[list[Finding], str]:
    """The possible seams, or else why there is none. `training` has one fold, in any orders.

    `served` is the data set that the batches come from, if they come from a loader.
    """
    keys, findings, faults = {*map(key_of, training)}, [], defaultdict(list)
    choices = [
        (call, found)
        for call in history.calls
        for key in keys
        for found in call.readings.get(key, ())
    ]
    if served is not None:
        inside = {id(place.value) for place in reach.walk([Place("", served)], None)}
        choices = [(c, r) for c, r in choices if not r.larger or inside & set(map(id, r.larger))]
    choices.sort(
        key=lambda pair: _drawbacks(pair[0], pair[1], history.root)
    )  # of equals, the earliest
    for call, found in choices:
        if isinstance(finding := _as_finding(call, found, history, counts), Finding):
            findings.append(replace(finding, classes=training[0].shape[1]))
        else:
            faults[finding].append(f"{call.code.co_name}()")
    reasons = [
        f"\n  {listing(dict.fromkeys(names), 3)} cannot be the seam: {fault}."
        for fault, names in faults.items()
    ]
    if not choices:
        reasons.append(
            " No function of the repo makes them and returns before training, or takes them as "
            "an argument. Move the training into one, or call prune_dataset before it."
        )
    what = f"The sets are {described}, of shape {training[0].shape}."
    return findings, "" if findings else what + "".join(reasons)


def _drawbacks(call: SeenCall, found: Reading, root: Path) -> tuple[int, ...]:
    """The gravest first."""
    names = " ".join([call.code.co_name, *call.options])
    comes_every_epoch = call.when == "before" and "epoch" in re.findall("[a-z]+", names)
    # Only a call that is yet to run can be given a copy of a matrix with other rows in it.
    writes_the_whole = call.when == "after" and "rows" in found.fields
    is_torchs = not reach.is_repo_file(call.code.co_filename, root)
    lacks = found.needs_variables, found.rank  # rawer images have a lower rank
    return comes_every_epoch, writes_the_whole, is_torchs, *lacks, call.when == "before"


def _as_finding(
    call: SeenCall, found: Reading, history: History, counts: Counter[CodeType]
) -> Finding | str:
    name, function = _find_function(call)
    if function is None:
        return "it is defined inside another function"
    if found.fault:
        return found.fault
    alike = [one for one in history.calls if one.code is call.code and one.when == call.when]
    others = [one for one in alike if one is not call and not _is_another_fold(one, call, found)]
    skip_if = next(_telling_apart(call, others, name), None)
    if skip_if is None or (counts[call.code] > len(alike) and "call.line" not in skip_if):
        return "it is also called for other rows, and no argument tells those calls apart"
    # A function of torch is no sign of the repo, so there the file that calls it stands in.
    is_own = reach.is_repo_file(call.code.co_filename, history.root)
    names = call.names if is_own else call.caller
    file = Path(names["__file__"]).resolve()
    module = _module_name(names)
    depth = module.count(".") + (file.name == "__init__.py")
    return Finding(
        target=f"{module if is_own else 'torch.utils.data'}:{name}",
        when=call.when,
        file=str(file),
        import_root=str(file.parents[depth]),
        parameters=", ".join(inspect.signature(function).parameters) if is_own else "",
        fields=found.fields,
        rows=found.rows,
        skip_if=skip_if,
        siblings=_siblings(call, name, history.root) if "self" not in str(found.fields) else [],
        unread=found.unread,
        notes=found.notes,
    )


def _module_name(names: dict[str, Any]) -> str:
    is_main = names["__name__"] in reach.MAIN_NAMES
    return Path(names["__file__"]).resolve().stem if is_main else names["__name__"]


def _siblings(call: SeenCall, name: str, root: Path) -> list[str]:
    """A script that compares several learners calls the `fit` of each, and we saw only one."""
    owner, _, method = name.rpartition(".")
    if not (owner and call.when == "before" and _TRAINS.search(method)):
        return []

    def names_of(kind: type) -> dict[str, Any]:
        names = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        is_own = reach.is_repo_file(names.get("__file__"), root)
        return names if is_own and names.get(kind.__name__) is kind else {}

    def parameters(kind: type) -> list[str] | None:
        function = vars(kind).get(method)
        return [*inspect.signature(function).parameters] if inspect.isfunction(function) else None

    seen = call.names[owner]
    family = [base for base in seen.__mro__ if names_of(base) and hasattr(base, method)]
    for kind in family:  # it grows meanwhile
        family += [one for one in kind.__subclasses__() if one not in family and names_of(one)]
    return sorted(
        f"{_module_name(names_of(kind))}:{kind.__name__}.{method}"
        for kind in family
        if kind is not seen and parameters(kind) == parameters(seen) is not None
    )


def _is_another_fold(other: SeenCall, call: SeenCall, found: Reading) -> bool:
    """Some scripts prepare all their folds before they train on the first."""
    sizes = [one.rows for readings in other.readings.values() for one in readings]
    is_alike = (other.when, other.line, other.options) == ("before", call.line, call.options)
    return is_alike and any(abs(size - found.rows) <= 1 for size in sizes)


def _find_function(call: SeenCall) -> tuple[str, Any]:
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


def _telling_apart(call: SeenCall, others: list[SeenCall], function: str) -> Iterator[str]:
    """Conditions that hold in the calls for other rows, also in those that are still to come."""
    for kind in (bool, str):  # numbers vary by run
        for name, value in call.options.items():
            if type(value) is kind and all(one.options.get(name) != value for one in others):
                argument = f'call.arguments["{name}"]'
                if kind is bool and (others or re.search("(?i)train|test", name)):
                    yield f"not {argument}" if value else argument
                if kind is str and "train" in str(value).lower() and "/" not in str(value):
                    yield f"{argument} != {value!r}"
    if not others and (call.when == "after" or _TRAINS.search(function.rpartition(".")[2])):
        yield ""
    if call.line and all(one.line != call.line for one in others):
        yield f"call.line != {call.line!r}"
