"""Images in whatever form a host keeps them, seen as 8-bit pixels."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from .._data.cache import digest
from .._data.errors import ClspError, listing
from .._data.inputs import read_only, to_numpy

Pixels = NDArray[np.uint8]

_CHANNELS = (1, 3, 4)
# Undoing a normalisation in float32 lands slightly outside the range.
_SLACK = 1e-3


class Images(Sequence[Pixels]):
    """A read-only sequence of uint8 arrays, (H, W) for grey and (H, W, 3) for colour."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            raise ClspError(f"Images must be an array or a list, got the single path {source}.")
        self._source = to_numpy(source) if hasattr(source, "detach") else source

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[i] for i in range(len(self))[row]]
        item = self._source[row]
        try:
            if isinstance(item, str | os.PathLike):
                with Image.open(item) as opened:
                    return _from_pil(opened)
            if isinstance(item, Image.Image):
                return _from_pil(item)
            return read_only(_to_uint8(_channels_last(to_numpy(item)), self._brightest))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise ClspError(f"Cannot use the image in row {row}: {error}") from error

    @cached_property
    def _brightest(self) -> float | None:
        """One scale serves a whole array, or a dark image in 0..255 would pass for 0..1."""
        whole = isinstance(self._source, np.ndarray) and self._source.dtype.kind == "f"
        return float(np.nanmax(self._source)) if whole else None

    @cached_property
    def keys(self) -> list[bytes]:
        """A digest of each image's content, the same for every layout and number type."""
        keys, unreadable = [], []
        for row in range(len(self)):
            item = self._source[row]
            if not isinstance(item, str | os.PathLike):
                keys.append(digest(self[row]))
                continue
            try:
                keys.append(digest(Path(item).read_bytes()))
            except OSError:
                unreadable.append(f"{item} (row {row})")
        if unreadable:
            raise ClspError(f"Cannot read {listing(unreadable)}. Restore them or drop the rows.")
        return keys


def _from_pil(image: Image.Image) -> Pixels:
    image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I"):
        # Pillow's own conversion would clip 16-bit values at 255.
        return _to_uint8(np.asarray(image).astype(np.uint16), None)
    return np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 3 and array.shape[2] not in _CHANNELS and array.shape[0] in _CHANNELS:
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] in _CHANNELS:
        return array[:, :, 0] if array.shape[2] == 1 else array[:, :, :3]
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"its shape is {array.shape}. Pass (H, W), (H, W, C) or (C, H, W), with C of 1, 3 or 4."
        )
    return array


def _to_uint8(array: NDArray[Any], brightest: float | None) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        return np.rint(array / 257).astype(np.uint8)
    low, high = float(array.min()), float(array.max())
    unit_range = array.dtype.kind in "bf" and (brightest or high) <= 1 + _SLACK
    if not -_SLACK <= low <= high <= 255 + _SLACK:
        raise ValueError(
            f"its values run from {low:.3g} to {high:.3g}. Pass raw pixels in 0..1 or 0..255, "
            "before any normalisation."
        )
    return np.rint(array.astype(np.float32) * (255 if unit_range else 1)).astype(np.uint8)
