"""Arrays of any layout and number type, as 8-bit pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_CHANNELS = (1, 3, 4)
# Undoing a normalisation in float32 lands slightly outside the range.
_SLACK = 1e-3


def channels_last(array: NDArray[Any], *, stacked: bool = False) -> NDArray[Any]:
    """Of one image, or of a stack of them."""
    shape = array.shape[1:] if stacked else array.shape
    if len(shape) == 3 and shape[2] not in _CHANNELS and shape[0] in _CHANNELS:
        array, shape = array.swapaxes(-3, -2).swapaxes(-2, -1), (*shape[1:], shape[0])
    if len(shape) == 3 and shape[2] in _CHANNELS:
        return array[..., 0] if shape[2] == 1 else array[..., :3]
    if len(shape) != 2 or not array.size:
        raise ValueError(
            f"its shape is {shape}. Pass (H, W), (H, W, C) or (C, H, W), with C of 1, 3 or 4."
        )
    return array


def to_uint8(array: NDArray[Any], brightest: float | None = None) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:  # in either byte order
        return np.rint(array / 257).astype(np.uint8)
    low, high = float(array.min()), float(array.max())
    unit_range = array.dtype.kind in "bf" and (brightest or high) <= 1 + _SLACK
    if not -_SLACK <= low <= high <= 255 + _SLACK:
        raise ValueError(
            f"its values run from {low:.3g} to {high:.3g}. Pass raw pixels in 0..1 or 0..255, "
            "before any normalisation."
        )
    scaled = array.astype(np.float32, copy=False) * (255 if unit_range else 1)
    return np.rint(scaled, out=scaled).astype(np.uint8)
