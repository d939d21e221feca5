"""A transformers model's input: by our fast preprocessing if that matches its processor's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from PIL import Image

from ...._data.photos import Pixels
from ...._util.errors import ClspError
from ..preprocessing import RAW, Preprocessing, Transform

_CPU = torch.device("cpu")
# Square, wide and tall; smaller and larger than a model's input.
_TRIAL_SIZES = ((32, 32), (600, 400), (200, 300))
# The mean difference, over the input's spread. Rounding to 8 bits or to another pixel stays below.
_TOLERANCE = 0.03


def trial_images() -> list[Pixels]:
    """Smooth and colourful, so that a crop, a stretch or a swap of channels shows."""
    seeds = np.random.default_rng(0).integers(0, 256, (len(_TRIAL_SIZES), 5, 5, 3), dtype=np.uint8)
    return [
        np.asarray(Image.fromarray(seed).resize(size, Image.Resampling.BICUBIC))
        for seed, size in zip(seeds, _TRIAL_SIZES, strict=True)
    ]


def transform_for(processor: Any, size: int | None) -> Transform:
    with suppress(LookupError, TypeError, AttributeError):  # settings that we have no word for
        ours = _from_settings(processor.to_dict())
        if all(_agree(ours, Processor(processor, None), image) for image in trial_images()):
            return ours.at(size)
    theirs = Processor(processor, size)
    if size and theirs(trial_images()[:1], _CPU)[0]["pixel_values"].shape[-2:] != (size, size):
        raise ClspError(f"{type(processor).__name__} chooses its own input size. Drop @{size}.")
    return theirs


def _agree(ours: Preprocessing, processor: "Processor", image: Pixels) -> bool:
    ((mine,), (theirs,)) = ours([image], _CPU), processor([image], _CPU)
    pixels = theirs["pixel_values"]
    if len(theirs) > 1 or mine.shape != pixels.shape:
        return False
    return bool((mine - pixels).abs().mean() < _TOLERANCE * pixels.std())


def _from_settings(config: dict[str, Any]) -> Preprocessing:
    size = config["size"]
    if side := size.get("shortest_edge"):
        resize, crop = [side], [side, side]
        if config.get("crop_pct"):  # ConvNeXt's processor, which the ResNets use too
            resize = [int(side / config["crop_pct"])] if side < 384 else crop
    else:
        resize = crop = [size["height"], size["width"]]
    if config.get("do_center_crop"):
        crop = [config["crop_size"]["height"], config["crop_size"]["width"]]
    normalized = config.get("do_normalize", True)
    mean, std = (config["image_mean"], config["image_std"]) if normalized else RAW
    interpolation = "bilinear" if config.get("resample") == 2 else "bicubic"
    return Preprocessing(resize, crop, mean, std, interpolation)


@dataclass(frozen=True)
class Processor:
    """The model's own processor as a `Transform`. Its batches are keyword arguments."""

    processor: Any
    size: int | None

    @property
    def side(self) -> int:
        # Processors state their size in many ways. Few take more than this.
        return self.size or 512

    def for_files(self) -> "Processor":
        return self

    def describe(self) -> str:
        name = type(self.processor).__name__
        return f"resize to {self.size} x {self.size}, then {name}" if self.size else name

    def __call__(self, images: Sequence[Pixels], device: torch.device) -> list[dict[str, Any]]:
        # One at a time: some processors pad to the largest image of a batch.
        inputs = map(self._process, images)
        runs = [list(run) for _, run in groupby(inputs, lambda one: one["pixel_values"].shape)]
        return [
            {name: torch.cat([one[name] for one in run]).to(device) for name in run[0]}
            for run in runs
        ]

    def _process(self, pixels: Pixels) -> dict[str, Any]:
        image, options = Image.fromarray(pixels).convert("RGB"), {}
        if self.size:
            image = image.resize((self.size, self.size), Image.Resampling.BICUBIC)
            steps = ("do_resize", "do_center_crop")
            options = {step: False for step in steps if getattr(self.processor, step, None)}
        inputs = self.processor(images=[image], return_tensors="pt", **options)
        return {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor)}
