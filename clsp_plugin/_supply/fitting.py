"""Images in the size and channels that a model takes."""

import numpy as np
from PIL import Image

from .._features.images import Images
from .._features.pixels import Pixels

Shape = tuple[int, ...]
"""(H, W) for grey, or (H, W, 3)."""


def fitted(images: Images, shape: Shape) -> Pixels:
    """Each image is scaled as a whole: a crop could cut off what its label is about."""

    def fit(pixels: Pixels) -> Pixels:
        if pixels.shape == shape:
            return pixels
        image = Image.fromarray(pixels).convert("RGB" if len(shape) == 3 else "L")
        return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))

    result = np.empty((len(images), *shape), np.uint8)
    for row, pixels in enumerate(images.decode_all(range(len(images)), shape[0], lambda: 64, fit)):
        result[row] = pixels
    return result


def describe(shape: Shape) -> str:
    return f"{shape[1]} x {shape[0]} {'colour' if len(shape) == 3 else 'grey'}"
