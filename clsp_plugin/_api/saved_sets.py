"""--clsp-candidates: saved sets, lined up with the rows and classes that a host has loaded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._builtin.extractors.features import source_of
from .._core.dataset import PartialLabelDataset
from .._data.images import Images
from .._data.inputs import UNKNOWN, Floats, Ints, Mask, SourceRows, as_sets
from .._data.sets import Sets
from .._formats.text import as_number, fold
from .._record.folders import CANDIDATES, SUMMARY
from .._record.record import SOFT, read_record, require_readable
from .._util.errors import ClspError, listing, name_rows
from .._util.files import read_arrays

Names = Sequence[str] | None

# In log-likelihood, beyond the price of having chosen among all orders.
_MARGIN = 3.0


def places_by_name(saved: Names, own: Names) -> list[int] | None:
    """The host's number of each saved class, if the host has a class of every such name."""
    if not (saved and own) or all(as_number(name) is not None for name in saved):
        return None
    for key in (str, lambda name: "".join(filter(str.isalnum, fold(name)))):
        numbers = {key(name): number for number, name in enumerate(own)}
        places = [numbers.get(key(name), -1) for name in saved]
        if len(numbers) == len(own) and -1 not in places and len(set(places)) == len(places):
            return places
    return None


def require_same_order(sets: Mask, labels: Ints, path: Path, names: Names) -> None:
    """The labels can only refuse the sets. To reorder them would be to prune with the truth."""
    from scipy.optimize import linear_sum_assignment

    classes, pairs = sets.shape[1], Sets.of(sets)
    counts = np.zeros((classes, classes))  # at [y, j]: how many rows of class y hold j
    np.add.at(counts, (labels[pairs.rows], pairs.labels), 1)
    best = linear_sum_assignment(counts + 0.5 * np.eye(classes) / classes, maximize=True)[1]
    worth = _worth_of_a_row(counts, best, len(labels))
    for cycle in _cycles(best):
        gain = counts[cycle, best[cycle]].sum() - counts[cycle, cycle].sum()
        if gain * worth > len(cycle) * np.log(classes) + _MARGIN:
            moves = [
                f"its class {found}{f' ({names[found]})' if names else ''} fits the script's {own}"
                for own, found in enumerate(best.tolist())
                if own != found
            ]
            raise ClspError(
                f"The classes of {path} are in another order than the script's: {listing(moves)}. "
                "Put its columns in the script's class order. For the record of a table that names "
                "its labels, run `clsp prune` again with --classes, listing them in that order."
            )


def _worth_of_a_row(counts: Floats, best: Ints, rows: int) -> float:
    """The log of the odds ratio that a set holds its true label, against a false one."""
    classes, found = len(counts), counts[np.arange(len(counts)), best].sum()
    true = ((found + counts.trace()) / 2 + 1) / (rows + 2)
    false = (counts.sum() - found + 1) / (rows * (classes - 1) + 2)
    return float(np.log(true / (1 - true) * (1 - false) / false))


def _cycles(permutation: Ints) -> Iterator[list[int]]:
    left = set(np.flatnonzero(permutation != np.arange(len(permutation))).tolist())
    while left:
        cycle = [min(left)]
        while (following := int(permutation[cycle[-1]])) != cycle[0]:
            cycle.append(following)
        left -= set(cycle)
        yield cycle


_ARRAYS = ("candidates", "pruned", "original", "classes", "row_keys", "images", "format_version")


