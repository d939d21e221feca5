"""A run's record: summary.json and candidates.npz in one folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from .._data.cache import KEY_BYTES
from .._data.errors import ClspError
from .._data.files import atomic_write, write_arrays
from .._data.inputs import Mask
from .._plugins.dataset import PartialLabelDataset
from .folders import CANDIDATES, SUMMARY, set_aside

FORMAT_VERSION = 1


def write_record(
    folder: Path, dataset: PartialLabelDataset, pruned: Mask, summary: dict[str, Any]
) -> None:
    arrays = {"format_version": FORMAT_VERSION, "original": dataset.candidates, "pruned": pruned}
    if keys := dataset._row_keys():
        arrays["row_keys"] = np.frombuffer(b"".join(keys), np.uint8).reshape(-1, KEY_BYTES)
    text = json.dumps({"format_version": FORMAT_VERSION} | summary, indent=2, default=_plain)
    try:
        set_aside(folder)
        write_arrays(folder / CANDIDATES, arrays, compress=True)
        # The summary comes last, so a folder that has one is complete.
        with atomic_write(folder / SUMMARY) as file:
            file.write(text.encode() + b"\n")
    except OSError as error:
        raise ClspError(f"Cannot write the record to {folder}: {error}. Choose another.") from error


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
