"""--clsp-candidates: saved sets, lined up with the rows that a host has loaded."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from .._core.errors import ClspError, name_rows
from .._core.files import read_arrays
from .._core.inputs import Ints, Mask, as_sets
from .._features.images import Images
from .._plugins.dataset import PartialLabelDataset
from .._records.folders import CANDIDATES
from .._records.record import require_readable


def saved_sets(
    path: Path, dataset: PartialLabelDataset, labels: Ints | None
) -> tuple[Mask, list[str]]:
    """The sets for the dataset's rows, and warnings about how sure the match is."""
    path = path / CANDIDATES if path.is_dir() else path
    arrays = read_arrays(path, "candidates", "pruned", "row_keys", "images", "format_version")
    require_readable(path, arrays.get("format_version", 0))
    if not arrays.keys() & {"pruned", "candidates"}:
        raise ClspError(f"{path} has no array called 'candidates' or 'pruned'.")
    sets = as_sets(arrays.get("pruned", arrays.get("candidates"))).dense()
    rows, classes = dataset.sets.shape
    if sets.shape[1] != classes:
        raise ClspError(f"{path} has {sets.shape[1]} classes, and this run has {classes}.")

    saved_keys = [key.tobytes() for key in arrays.get("row_keys", ())]
    if "images" in arrays:
        saved_keys = Images(arrays["images"]).keys
    warnings = []
    if saved_keys and (keys := dataset.feature_source.row_keys()):
        if len(saved_keys) != len(sets):
            raise ClspError(f"{path} has {len(saved_keys)} images for {len(sets)} candidate sets.")
        sets = sets[_match(keys, saved_keys, path)]
    elif len(sets) != rows:
        raise ClspError(
            f"{path} has {len(sets)} rows, and this run has {rows}. Save the images in it too, "
            "as 'images', so that the rows can be matched."
        )
    else:
        warnings.append(f"The rows of {path.name} were matched by position, not by their images.")
    is_matched_record = "row_keys" in arrays and not warnings
    if labels is not None and not is_matched_record:
        _require_fit(sets, labels, path)
    return sets, warnings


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