def saved_sets(
    path: Path, dataset: PartialLabelDataset, labels: Ints | None, source_rows: SourceRows | None
) -> tuple[Sets, Floats | None, list[str]]:
    """The sets for the dataset's rows, any weights, and warnings about how sure the match is."""
    path = path / CANDIDATES if path.is_dir() else path
    arrays = read_arrays(path, *_ARRAYS, SOFT)
    require_readable(path, arrays.get("format_version", 0))
    if not arrays.keys() & {"pruned", "candidates"}:
        raise ClspError(f"{path} has no array called 'candidates' or 'pruned'.")
    sets: Any = as_sets(arrays.get("pruned", arrays.get("candidates")), allow_empty=True).dense()
    # Pruning may have starved a class, so a record is judged by the sets that it started from.
    original = arrays.get("original", sets) > 0
    if SOFT in arrays:  # they go through every reordering in the mask's place
        sets = _weighted(sets, arrays[SOFT], path)
    rows, classes = dataset.sets.shape
    names = _class_names(path, arrays, sets.shape[1])
    if places := places_by_name(names, dataset.class_names):
        sets, original = (_widened(one, places, classes) for one in (sets, original))
    elif sets.shape[1] != classes:
        raise ClspError(f"{path} has {sets.shape[1]} classes, and this run has {classes}.")

    saved_keys = [key.tobytes() for key in arrays.get("row_keys", ())]
    if "images" in arrays:
        saved_keys = Images(arrays["images"]).keys
    warnings = []
    if saved_keys and (keys := source_of(dataset).row_keys()):
        if len(saved_keys) != len(sets):
            raise ClspError(f"{path} has {len(saved_keys)} images for {len(sets)} candidate sets.")
        order = _match(keys, saved_keys, path)
        sets, original = sets[order], original[order]
    elif len(sets) != (rows := source_rows.total if source_rows else rows):
        raise ClspError(
            f"{path} has {len(sets)} rows, and this run has {rows}. Save the images in it too, "
            "as 'images', so that the rows can be matched."
        )
    else:
        if source_rows:
            sets, original = sets[source_rows.numbers], original[source_rows.numbers]
        warnings.append(f"The rows of {path.name} were matched by position, not by their images.")
    if len(empty := np.flatnonzero(~sets.any(axis=1) & (dataset.sets.sizes > 0))):
        raise ClspError(f"{path} has an empty set for {name_rows(empty)}. Give each a candidate.")
    is_matched_record = "row_keys" in arrays and not warnings
    are_the_hosts = Sets.of(original).equals(dataset.sets)
    if labels is not None and not are_the_hosts:
        # Matched names prove nothing: a matrix may have been given them in the wrong order.
        known = original[labels != UNKNOWN], labels[labels != UNKNOWN]
        require_same_order(*known, path, dataset.class_names if places else names)
        if not is_matched_record:
            _require_fit(*known, path)
    elif not (places or are_the_hosts):
        warnings.append(
            f"The classes of {path.name} were matched by position: the adapter gives neither "
            "their names nor true labels to check the order with."
        )
    found = Sets.of(sets)
    return found, sets[found.rows, found.labels] if SOFT in arrays else None, warnings


def _weighted(sets: Mask, soft: Any, path: Path) -> Floats:
    fits = soft.shape == sets.shape and soft.dtype.kind in "biuf"
    if not (fits and np.array_equal(soft > 0, sets) and ((soft >= 0) & (soft <= 1)).all()):
        raise ClspError(
            f"The {SOFT} of {path} do not fit its sets: each candidate needs a weight above 0 "
            "and at most 1, and every other label 0. Correct that array, or delete it."
        )
    return soft.astype(np.float32)


def record_at(path: Path) -> Path | None:
    """The folder of the record that `path` names, if it names one."""
    file = path / CANDIDATES if path.is_dir() else path
    return file.parent if file.name == CANDIDATES and file.with_name(SUMMARY).exists() else None


def saved_generator(path: Path) -> str | None:
    """What drew the sets of a record, unless a pruning has changed them since."""
    summary = read_record(path).summary if record_at(path) else {}
    return summary.get("generator") if summary.get("beta") == 0 else None


def _class_names(path: Path, arrays: dict[str, Any], count: int) -> list[str] | None:
    names = arrays["classes"].astype(str).ravel().tolist() if "classes" in arrays else None
    if record_at(path):
        names = read_record(path).summary.get("class_names")
    if names and len(names) != count:
        raise ClspError(f"{path} has {len(names)} class names for {count} classes.")
    return names


def _widened(sets: Any, places: list[int], classes: int) -> Any:
    table = np.zeros((len(sets), classes), sets.dtype)
    table[:, places] = sets
    return table


def _match(keys: list[bytes], saved_keys: list[bytes], path: Path) -> list[int]:
    places = defaultdict(list)
    for row, key in enumerate(saved_keys):
        places[key].append(row)
    if absent := [row for row, key in enumerate(keys) if key not in places]:
        raise ClspError(
            f"{path} is not about the same examples: it lacks this run's {name_rows(absent)}. "
            "Use the data set, split and seed that it was saved with."
        )
    # Copies of one image take its saved sets in turn, so the same order replays exactly.
    return [places[key].pop(0) if len(places[key]) > 1 else places[key][0] for key in keys]


def _require_fit(sets: Mask, labels: Ints, path: Path) -> None:
    """Sets in another row or class order hold the true label only by chance."""
    held = sets[np.arange(len(sets)), labels].mean()
    by_chance = sets.mean(axis=0)[labels].mean()
    if held < (by_chance + 1) / 2:
        raise ClspError(
            f"Only {held:.0%} of the sets in {path} hold their row's true label, where chance "
            f"gives {by_chance:.0%}: its rows or classes are in another order. Save the images in "
            "it too, as 'images', and number the classes as the script does."
        )
